"""Compares the topics of a shadow run with those of the connector beside it."""
