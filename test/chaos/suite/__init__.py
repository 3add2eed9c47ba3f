"""The fault suite: see docs/fault-suite.md."""
