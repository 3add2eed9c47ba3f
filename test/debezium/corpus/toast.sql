-- Unchanged TOASTed values, of the types for which Debezium has a placeholder, less those in :dropped.
CREATE EXTENSION hstore;
CREATE EXTENSION citext;
CREATE TABLE large (
  id int PRIMARY KEY, counter int, a_text text, a_varchar varchar, a_json json, a_jsonb jsonb, an_xml xml,
  a_citext citext, a_bytea bytea, hstore_value hstore, texts text[], varchars varchar[], jsons json[],
  jsonbs jsonb[], byteas bytea[], ints int[], bigints bigint[], dates date[], uuids uuid[],
  required text NOT NULL
) WITH (toast_tuple_target = 128);
SELECT format('ALTER TABLE large ALTER %I SET STORAGE EXTERNAL', attname)
FROM pg_attribute WHERE attrelid = 'large'::regclass AND attlen = -1
\gexec
CREATE TABLE large_full (LIKE large INCLUDING ALL) WITH (toast_tuple_target = 128);
ALTER TABLE large_full REPLICA IDENTITY FULL;

INSERT INTO large
SELECT 1, 0, t, t, to_json(t), to_jsonb(t), t::xml, t, t::bytea, hstore('k', t), ARRAY[t], ARRAY[t],
       ARRAY[to_json(t)], ARRAY[to_jsonb(t)], ARRAY[t::bytea], array_fill(7, '{50}'),
       array_fill(7, '{25}'), array_fill('2020-01-01'::date, '{50}'), array_fill(md5(t)::uuid, '{12}'), t
FROM repeat('0123456789', 20) t;
INSERT INTO large_full TABLE large;
SELECT format('ALTER TABLE large DROP %I', name) FROM unnest(:'dropped'::text[]) name
\gexec
-- stream
UPDATE large SET counter = 1;
UPDATE large_full SET counter = 1;
UPDATE large SET id = 2;
UPDATE large_full SET id = 2;
UPDATE large SET a_text = 'short', a_json = NULL;
DELETE FROM large;
DELETE FROM large_full;
