"""Values that Debezium spoils, or stops at."""

from collections.abc import Mapping, Sequence

from parity.case import Case
from parity.cases.deliberate.building import (
    FIRST_KEY,
    NO_OPTIONS,
    SECOND_KEY,
    debezium_stops,
    differs,
    odd_table,
)
from parity.cases.modes import NO_SCHEMAS
from parity.difference import ABSENT, Deliberate

ENUM = "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN temper AS mood;\n"
FEW_DIGITS = "ALTER DATABASE :marker SET extra_float_digits = 0;\n"
BITS_SCHEMA = (
    '{"type":"bytes","optional":true,"name":"io.debezium.data.Bits","version":1,'
    '"parameters":{"length":"2"}}'
)

# For each path below the column, Debezium's bytes and ours.
Details = Mapping[str, tuple[str, str]]
SAME: Details = {}


def spoiled(
    name: str,
    column: str,
    value: str,
    details: Details,
    schema: Details = SAME,
    keys: Sequence[str] = (FIRST_KEY, SECOND_KEY),
    prelude: str = "",
    options: Mapping[str, str] = NO_OPTIONS,
) -> Case:
    fields = {f"value.after.v{path}": both for path, both in details.items()} | {
        f"value.schema.fields[{row}].fields[v]{path}": both
        for row in ("before", "after")
        for path, both in schema.items()
    }
    deliberate = [
        Deliberate("odd", key, field, *both) for key in keys for field, both in fields.items()
    ]
    insert = f"INSERT INTO odd VALUES (2, {value});"
    return differs(name, prelude + odd_table(column, value), insert, deliberate, options)


def scalars() -> list[Case]:
    third = {"": ("0.333333333333333", "0.3333333333333333")}
    return [
        spoiled("name", "name", "'x'", {"": ("null", '"x"')}, keys=[SECOND_KEY]),
        spoiled("zone-seconds", "timetz", "'01:00+15:59:59'", {"": ("null", '"09:00:01Z"')}),
        spoiled("float-digits", "float8", "1 / 3::float8", third, prelude=FEW_DIGITS),
        spoiled(
            "negative-scale", "numeric(3,-2)", "0", SAME, {".parameters.scale": ('"2046"', '"-2"')}
        ),
        spoiled(
            "nan-default",
            "numeric(5,2) DEFAULT 1",
            "'NaN'",
            {"": ('"ZA=="', "null")},
        ),
    ]


def arrays() -> list[Case]:
    grid = "'{{1,2},{3,4}}'"
    nested = {"[0]": ("null", "[1,2]"), "[1]": ("null", "[3,4]")}
    bits_schema = {
        ".type": ('"bytes"', '"array"'),
        ".items": (ABSENT, BITS_SCHEMA),
        ".name": ('"io.debezium.data.Bits"', ABSENT),
        ".version": ("1", ABSENT),
        ".parameters": ('{"length":"2"}', ABSENT),
    }
    lines = {"": ("null", '[{"a":1.0,"b":2.0,"c":3.0}]')}
    decimals = {"": ("null", '[null,{"scale":0,"value":"AQ=="}]')}
    moods = {"": ("null", '["ok",null]')}
    labels = {".items.parameters.allowed": ('""', '"sad,ok"')}
    return [
        spoiled("array-dimensions", "int[]", grid, {"": ("[null,null]", "[1,2,3,4]")}),
        spoiled("array-dimensions-bare", "int[]", grid, nested, options=NO_SCHEMAS),
        spoiled("bit-array", "bit(2)[]", "'{10}'", {"": ("null", '["Ag=="]')}, bits_schema),
        spoiled("shape-array", "line[]", "ARRAY['{1,2,3}'::line]", lines),
        spoiled("nan-item", "numeric[]", "'{NaN,1}'", decimals),
        spoiled("null-item-bare", "mood[]", "'{ok,NULL}'", moods, prelude=ENUM, options=NO_SCHEMAS),
        spoiled("enum-domain-array", "temper[]", "'{ok}'", SAME, labels, prelude=ENUM),
    ]


def stops() -> list[Case]:
    return [
        debezium_stops(
            "nanosecond-filler",
            odd_table("timestamp NOT NULL", "'2020-01-01'"),
            "DELETE FROM odd;",
            "null used for required field",
            [(FIRST_KEY, '"d" {"id":1,"v":0} null'), (FIRST_KEY, "(null)")],
            {"time.precision.mode": "nanoseconds"},
        ),
        debezium_stops(
            "long-interval",
            odd_table("interval", "'1 day'"),
            "INSERT INTO odd VALUES (2, '2562047788:00:54');",
            "interval",
            [(SECOND_KEY, '"c" null {"id":2,"v":9223372036853999616}')],
        ),
        debezium_stops(
            "column-case",
            odd_table("int", "1"),
            'ALTER TABLE odd ADD "V" int; INSERT INTO odd VALUES (2, 3, 4);',
            "differ only by case",
            [(SECOND_KEY, '"c" null {"id":2,"v":3,"V":4}')],
        ),
    ]


def cases() -> list[Case]:
    return [*scalars(), *arrays(), *stops()]
