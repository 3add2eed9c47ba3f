"""Literals of the types whose values to_json() and the pipeline write alike."""

import json
from collections.abc import Callable
from random import Random

from interleaving import catalog
from interleaving.catalog import Column
from interleaving.steps.step import Turn

LARGE = 5000  # characters of a text that is stored out of line
ATTRIBUTES = [f"a_{number}" for number in range(3)]  # that the composite type can have


def some_text(random: Random) -> str:
    """Often it is long enough for TOAST, and a few of the longest make a transaction spill."""
    return random.randbytes(
        random.choices([random.randrange(6), 3000, 12_000], [15, 4, 1])[0]
    ).hex()


def some_label(turn: Turn) -> str:
    return turn.random.choice(catalog.labels(turn.session))


def some_crate(turn: Turn) -> str:
    """It fits whichever attributes the type has."""
    members = {name: turn.random.randrange(9) for name in ["size", *ATTRIBUTES]}
    return (
        f"json_populate_record(NULL::crate, '{json.dumps(members | {'state': some_label(turn)})}')"
    )


# All of these are short enough for a key.
TYPES: dict[str, Callable[[Turn], str]] = {
    "text": lambda turn: f"'{turn.random.randbytes(turn.random.randrange(6)).hex()}'",
    "integer": lambda turn: str(turn.random.randrange(10 ** turn.random.randint(1, 9))),
    "bigint": lambda turn: str(turn.random.randrange(-(2**62), 2**62)),
    "boolean": lambda turn: turn.random.choice(["true", "false"]),
    "integer[]": lambda turn: f"'{{{turn.random.randrange(100)},{turn.random.randrange(100)}}}'",
    "ripeness": lambda turn: f"'{some_label(turn)}'",
    "ripeness[]": lambda turn: f"'{{{some_label(turn)}}}'",
    "crate": some_crate,
}


def some_value(turn: Turn, column: Column) -> str:
    if not column.is_required:
        if turn.random.random() < 0.1:
            return "NULL"
        if column.type == "text":
            return f"'{some_text(turn.random)}'"
    return TYPES[column.type](turn)


def new_values(turn: Turn, columns: list[Column]) -> dict[str, str]:
    """With a new stamp."""
    stamp = turn.world.new_stamp()
    values = {"stamp": str(stamp)} | {column.name: some_value(turn, column) for column in columns}
    if not turn.table.is_outbox:
        values["email"] = turn.random.choice(["NULL", f"'e{stamp}'"])
    return values


def insert_sql(relation: str, values: dict[str, str]) -> str:
    return (
        f"INSERT INTO {relation} AS t ({', '.join(values)}) VALUES ({', '.join(values.values())})"
    )
