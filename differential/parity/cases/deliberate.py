"""Where Debezium corrupts a value or stops, and outbox_cdc does not follow it.

Most cases have one table, odd, with the row 1 by snapshot and the row 2 by stream.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from parity.case import PHASE_SEPARATOR, SYNC_TABLE, Case
from parity.cases.column_types import DEFINITIONS
from parity.cases.outbox import EXPAND, STRINGS
from parity.difference import ABSENT, Deliberate

SNAPSHOT_KEY, STREAM_KEY = '{"id":1}', '{"id":2}'
PLACEHOLDER = '"__debezium_unavailable_value"'
PLACEHOLDER_BASE64 = '"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="'
PLACEHOLDER_DOUBLES = "[" + ",".join(f"{ord(each)}.0" for each in PLACEHOLDER[1:-1]) + "]"

# A path below the column, Debezium's bytes there, and ours.
Detail = tuple[str, str, str]


def table(column: str, value: str) -> str:
    return (
        f"{DEFINITIONS}CREATE TABLE odd (id int PRIMARY KEY, v {column});\n"
        f"INSERT INTO odd VALUES (1, {value});"
    )


def in_value(keys: Sequence[str], details: Sequence[Detail]) -> list[Deliberate]:
    return [
        Deliberate("odd", key, f"value.after.v{path}", debezium, ours)
        for key in keys
        for path, debezium, ours in details
    ]


def in_schema(details: Sequence[Detail]) -> list[Deliberate]:
    return [
        Deliberate("odd", key, f"value.schema.fields[{row}].fields[v]{path}", debezium, ours)
        for key in (SNAPSHOT_KEY, STREAM_KEY)
        for row in ("before", "after")
        for path, debezium, ours in details
    ]


def corrupted(
    name: str,
    column: str,
    value: str,
    values: Sequence[Detail],
    schema: Sequence[Detail] = (),
    keys: Sequence[str] = (SNAPSHOT_KEY, STREAM_KEY),
    options: Mapping[str, str] | None = None,
) -> Case:
    script = table(column, value) + PHASE_SEPARATOR + f"INSERT INTO odd VALUES (2, {value});\n"
    deliberate = (*in_value(keys, values), *in_schema(schema))
    return Case(f"differs-{name}", script, options or {}, deliberate=deliberate)


def toasted(name: str, column: str, value: str, ours: str, options: Mapping[str, str]) -> Case:
    """Debezium writes null for the unchanged value, which a consumer would store."""
    script = (
        f"CREATE TABLE odd (id int PRIMARY KEY, v {column});\n"
        "ALTER TABLE odd ALTER v SET STORAGE EXTERNAL;\n"
        f"INSERT INTO odd VALUES (1, {value});{PHASE_SEPARATOR}UPDATE odd SET id = id;\n"
    )
    deliberate = tuple(in_value([SNAPSHOT_KEY], [("", "null", ours)]))
    return Case(f"differs-toast-{name}", script, options, deliberate=deliberate)


def stops(
    name: str,
    setup: str,
    statement: str,
    error: str,
    ours: Sequence[tuple[str, str]],
    options: Mapping[str, str] | None = None,
) -> Case:
    """Only outbox_cdc delivers the statement's records, given as key and summary."""
    deliberate = (
        *(Deliberate("odd", key, "record", ABSENT, summary) for key, summary in ours),
        Deliberate(SYNC_TABLE, STREAM_KEY, "record", ABSENT, '"c" null {"id":2}'),
    )
    script = setup + PHASE_SEPARATOR + statement + "\n"
    return Case(
        f"differs-{name}", script, options or {}, deliberate=deliberate, debezium_stops_with=error
    )


def corrupted_cases() -> list[Case]:
    rounded = corrupted(
        "float-digits", "float8", "1 / 3::float8", [("", "0.333333333333333", "0.3333333333333333")]
    )
    return [
        replace(
            rounded, script="ALTER DATABASE :marker SET extra_float_digits = 0;" + rounded.script
        ),
        corrupted("name", "name", "'x'", [("", "null", '"x"')], keys=[STREAM_KEY]),
        corrupted("zone-seconds", "timetz", "'01:00+15:59:59'", [("", "null", '"09:00:01Z"')]),
        corrupted("negative-scale", "numeric(3,-2)", "0", []),
        corrupted(
            "array-dimensions",
            "int[]",
            "'{{1,2},{3,4}}'",
            [("[0]", "null", "[1,2]"), ("[1]", "null", "[3,4]")],
        ),
        corrupted("bit-array", "bit(2)[]", "'{10}'", [("", "null", '["Ag=="]')]),
        corrupted(
            "shape-array",
            "line[]",
            "ARRAY['{1,2,3}'::line]",
            [("", "null", '[{"a":1.0,"b":2.0,"c":3.0}]')],
        ),
        corrupted("null-item", "mood[]", "'{ok,NULL}'", [("", "null", '["ok",null]')]),
        corrupted(
            "nan-item",
            "numeric[]",
            "'{NaN,1}'",
            [("", "null", '[null,{"scale":0,"value":"AQ=="}]')],
        ),
    ]


