"""The two capturers of a case."""
