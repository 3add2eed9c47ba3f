"""Time and memory of sessions, workers and readers, at two sizes of a schema."""
