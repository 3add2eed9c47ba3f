"""Real consumers, fed with what cdc_schema() generates."""
