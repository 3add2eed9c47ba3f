"""The memory soak: see docs/contributing/fault-suite.md."""
