"""The systems being compared."""
