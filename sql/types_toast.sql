-- Values that are compressed or stored out of line, and the placeholders for those not in the WAL.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;

-- Only some minor releases have this setting.
SELECT count(set_config(name, setting || ', outbox_cdc', false)) >= 0 AS allowed
FROM pg_settings WHERE name = 'output_plugin_libraries';

CREATE SCHEMA types_toast;
SET search_path = types_toast;
CREATE PUBLICATION types_toast FOR TABLES IN SCHEMA types_toast;
SELECT slot_name FROM pg_create_logical_replication_slot('types_toast', 'outbox_cdc');

CREATE VIEW captured AS
SELECT data::json->'value'->'after' AS after
FROM pg_logical_slot_get_changes('types_toast', NULL, NULL, 'publication.name', 'types_toast');

CREATE TYPE wrapper AS (body text);
CREATE DOMAIN blob AS bytea;
CREATE DOMAIN blobs AS blob[];
CREATE TABLE big (id int PRIMARY KEY, text text, bytea bytea, jsonb jsonb, numeric numeric,
                  varbit varbit, wrapper wrapper, ints int[], texts text[], nested blobs[]);

CREATE VIEW source AS
SELECT t AS text, convert_to(t, 'UTF8') AS bytea, to_jsonb(t) AS jsonb,
       repeat('1234', 5000)::numeric AS numeric, repeat('10', 40000)::varbit AS varbit,
       ROW(t)::wrapper AS wrapper, array_fill(7, '{5000}') AS ints, ARRAY[t] AS texts,
       ARRAY[ARRAY[convert_to(t, 'UTF8')]::blobs] AS nested
FROM repeat(E'a "line" of text, é\n', 20000) t;

CREATE VIEW compared AS
SELECT after->>'id' AS id,
       ARRAY[after->>'text' = text,
             after->>'bytea' = replace(encode(bytea, 'base64'), E'\n', ''),
             after->>'jsonb' = jsonb::text,
             after->>'numeric' = numeric::text,
             after->>'varbit' = varbit::text,
             after->'wrapper'->>'body' = text,
             (after->'ints')::jsonb = to_jsonb(ints),
             after->'texts'->>0 = text,
             decode(after->'nested'->0->>0, 'base64') = bytea] AS same
FROM captured, source;

-- Compressed, some in line and some out of line.
INSERT INTO big SELECT 1, * FROM source;
SELECT pg_column_compression(text) IS NOT NULL, pg_column_compression(numeric) IS NOT NULL,
       pg_column_compression(ints) IS NOT NULL FROM big;
TABLE compared;

-- Out of line and not compressed.
ALTER TABLE big ALTER text SET STORAGE EXTERNAL, ALTER bytea SET STORAGE EXTERNAL,
    ALTER jsonb SET STORAGE EXTERNAL, ALTER numeric SET STORAGE EXTERNAL,
    ALTER varbit SET STORAGE EXTERNAL, ALTER wrapper SET STORAGE EXTERNAL,
    ALTER ints SET STORAGE EXTERNAL, ALTER texts SET STORAGE EXTERNAL,
    ALTER nested SET STORAGE EXTERNAL;
INSERT INTO big SELECT 2, * FROM source;
TABLE compared;

-- An update that leaves them alone does not log them.
UPDATE big SET id = id WHERE id = 2;
SELECT key, value
FROM pg_logical_slot_peek_changes('types_toast', NULL, NULL, 'publication.name', 'types_toast',
                                  'unavailable.value.fetch', 'off', 'unavailable.value.placeholder', '"é"'),
     json_each(data::json->'value'->'after');
SELECT key, value
FROM pg_logical_slot_peek_changes('types_toast', NULL, NULL, 'publication.name', 'types_toast',
                                  'unavailable.value.fetch', 'off'),
     json_each(data::json->'value'->'after');

-- By default they are fetched, as far as the record has room.
SELECT bool_and(value::text NOT LIKE '%unavailable%'), count(*)
FROM pg_logical_slot_get_changes('types_toast', NULL, NULL, 'publication.name', 'types_toast',
                                 'kafka.message.max.bytes', '5000000'),
     json_each(data::json->'value'->'after');

SELECT pg_drop_replication_slot('types_toast');
DROP PUBLICATION types_toast;
DROP SCHEMA types_toast CASCADE;
