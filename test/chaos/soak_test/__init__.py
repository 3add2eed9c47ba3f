"""The memory soak: see docs/fault-suite.md."""
