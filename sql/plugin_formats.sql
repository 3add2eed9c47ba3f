-- Avro's schemas and bytes, as the plugin prints them, and the shape of a CloudEvent.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
CREATE FUNCTION peek(VARIADIC options text[]) RETURNS SETOF json LANGUAGE sql AS $$
    SELECT data::json FROM pg_logical_slot_peek_changes(
        's', NULL, NULL, VARIADIC '{publication.name, p}' || options)
$$;
CREATE FUNCTION fields(VARIADIC options text[]) RETURNS SETOF json LANGUAGE sql AS $$
    SELECT json_array_elements(r->'value_schema'->'fields'->0->'type'->1->'fields')
    FROM peek(VARIADIC '{format, avro}' || options) r
$$;
CREATE PUBLICATION p FOR TABLES IN SCHEMA t;

-- The id is zero. A schema is printed once, and its subject each time.
CREATE TABLE "9-lives" (id bigint, name text, PRIMARY KEY (id, name));
INSERT INTO "9-lives" VALUES (-65, 'cat'), (1, '');
SELECT decode(r->>'key', 'base64'), r->>'key_subject', r->'key_schema' FROM peek('format', 'avro') r;
SELECT strategy, r->>'value_subject'
FROM unnest('{topic, record, io.confluent.kafka.serializers.subject.TopicRecordNameStrategy}'::text[]) strategy,
     LATERAL (SELECT * FROM peek('format', 'avro', 'subject.name.strategy', strategy) LIMIT 1) p (r);

-- The row's record is defined in "before", and named in "after".
SELECT f FROM peek('format', 'avro') r, json_array_elements(r->'value_schema'->'fields') f
WHERE f->>'name' <> 'source';

SELECT (r->'value')::jsonb - '{id, time, data, iodebeziumdb}'::text[], r->'value'->'data'->'after',
       r->'headers'->'content-type'
FROM peek('format', 'cloudevents') r LIMIT 1;
SELECT count(*) FROM changes();

-- Defaults, logical types, and records that appear twice.
CREATE TYPE pair AS (a int);
CREATE TABLE kinds (
    id smallint PRIMARY KEY DEFAULT 3, note text DEFAULT 'n', nan real DEFAULT 'NaN',
    price numeric(4,2) DEFAULT -0.01, hundreds numeric(3,-2), cash money, any1 numeric, any2 numeric,
    day date, noon time, at timestamp, pair1 pair, pair2 pair[], shape box);
INSERT INTO kinds DEFAULT VALUES;
SELECT fields('defaults', 'debezium', 'time.precision.mode', 'connect');
SELECT f FROM fields('defaults', 'lossless') f WHERE f->>'name' LIKE 'pair_';
SELECT count(*) FROM changes();

CREATE TABLE clash ("a b" int PRIMARY KEY, "a-b" int);
INSERT INTO clash VALUES (1, 2);
SELECT fields('field.name.adjustment.mode', 'none');
SELECT fields('field.name.adjustment.mode', 'avro_unicode');
\i :source/sql/include/plugin_end.psql
