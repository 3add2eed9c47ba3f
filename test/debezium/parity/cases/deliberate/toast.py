"""Unchanged TOASTed values for which Debezium writes null, which a consumer would store."""

from base64 import b64encode
from collections.abc import Mapping
from hashlib import md5

from parity.case import Case
from parity.cases.deliberate.building import FIRST_KEY, NO_OPTIONS, SECOND_KEY, differs
from parity.difference import Deliberate

PLACEHOLDER = "__debezium_unavailable_value"
AS_TEXTS = f'["{PLACEHOLDER}"]'
AS_BASE64 = f'"{b64encode(PLACEHOLDER.encode()).decode()}"'
AS_DOUBLES = "[" + ",".join(f"{ord(each)}.0" for each in PLACEHOLDER) + "]"
AS_DECIMAL = f'{{"scale":0,"value":{AS_BASE64}}}'
LARGE_TEXT = (
    "CREATE TABLE odd (id int PRIMARY KEY, v text NOT NULL);\n"
    "ALTER TABLE odd ALTER v SET STORAGE EXTERNAL;\n"
    "INSERT INTO odd VALUES (1, repeat('x', 3000));"
)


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


def salted_md5(text: str) -> str:
    return '"' + md5(f"salt{text}".encode()).hexdigest() + '"'


def hashed() -> Case:
    """Debezium hashes a placeholder and a filler, which then pass for the column's own value."""
    deliberate = [
        Deliberate("odd", FIRST_KEY, field, salted_md5(text), f'"{text}"')
        for field, text in (("value.after.v", PLACEHOLDER), ("value.before.v", ""))
    ]
    options = {"column.mask.hash.v2.MD5.with.salt.salt": r"public\.odd\.v"}
    stream = "UPDATE odd SET id = id; DELETE FROM odd;"
    return differs("hashed-placeholder", LARGE_TEXT, stream, deliberate, options)


def truncated() -> Case:
    """Debezium cuts a placeholder too, and cuts a character above U+FFFF in half."""
    deliberate = [
        Deliberate("odd", FIRST_KEY, "value.after.v", '"__de"', f'"{PLACEHOLDER}"'),
        Deliberate("odd", SECOND_KEY, "value.after.v", r'"abc\uD83D"', '"abc"'),
    ]
    options = {"column.truncate.to.4.chars": r"public\.odd\.v"}
    stream = "UPDATE odd SET id = id; INSERT INTO odd VALUES (2, 'abc😀');"
    return differs("truncated", LARGE_TEXT, stream, deliberate, options)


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
        hashed(),
        truncated(),
    ]
