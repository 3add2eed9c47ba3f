"""The fault suite: see docs/contributing/fault-suite.md."""