def toast_cases() -> list[Case]:
    long_bytes = "repeat('x', 3000)::bytea"
    return [
        toasted(
            "base64", "bytea", long_bytes, PLACEHOLDER_BASE64, {"binary.handling.mode": "base64"}
        ),
        toasted(
            "bytea-array",
            "bytea[]",
            f"ARRAY[{long_bytes}]",
            f"[{PLACEHOLDER}]",
            {"binary.handling.mode": "hex"},
        ),
        toasted(
            "date-array",
            "date[]",
            "array_fill('2020-01-01'::date, '{700}')",
            f"[{PLACEHOLDER}]",
            {"time.precision.mode": "isostring"},
        ),
        toasted("other-array", "float8[]", "array_fill(1, '{400}')", PLACEHOLDER_DOUBLES, {}),
        toasted(
            "numeric",
            "numeric",
            "repeat('7', 5000)::numeric",
            f'{{"scale":0,"value":{PLACEHOLDER_BASE64}}}',
            {},
        ),
    ]


def stop_cases() -> list[Case]:
    return [
        stops(
            "column-case",
            table("int", "1"),
            'ALTER TABLE odd ADD "V" int; INSERT INTO odd VALUES (2, 3, 4);',
            "differ only by case",
            [(STREAM_KEY, '"c" null {"id":2,"v":3,"V":4}')],
        ),
        stops(
            "required-nan",
            table("numeric(5,2) NOT NULL", "1"),
            "INSERT INTO odd VALUES (2, 'NaN');",
            "null used for required field",
            [(STREAM_KEY, '"c" null {"id":2,"v":null}')],
        ),
        stops(
            "nanosecond-filler",
            table("timestamp NOT NULL", "'2020-01-01'"),
            "DELETE FROM odd;",
            "null used for required field",
            [(SNAPSHOT_KEY, '"d" {"id":1,"v":0} null'), (SNAPSHOT_KEY, "(null)")],
            {"time.precision.mode": "nanoseconds"},
        ),
        stops(
            "long-interval",
            table("interval", "'1 day'"),
            "INSERT INTO odd VALUES (2, '2562047788:00:54');",
            "interval",
            [(STREAM_KEY, '"c" null {"id":2,"v":9223372036853999616}')],
        ),
    ]


def outbox(payload: str, columns: str = "") -> str:
    return (
        "CREATE TABLE outbox (id int PRIMARY KEY, aggregateid text DEFAULT 'k', "
        f"payload {payload}, aggregatetype text{columns});\n"
    )


def outbox_cases() -> list[Case]:
    insert = (
        "INSERT INTO outbox (id, aggregatetype, payload) VALUES (%d, :'marker' || '.odd', %s);\n"
    )
    return [
        Case(
            "differs-outbox-null-payload",
            outbox("text DEFAULT 'made up'") + PHASE_SEPARATOR + insert % (2, "NULL"),
            {"replace.null.with.default": "false"},
            deliberate=(Deliberate("odd", '"k"', "value", '"made up"', "null"),),
        ),
        Case(
            "differs-outbox-struct-text",
            outbox("text") + PHASE_SEPARATOR + insert % (2, """'{"a": 1}'"""),
            STRINGS | EXPAND,
            deliberate=(Deliberate("odd", "k", "value", "Struct{a=1}", '{"a":1}'),),
        ),
        stops(
            "outbox-timestamptz",
            outbox("text", ", at timestamptz DEFAULT '2020-01-01Z'") + table("int", "1"),
            insert % (2, "'text'"),
            "is not of type INT64",
            [('"k"', '"text"')],
            {"table.field.event.timestamp": "at"},
        ),
        stops(
            "outbox-truncate",
            outbox("text") + table("int", "1"),
            "TRUNCATE outbox;\n" + insert % (2, "'text'"),
            "Only Struct objects supported",
            [('"k"', '"text"')],
            {"skipped.operations": "none"},
        ),
    ]


def deliberate_cases() -> list[Case]:
    return [*corrupted_cases(), *toast_cases(), *stop_cases(), *outbox_cases()]
