"""PostgreSQL's types, each with fixed samples, defaults and a maker of random values.

Debezium converts all these values correctly. Those that it does not are in deliberate.py.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random

from parity.cases import random_values as draw

DEFINITIONS = """
CREATE EXTENSION hstore;
CREATE EXTENSION citext;
CREATE EXTENSION ltree;
CREATE EXTENSION isn;
CREATE TYPE mood AS ENUM ('sad', 'ok', 'très "bien"');
ALTER TYPE mood ADD VALUE 'meh' BEFORE 'ok';
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN price AS numeric(8,3);
CREATE DOMAIN net_price AS price;
CREATE DOMAIN code AS varchar(8);
CREATE DOMAIN moment AS timestamp(3);
CREATE DOMAIN flags AS bit(10);
CREATE DOMAIN temper AS mood;
CREATE DOMAIN document AS jsonb;
CREATE TYPE pair AS (a int, b text);
CREATE TYPE floatrange AS RANGE (subtype = float8);
"""


@dataclass(frozen=True)
class ColumnType:
    sql: str
    samples: tuple[str, ...]
    maker: Callable[[Random], str] | None = None
    # Beyond the first sample, which also serves as a default.
    defaults: tuple[str, ...] = ()
    is_key: bool = True

    @property
    def label(self) -> str:
        return "".join(c if c.isalnum() else "_" for c in self.sql).strip("_")

    @property
    def has_array(self) -> bool:
        """Whether Debezium either converts an array of this or leaves its column out."""
        is_shape = self in FAMILIES["shapes"] and self.sql != "point"
        return not is_shape and not self.sql.startswith(("bit", "temper"))

    @property
    def has_null_items(self) -> bool:
        """Whether Debezium's schema for an array of this allows NULL."""
        is_unknown_item = self in FAMILIES["domains"] or self in FAMILIES["unknowns"]
        return not is_unknown_item and self.sql not in ("mood", "tsvector", "isbn")

    def loses_date_in_header(self, options: Mapping[str, str]) -> bool:
        """Whether Connect prints only the time of day for a key before 1970."""
        has_date = self.sql.partition("(")[0] in ("date", "timestamp", "moment")
        return has_date and options.get("time.precision.mode") == "connect"

    def has_filler(self, options: Mapping[str, str]) -> bool:
        """Whether Debezium goes on when an old row lacks a NOT NULL column of this."""
        is_timestamp = self.sql.partition("(")[0] in ("timestamp", "moment")
        return not (is_timestamp and options.get("time.precision.mode") == "nanoseconds")

    def draw(self, random: Random) -> str:
        if self.maker and random.random() < 0.85:
            return self.maker(random)
        return random.choice(self.samples)


def literal(text: str | None) -> str:
    return "NULL" if text is None else "'" + text.replace("'", "''") + "'"


def keyless(sql: str, *samples: str) -> ColumnType:
    return ColumnType(sql, samples, is_key=False)


TEXTS = ("plain", "", 'it\'s "quoted" \\ / <&>', "\t\n\r\b\f\x01\x1f\x7f", "é€😀\u2028", "NULL")
JSONS = ('{"a": 1}', '{"b":[1.10, null,"é\\n"],  "a":{}}', "[]", '"text"', "null", "1e3")
DOUBLES = ("1.5", "0", "-0", "3", "0.001", "0.0001", "9999999", "1e7", "-123456.789", "NaN")
TIMES = ("04:05:11.789", "00:00:00", "23:59:59.4", "12:00:00.000001", "01:02:03.12")
STAMPS = (
    "2017-09-15 04:05:11.789",
    "1970-01-01 00:00:00",
    "1969-12-31 23:59:59.123456",
    "2262-01-01 12:00:00.5",
    "1700-02-28 01:02:03.000001",
)
ZONED_STAMPS = ("2017-09-15 04:05:11.789+02", "1969-12-31 23:59:59.123456-09:30", "2000-01-01Z")
INTERVALS = (
    "1 year 2 mons 3 days 04:05:06.78",
    "0",
    "-1 year -2 mons +3 days -04:05:06",
    "00:00:00.000001",
    "-00:00:00.5",
    "100 days 1000:00:00",
)

