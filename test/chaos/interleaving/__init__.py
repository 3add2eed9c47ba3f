"""A seeded random test: one thread interleaves the steps of several sessions."""
