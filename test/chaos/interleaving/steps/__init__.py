"""The kinds of step. To add one, write a function in one of these modules and give it @step."""

from interleaving.steps import columns, keys, operations, parts, pipeline, tables, writes
from interleaving.steps.step import STEPS, Group, Turn

__all__ = [
    "STEPS",
    "Group",
    "Turn",
    "columns",
    "keys",
    "operations",
    "parts",
    "pipeline",
    "tables",
    "writes",
]