FAMILIES: dict[str, list[ColumnType]] = {
    "numbers": [
        ColumnType("bool", ("true", "false"), defaults=("false",)),
        ColumnType("int2", ("7", "0", "-32768", "32767"), draw.integer(16), ("-1",)),
        ColumnType("int4", ("7", "-2147483648", "2147483647"), draw.integer(32), ("42", "1 + 2")),
        ColumnType("int8", ("7", str(-(2**63)), str(2**63 - 1)), draw.integer(64), ("5000000000",)),
        ColumnType("oid", ("7", "0", "4294967295")),
        ColumnType("float4", (*DOUBLES, "Infinity", "3.4028235e38"), draw.real, ("2.5",)),
        ColumnType(
            "float8", (*DOUBLES, "-Infinity", "1.7976931348623157e308"), draw.double, ("2",)
        ),
    ],
    "decimals": [
        ColumnType(
            "numeric(10,2)",
            ("12.5", "0", "-0.01", "1.28", "-1.28"),
            draw.decimal(8, 2),
            ("1.5", "0"),
        ),
        ColumnType("numeric(5)", ("127", "128", "-129", "0", "99999"), draw.decimal(5, 0)),
        ColumnType("numeric(38,10)", ("1.5", "0.0000000001", "-" + "9" * 28), draw.decimal(15, 10)),
        ColumnType(
            "numeric", ("1.50", "0", "0.000", "1000", "-1e-20", "1e30"), draw.decimal(15, 30)
        ),
        ColumnType("money", ("12.34", "0", "-0.01", "-1234567.89"), draw.decimal(12, 2)),
    ],
    "texts": [
        ColumnType("text", TEXTS, draw.text(40), ("'it''s'", "''", "upper('x')", "NULL")),
        ColumnType("varchar", TEXTS, draw.text(40)),
        ColumnType("varchar(30)", TEXTS, draw.text(30)),
        ColumnType("char(5)", ("ab", "", "é😀", "abcde"), draw.text(5)),
        ColumnType("citext", ("MiXed", "", "É"), draw.text(20)),
        ColumnType('"char"', ("x", "0")),
        ColumnType("json", JSONS, draw.json_text, ("json_build_object()",), is_key=False),
        ColumnType("jsonb", JSONS, draw.json_text, ("jsonb_build_object()",)),
        keyless("xml", '<a b="c">é</a>', "text"),
        ColumnType("uuid", ("A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11",), draw.uuid),
        ColumnType("mood", ("ok", "sad", 'très "bien"', "meh")),
        ColumnType("ltree", ("Top.Science", "")),
        ColumnType("tsvector", ("a fat cat", "'it''s':1A b:2,3", "")),
        ColumnType("isbn", ("0-393-04002-X",)),
    ],
    "binaries": [
        ColumnType("bytea", ("\\x0102", "\\x", "\\xfbff00fe", "\\x00"), draw.bytea),
        ColumnType("bit(1)", ("1", "0")),
        ColumnType("bit(2)", ("10", "00", "01"), draw.bits(2, 2)),
        ColumnType("bit(12)", ("101000000011", "0" * 12, "000010000000"), draw.bits(12, 12)),
        ColumnType("bit(64)", ("1" + "0" * 62 + "1", "1" * 64), draw.bits(64, 64)),
        ColumnType("varbit(1)", ("1", "0")),
        ColumnType("varbit(20)", ("101", "00", "1" * 20), draw.bits(2, 20)),
        ColumnType("varbit", ("101", "0011", "1" * 70), draw.bits(2, 90)),
        ColumnType(
            "hstore",
            ("a=>1", "", '"k \\"q\\""=>NULL', 'zz=>1, b=>"é\\\\", aaa=>""'),
            draw.hstore,
            is_key=False,
        ),
    ],
    "times": [
        ColumnType("date", ("2017-09-15", "1970-01-01", "1969-12-31", "9999-12-31"), draw.date),
        *(ColumnType(f"time{p}", TIMES, draw.time) for p in ("", "(0)", "(3)", "(4)")),
        *(ColumnType(f"timestamp{p}", STAMPS, draw.timestamp) for p in ("", "(0)", "(3)", "(4)")),
        *(
            ColumnType(f"timestamptz{p}", ZONED_STAMPS, draw.timestamptz)
            for p in ("", "(0)", "(2)")
        ),
        *(
            ColumnType(
                f"timetz{p}", ("04:05:11.789+02", "00:00:00Z", "23:00:00-05:30"), draw.timetz
            )
            for p in ("", "(1)")
        ),
        ColumnType("interval", INTERVALS, draw.interval),
        ColumnType("interval(2)", INTERVALS, draw.interval),
    ],
    "networks_and_ranges": [
        ColumnType("inet", ("192.168.0.1", "10.0.0.1/8", "::ffff:1.2.3.4")),
        ColumnType("cidr", ("192.168.0.0/24", "2001:db8::/32")),
        ColumnType("macaddr", ("08:00:2B:01:02:03",)),
        ColumnType("macaddr8", ("08:00:2b:01:02:03:04:05",)),
        ColumnType("int4range", ("[1,10]", "empty", "(,)")),
        ColumnType("int8range", ("[1,5000000000)", "(,0]")),
        ColumnType("numrange", ("[1.50,2.5]", "empty")),
        ColumnType("daterange", ("[2017-01-01,2017-02-01]", "[2017-01-01,infinity)")),
        ColumnType("tsrange", ("[2017-01-01 01:02:03.5,2018-01-01)", "empty")),
        ColumnType("tstzrange", ("[2017-01-01 01:02:03+02,)", "empty")),
    ],
    "shapes": [
        keyless("point", "(1.5,-2)", "(0,0)", "(1e10,0.0001)"),
        keyless("box", "((0,0),(1.5,2))", "((-1,-1),(-1,-1))"),
        keyless("lseg", "[(0,0),(1.5,2)]"),
        keyless("path", "[(0,0),(1,1),(2,0)]", "((0,0),(1,1),(2,0))"),
        keyless("polygon", "((0,0),(1,1),(2,0))", "((0,0),(1,1),(2,0),(0,0))"),
        keyless("circle", "<(1,2),3.5>"),
        keyless("line", "{1,-1,0.5}"),
    ],
    "domains": [
        ColumnType("positive", ("7", "1")),
        ColumnType("price", ("1.5", "-0.001"), draw.decimal(5, 3)),
        ColumnType("net_price", ("1.5", "-0.001"), draw.decimal(5, 3)),
        ColumnType("code", ("abc", ""), draw.text(8)),
        ColumnType("moment", STAMPS, draw.timestamp),
        ColumnType("flags", ("1000000001",), draw.bits(10, 10)),
        keyless("temper", "ok", "sad"),
        ColumnType("document", JSONS, draw.json_text),
    ],
    "unknowns": [
        keyless("pair", '(1,"a b")', "(,)"),
        keyless("int4multirange", "{[1,3),[5,7)}", "{}"),
        keyless("floatrange", "[1.5,2.5)"),
        keyless("pg_lsn", "16/B374D848"),
        keyless("tsquery", "fat & !cat"),
        keyless("jsonpath", "$.a[*]"),
        keyless("tid", "(1,2)"),
        keyless("xid8", "42"),
    ],
}

ALL_TYPES = [column_type for family in FAMILIES.values() for column_type in family]
