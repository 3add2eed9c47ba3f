"""The jsonschema library validates real keys and values, awkward ones above all."""

import json
from collections.abc import Mapping

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from proof.errors import ProofError
from proof.rig import Rig

TABLE = "public.awkward"

DEFINITION = """
    CREATE EXTENSION hstore;
    CREATE TYPE mood AS ENUM ('sad', 'a,b');
    CREATE TYPE part AS (n int, note text);
    CREATE TABLE awkward (
        id int PRIMARY KEY, f real, n numeric(8,2), any_n numeric, cash money, b bytea, bits bit(9),
        d date, t time, ts timestamp(3), tz timestamptz, i interval, m mood, moods mood[],
        grid int[], p part, parts part[], h hstore, at point, shape polygon, doc jsonb,
        filled text NOT NULL DEFAULT 'x');
    ALTER TABLE awkward ALTER grid SET STORAGE external, ALTER p SET STORAGE external,
        ALTER any_n SET STORAGE external;
"""

EXISTING_ROWS = """
    TRUNCATE awkward;
    INSERT INTO awkward VALUES (
        1, 1.5, 2.5, 3.25, 4, '\\xff', '101010101', '2024-01-02', '03:04', '2024-01-02 03:04',
        '2024-01-02Z', '1 day', 'a,b', '{sad}', '{1,NULL}', '(1,a)', '{"(2,b)"}', 'a=>1, b=>NULL',
        '(1,2)', '((0,0),(1,1),(1,0))', '{}');
"""

CHANGES = """
    INSERT INTO awkward (id, f, n, any_n, d, tz, moods, grid) VALUES
        (2, 'NaN', 'NaN', 'Infinity', 'infinity', '-infinity', '{sad,NULL}', '{{1,2},{3,NULL}}'),
        (3, '-Infinity', NULL, NULL, '0044-03-15 BC', NULL, '{}', '[0:1][5:5]={{1},{2}}');
    INSERT INTO awkward (id, any_n, grid, p)
    VALUES (4, repeat('7', 9000)::numeric, array_fill(1, '{3000}'), ROW(1, repeat('x', 9000)));
    UPDATE awkward SET f = 0;
    UPDATE awkward SET id = 5 WHERE id = 4;
    DELETE FROM awkward WHERE id = 1;
    TRUNCATE awkward;
"""

KEY_SCHEMA = "SELECT cdc_schema(%s, %s, 'json-schema', key => true)"

UNWRAPPED = {"key.schemas.enable": False, "value.schemas.enable": False}
MODES: dict[str, Mapping[str, object]] = {
    "lossless": {},
    "wrapped": {"key.schemas.enable": True, "value.schemas.enable": True},
    "debezium": {"defaults": "debezium"},
    "debezium_bare": {"defaults": "debezium", "decimal.format": "numeric", **UNWRAPPED},
    "other_modes": {
        "decimal.handling.mode": "double",
        "time.precision.mode": "connect",
        "interval.handling.mode": "numeric",
        "hstore.handling.mode": "map",
        "binary.handling.mode": "hex",
    },
    "flat": {
        "flatten": True,
        "add.fields": "op,table,lsn,ts_ms",
        "delete.tombstone.handling.mode": "rewrite",
    },
    "cloudevents": {"format": "cloudevents", "value.schemas.enable": True},
    "constant_topic": {"topic": "json_constant_topic.public.awkward"},
}


def validate(what: str, schema: str, documents: list[bytes]) -> None:
    Draft202012Validator.check_schema(json.loads(schema))
    validator = Draft202012Validator(json.loads(schema))
    if not documents:
        raise ProofError(f"{what}: there are none")
    for document in documents:
        if error := best_match(validator.iter_errors(json.loads(document))):
            raise ProofError(f"{what}: at {error.json_path}, {error.message[:300]}")

    # A schema that took anything would pass too.
    spoilt = documents[0].replace(b'"id":1', b'"id":"1"')
    if validator.is_valid(json.loads(spoilt)):
        raise ProofError(f"{what}: the schema takes a string for an integer")
    print(f"ok  {what}: {len(documents)} records")


def run(rig: Rig) -> None:
    rig.source.execute(DEFINITION)
    for name, options in MODES.items():
        rig.source.execute(EXISTING_ROWS)
        with rig.pipeline(f"json_{name}", [TABLE], options) as pipeline:
            rig.source.execute(CHANGES)
            pipeline.catch_up()
            records = rig.consumer.read_new([f"{pipeline.name}.{TABLE}"])
            keys = [record.key for record in records if record.key]
            values = [record.value for record in records if record.value]
            validate(f"{name}, keys", rig.source.value(KEY_SCHEMA, pipeline.name, TABLE), keys)
            validate(f"{name}, values", pipeline.call("cdc_schema", TABLE, "json-schema"), values)
