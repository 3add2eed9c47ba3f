"""Rows as consumers have them, and their comparison with a table's."""

import base64
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from proof.errors import ProofError
from support.database import Database

Row = dict[str, Any]


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def column_types(database: Database, table: str) -> dict[str, str]:
    types: dict[str, str] = database.value(
        "SELECT json_object_agg(attname, format_type(atttypid, atttypmod) ORDER BY attnum)"
        " FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped",
        table,
    )
    return types


def for_populating(row: Row, types: dict[str, str]) -> Row:
    """json_populate_record() would take base64 and JSON text for the values themselves."""
    if unknown := row.keys() - types.keys():
        raise ProofError(f"no column for {sorted(unknown)}")
    converted = dict(row)
    for name, value in row.items():
        if isinstance(value, str) and types[name] == "bytea":
            converted[name] = "\\x" + base64.b64decode(value).hex()
        elif isinstance(value, str) and types[name] == "jsonb":
            converted[name] = json.loads(value)
    return converted


def row_texts(
    database: Database, rows: str, columns: Sequence[str], *parameters: object
) -> Counter[str]:
    """The text form tells apart all that equality might not, such as 1.0 and 1.00."""
    listed = ", ".join(map(quote, columns))
    return Counter(database.column(f"SELECT ROW({listed})::text FROM {rows}", *parameters))


def require_equal(what: str, source: Counter[str], copy: Counter[str]) -> None:
    if not source:
        raise ProofError(f"{what}: the source has no rows to compare")
    if source != copy:
        missing, extra = list(source - copy), list(copy - source)
        raise ProofError(f"{what} lacks {missing[:3]}\nand has {extra[:3]}")
    print(f"ok  {what}: {source.total()} rows")


def require_copy(
    what: str, source: Database, table: str, rows: list[Row], columns: Sequence[str] = ()
) -> None:
    """Compares the columns that are given, or else all."""
    types = column_types(source, table)
    compared = columns or list(types)
    text = json.dumps(
        [for_populating({name: row[name] for name in compared}, types) for row in rows]
    )
    copy = row_texts(source, f"json_populate_recordset(NULL::{table}, %s)", compared, text)
    require_equal(what, row_texts(source, table, compared), copy)
