"""Unchanged TOASTed values for which Debezium writes null, which a consumer would store."""

from base64 import b64encode
from collections.abc import Mapping

from parity.case import Case
from parity.cases.deliberate.building import FIRST_KEY, NO_OPTIONS, differs
from parity.difference import Deliberate

PLACEHOLDER = "__debezium_unavailable_value"
AS_TEXTS = f'["{PLACEHOLDER}"]'
AS_BASE64 = f'"{b64encode(PLACEHOLDER.encode()).decode()}"'
AS_DOUBLES = "[" + ",".join(f"{ord(each)}.0" for each in PLACEHOLDER) + "]"
AS_DECIMAL = f'{{"scale":0,"value":{AS_BASE64}}}'


def toasted(
    name: str, column: str, value: str, ours: str, options: Mapping[str, str] = NO_OPTIONS
) -> Case:
    setup = (
        f"CREATE TABLE odd (id int PRIMARY KEY, v {column});\n"
        "ALTER TABLE odd ALTER v SET STORAGE EXTERNAL;\n"
        f"INSERT INTO odd VALUES (1, {value});"
    )
    deliberate = Deliberate("odd", FIRST_KEY, "value.after.v", "null", ours)
    return differs(f"toast-{name}", setup, "UPDATE odd SET id = id;", [deliberate], options)


def cases() -> list[Case]:
    blob, dates = "repeat('x', 3000)::bytea", "array_fill('2020-01-01'::date, '{700}')"
    return [
        toasted("base64", "bytea", blob, AS_BASE64, {"binary.handling.mode": "base64"}),
        toasted(
            "bytea-array", "bytea[]", f"ARRAY[{blob}]", AS_TEXTS, {"binary.handling.mode": "hex"}
        ),
        toasted("date-array", "date[]", dates, AS_TEXTS, {"time.precision.mode": "isostring"}),
        toasted("other-array", "float8[]", "array_fill(1, '{400}')", AS_DOUBLES),
        toasted("numeric", "numeric", "repeat('7', 5000)::numeric", AS_DECIMAL),
    ]
