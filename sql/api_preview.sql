-- cdc_preview() shows what rows would become, with no broker and within the caller's rights.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/api.psql
\pset format unaligned

CREATE TABLE people (id int PRIMARY KEY, name text, email text, pin text, region text, stay tstzrange);
INSERT INTO people VALUES (1, 'Ann', 'ann@example.com', '1234', 'eu', '[2020-01-01Z,2020-01-02Z)'),
                          (2, 'Bob', 'bob@example.com', '5678', 'us', NULL),
                          (3, 'Zoë', NULL, '9012', 'eu', NULL);
\set hiding '{"column.mask.with.3.chars": "public.people.email", "column.exclude.list": "public.people.pin"}'

-- It works before the pipeline is committed, and neither uses nor changes the session's settings.
BEGIN;
SET LOCAL TimeZone = 'Asia/Tokyo';
SELECT cdc_create('shop', '{people}', '{"kafka.bootstrap.servers": "127.0.0.1:1"}'::jsonb || :'hiding');
SELECT topic, key, value::json->>'op' AS op, value::json->'after' AS after, headers FROM cdc_preview('shop', 'people', 2);
SELECT current_setting('TimeZone'), current_setting('search_path');
ROLLBACK;

-- Every format is readable.
CALL create_paused('shop', '{people}', :'hiding');
BEGIN;
SELECT cdc_alter('shop', '{"format": "avro", "schema.registry.url": "http://127.0.0.1:1"}');
SELECT key, value::json->'before' AS before, value::json->'after' AS after, value::json#>>'{source,connector}' AS connector
FROM cdc_preview('shop', 'people', 1);
ROLLBACK;
BEGIN;
SELECT cdc_alter('shop', '{"format": "cloudevents"}');
SELECT count(DISTINCT value::json->>'id') AS ids, min(value::json#>>'{data,after,email}') AS email FROM cdc_preview('shop', 'people');
ROLLBACK;
SELECT cdc_alter('shop', '{"flatten": true}');
BEGIN;
SELECT cdc_alter('shop', '{"format": "string", "key.plain": true, "key.format": "integer", "headers.insert": "who:{value.name}",
                           "topic.shadow.prefix": "shadow."}');
SELECT * FROM cdc_preview('shop', 'people', 1);
ROLLBACK;

-- A large value is whole.
BEGIN;
ALTER TABLE people ALTER name SET STORAGE EXTERNAL;
UPDATE people SET name = repeat('x', 10000);
SELECT length(value::json->>'name') FROM cdc_preview('shop', 'people', 1);
ROLLBACK;

-- The count is of rows that pass the row filter, and a partition may have its columns in another order.
CREATE TABLE visits (id int PRIMARY KEY, page text) PARTITION BY RANGE (id);
CREATE TABLE visits_1 PARTITION OF visits FOR VALUES FROM (0) TO (300);
CREATE TABLE visits_2 (page text, id int NOT NULL);
ALTER TABLE visits ATTACH PARTITION visits_2 FOR VALUES FROM (300) TO (600);
INSERT INTO visits SELECT g, 'page ' || g FROM generate_series(1, 500) g;
CREATE PUBLICATION late FOR TABLE visits WHERE (id > 298) WITH (publish_via_partition_root);
CALL create_paused('web', '{}', '{"publication.name": "late", "flatten": true}');
SELECT * FROM cdc_preview('web', 'visits', 3);

-- An outbox.
CREATE TABLE events (id int PRIMARY KEY, aggregatetype text, aggregateid text, type text, payload bytea, note text);
INSERT INTO events VALUES (7, 'order', 'o1', 'Created', '\x00ff', 'unused');
SELECT cdc_add_outbox('shop', 'events');
SELECT * FROM cdc_preview('shop', 'events');

-- Only a superuser sees hashes. Anyone else could hash a guess, by inserting it and rolling back.
BEGIN;
CREATE TABLE logins (email text PRIMARY KEY, backup text);
INSERT INTO logins VALUES ('ann@example.com', NULL);
SELECT cdc_add_table('shop', 'logins', '{"column.mask.hash.v2.SHA-256.with.salt.s": "email, backup", "headers.insert": "who:{value.email}"}');
SELECT cdc_add_outbox('shop', 'events', '{"column.mask.hash.v2.SHA-256.with.salt.s": "aggregateid"}');
SELECT key, value::json->>'email' = encode(sha256('sann@example.com'), 'hex') AS is_hash FROM cdc_preview('shop', 'logins');
SET LOCAL ROLE pg_read_all_data;
SELECT key, value, headers FROM cdc_preview('shop', 'logins') UNION ALL SELECT key, value, headers FROM cdc_preview('shop', 'events');
ROLLBACK;

-- The caller needs the columns that records are made from, and no others.
CREATE ROLE regress_reader;
SET ROLE regress_reader;
SELECT refusal($$SELECT cdc_preview('shop', 'people')$$);
RESET ROLE;
GRANT SELECT (id, name, stay) ON people TO regress_reader;
GRANT SELECT (id, page) ON visits TO regress_reader;
GRANT SELECT (id, aggregatetype, aggregateid, type) ON events TO regress_reader;
SET ROLE regress_reader;
SELECT refusal($$SELECT cdc_preview('shop', 'people')$$);
SELECT refusal($$SELECT cdc_preview('web', 'visits')$$);
SELECT refusal($$SELECT cdc_preview('shop', 'events')$$);
RESET ROLE;
GRANT SELECT (region) ON people TO regress_reader;
GRANT SELECT (tableoid) ON visits TO regress_reader;
GRANT SELECT (payload) ON events TO regress_reader;

-- Row security applies, under the session's own settings.
ALTER TABLE people ENABLE ROW LEVEL SECURITY;
CREATE POLICY by_zone ON people USING (region = CASE current_setting('TimeZone') WHEN 'America/Lima' THEN 'us' ELSE 'eu' END);
ALTER TABLE visits ENABLE ROW LEVEL SECURITY;
CREATE POLICY last_visit ON visits USING (id = 500);
SET ROLE regress_reader;
SET TimeZone = 'America/Lima';
SELECT value FROM cdc_preview('shop', 'people');
SELECT value FROM cdc_preview('web', 'visits');
SELECT key FROM cdc_preview('shop', 'events');
RESET ROLE;

-- Bad input.
SELECT refusal('SELECT cdc_preview(' || arguments || ')')
FROM unnest(ARRAY[$$'none', 'people'$$, $$'shop', 'visits'$$, $$'shop', 'people_pkey'$$, $$'shop', 1$$, $$'shop', NULL$$,
                  $$'shop', 'people', 0$$, $$'shop', 'people', 1001$$]) AS arguments;

\i :source/sql/include/api_end.psql
SET client_min_messages = warning;
DROP TABLE people, visits, events;
DROP PUBLICATION late;
DROP ROLE regress_reader;
DROP ROUTINE create_paused, refusal;
