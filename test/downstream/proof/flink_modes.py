"""Flink reads a table of many types and awkward names, under each shape that its DDL can take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from proof.rig import Rig
from proof.rows import column_types, require_copy

TABLE = '''"o'dd"."a`b; --"'''
COPY = "o'dd_a`b; --"
NEIGHBOUR = """"o'dd".neighbour"""

TABLES = f"""
    CREATE SCHEMA "o'dd";
    CREATE TYPE "o'dd".pair AS ("a b" int, at timestamptz);
    CREATE TABLE {TABLE} (
        id int, "sel`ect" text, "__key" boolean, "__table" smallint, big bigint, f4 real,
        f8 double precision, price numeric(10,2), hundreds numeric(3,-2), unbounded numeric,
        cash money, bytes bytea, day date, t0 time(0), t6 time, ttz timetz, ts timestamp,
        tstz timestamptz, span interval, u uuid, doc jsonb, prices numeric(5,1)[],
        "naïve" "o'dd".pair, PRIMARY KEY (id, "sel`ect"));
    ALTER TABLE {TABLE} REPLICA IDENTITY FULL;

    -- Its columns have the same names and other types, and its updates no old rows.
    CREATE TABLE {NEIGHBOUR} (id text PRIMARY KEY, day text[]);
"""

EXISTING_ROWS = f"""
    TRUNCATE {TABLE}, {NEIGHBOUR};
    INSERT INTO {TABLE}
    SELECT n, 'k''' || n, n % 2 = 0, n, 9007199254740993 + n, n / 10.0, n / 3.0, n * 1.25, n * 100,
           n * 1e40 + 0.10, n * 1.5, '\\xfbff00', date '1969-12-25' + n, '03:04:05',
           '03:04:05.678901', '12:00+05:30', '2024-01-02 03:04:05.678901',
           '2024-01-02 03:04:05.678901+02', '1 year -2 days 3.5 s', md5(n::text)::uuid,
           '{{"a": [1]}}', '{{1.5,NULL}}', ROW(n, '2024-01-02Z')::"o'dd".pair
    FROM generate_series(1, 20) n;
"""

CHANGES = f"""
    INSERT INTO {TABLE} (id, "sel`ect", f8) VALUES (21, '', 'NaN');
    INSERT INTO {NEIGHBOUR} VALUES ('one', '{{a}}');
    UPDATE {NEIGHBOUR} SET day = '{{b}}';
    UPDATE {TABLE} SET price = -price, ts = NULL WHERE id % 2 = 0;
    UPDATE {TABLE} SET id = id + 100 WHERE id % 5 = 0;
    DELETE FROM {TABLE} WHERE id % 3 = 0;
"""

WRAPPED = {"key.schemas.enable": True, "value.schemas.enable": True}

# Debezium's forms of the others are read too, but are not the source's text.
PLAIN_IN_DEBEZIUM = ("id", "sel`ect", "__key", "big", "f4", "f8", "bytes", "tstz", "u", "doc")

# Not the composite, whose fields have other names in Avro.
IN_AVRO = (*PLAIN_IN_DEBEZIUM, "__table", "price", "cash", "day", "t0", "span", "prices")
LOGICAL_AVRO = {"decimal.handling.mode": "precise", "time.precision.mode": "connect"}


@dataclass(frozen=True)
class Mode:
    name: str
    options: Mapping[str, object]
    columns: Sequence[str] = ()


MODES = [
    Mode("envelope", {}),
    Mode("envelope_wrapped", WRAPPED),
    Mode("one_topic", {"topic": "everything"}),
    Mode("one_topic_wrapped", {"topic": "everything.wrapped", **WRAPPED}),
    Mode("flat", {"flatten": True}),
    Mode("flat_wrapped", {"flatten": True, **WRAPPED}),
    Mode("flat_key_wrapped", {"flatten": True, "key.schemas.enable": True}),
    Mode("debezium", {"defaults": "debezium"}, PLAIN_IN_DEBEZIUM),
    Mode(
        "debezium_numbers",
        {"defaults": "debezium", "decimal.format": "numeric"},
        (*PLAIN_IN_DEBEZIUM, "price", "hundreds", "cash", "prices"),
    ),
    Mode("avro", {"format": "avro"}, (*IN_AVRO, "hundreds", "unbounded", "t6", "ttz", "ts")),
    Mode("avro_logical", {"format": "avro", **LOGICAL_AVRO}, IN_AVRO),
    Mode("avro_flat", {"format": "avro", "flatten": True, **LOGICAL_AVRO}, IN_AVRO),
    Mode("cloudevents", {"format": "cloudevents", "cloudevents.mode": "binary"}),
]


def run(rig: Rig) -> None:
    rig.source.execute(TABLES)
    for mode in MODES:
        rig.source.execute(EXISTING_ROWS)
        options = {"schema.registry.url": rig.registry_url, **mode.options}
        with rig.pipeline(mode.name, [TABLE, NEIGHBOUR], options) as pipeline:
            rig.source.execute(CHANGES)
            pipeline.catch_up()
            rows = rig.flink.read(pipeline.call("cdc_schema", TABLE, "flink"), COPY)
            if mode.options.get("format") == "avro":
                names = column_types(rig.source, TABLE)
                rows = [dict(zip(names, row.values(), strict=True)) for row in rows]
            require_copy(mode.name, rig.source, TABLE, rows, mode.columns)
