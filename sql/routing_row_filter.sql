-- The option row.filter.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/records.psql
\i :source/sql/include/api.psql

CREATE FUNCTION set_filter(tbl regclass, filter text, name text DEFAULT 'f') RETURNS text
LANGUAGE sql AS $$
    SELECT refusal(format('SELECT cdc_add_table(%L, %L, %L)', name, tbl,
                          jsonb_build_object('row.filter', filter)))
$$;
CREATE FUNCTION filter_of(tbl text, name text DEFAULT 'f') RETURNS text LANGUAGE sql AS $$
    SELECT cdc_export(name)->'tables'->tbl->>'row.filter'
$$;
CREATE FUNCTION sent(name text DEFAULT 'f') RETURNS SETOF text LANGUAGE sql AS $$
    SELECT regexp_replace(regexp_replace(c, ' #...$', ''), '\.{100,}', '...', 'g')
    FROM changes('pipeline', name) c WHERE c NOT LIKE '% tombstone %'
$$;

CREATE TYPE mood AS ENUM ('good');
CREATE FUNCTION alarm(text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'a user''s function has run'; END $$;
CREATE DOMAIN trap AS text CHECK (alarm(VALUE));
CREATE DOMAIN pg_temp.passing_trap AS text CHECK (alarm(VALUE));
CREATE FUNCTION takes(trap[]) RETURNS boolean IMMUTABLE LANGUAGE sql RETURN true;
CREATE TABLE kinds (id int PRIMARY KEY, word text, day date, at timestamptz, doc jsonb, mood mood,
                    traps trap[]);
ALTER TABLE kinds REPLICA IDENTITY FULL;
CALL create_paused('f');

-- What a publication would refuse is refused, before any code of a user's has run.
SELECT filter || E'\n    ' || split_part(set_filter('kinds', filter), E'\n      Give', 1) FROM (VALUES
    ('true); DROP TABLE kinds; --'), ('true; SELECT 1'), ('true, true'), ('true FROM kinds'), (' '),
    ('*'), ('id'), ('nothing = 1'), ('kinds.id = 1'), ('kinds IS NULL'), ('ctid IS NULL'), ('id = $1'),
    ('id IN (SELECT 1)'), ('count(*) > 0'), ('generate_series(1, id) = 1'), ('random() < 0.5'),
    ('at > now()'), ('day < current_date'), ('day < ''Today'''), ('at <@ ''[now,)''::tstzrange'),
    ('day < DATE ''yesterday'''), ('at::date = day'), ('alarm(word)'), ('t.alarm(word)'),
    ('t.takes(''{x}'')'), ('''{x}''::t.trap[] IS NULL'), ('''{x}''::passing_trap[] IS NULL'),
    ('traps = ''{x}'''), ('mood = ''good'''), ('mood::text::date IS NULL'), ('id > 1 / 0')) v (filter);
SELECT DISTINCT set_filter('kinds', filter) FROM (VALUES
    ('id BETWEEN 1 AND 5 AND word NOT IN (''now'', ''b'')'), ('doc->>''a'' = ''b'' -- why'),
    ('at >= ''2024-01-01'' OR day IS NULL'), ('lower(word) COLLATE "C" LIKE ''a%'''),
    ('CASE id WHEN 1 THEN true ELSE coalesce(nullif(word, ''''), ''x'') > ''a'' END'),
    ('(id, word) > (1, ''a'') AND id = ANY (ARRAY[1, 2]) AND id::numeric(5, 1) IS DISTINCT FROM 2'),
    ('extract(year FROM day) = 2024')) v (filter);

-- The writer's settings do not change what the text means.
SET timezone = 'Asia/Tokyo';
SET standard_conforming_strings = off;
SELECT set_filter('kinds', $$at >= '2024-01-01' AND word = 'a\'$$);
INSERT INTO kinds (id, word, at) VALUES (1, $$a\$$, '2023-12-31 23:00Z'), (2, $$a\$$, '2024-01-01 00:00Z');
SELECT left(c, 22) FROM changes('pipeline', 'f') c;
RESET timezone;
RESET standard_conforming_strings;

-- With the default identity, a row outside the filter shows its key and nothing else.
CREATE TABLE orders (id int PRIMARY KEY, region text, note text, code int NOT NULL DEFAULT 7);
ALTER TABLE orders ALTER region SET STORAGE EXTERNAL, ALTER note SET STORAGE EXTERNAL;
SET client_min_messages = notice;
SELECT set_filter('orders', $$region LIKE 'eu%'$$);
SET client_min_messages = error;
INSERT INTO orders VALUES (1, 'eu', 'a'), (2, 'us', 'b'), (3, NULL, 'c');
UPDATE orders SET note = upper(note);
UPDATE orders SET region = CASE region WHEN 'eu' THEN 'us' ELSE 'eu' END WHERE id < 3;
UPDATE orders SET id = id + 10 WHERE id < 3;
DELETE FROM orders;
SELECT sent();

-- The same for an identity that is wider than the key.
CREATE UNIQUE INDEX wide ON orders (id, code);
ALTER TABLE orders REPLICA IDENTITY USING INDEX wide;
INSERT INTO orders VALUES (1, 'us');
UPDATE orders SET code = 8;
DELETE FROM orders;
SELECT sent();

-- With no identity, the writes still succeed.
ALTER TABLE orders REPLICA IDENTITY NOTHING;
INSERT INTO orders VALUES (1, 'us', 'a');
UPDATE orders SET note = 'b';
DELETE FROM orders;
SELECT sent();

-- With FULL it shows nothing.
ALTER TABLE orders REPLICA IDENTITY FULL;
INSERT INTO orders VALUES (1, 'eu', 'a'), (2, 'us', 'b'), (3, NULL, 'c');
UPDATE orders SET note = upper(note);
UPDATE orders SET region = CASE region WHEN 'eu' THEN 'us' ELSE 'eu' END WHERE id < 3;
DELETE FROM orders;
SELECT sent();

-- The filter reads a large value that no record has room for. A row that comes in is whole.
ALTER TABLE orders REPLICA IDENTITY DEFAULT;
SELECT cdc_add_table('f', 'orders', '{"column.exclude.list": "region", "unavailable.value.fetch": false}');
INSERT INTO orders VALUES (1, 'eu' || repeat('.', 2000000), 'a'), (2, 'us' || repeat('.', 3000), 'b'),
                          (3, 'us', 'c' || repeat('.', 3000));
UPDATE orders SET code = 8 WHERE id < 3;
UPDATE orders SET region = 'eu' WHERE id = 3;
SELECT sent();

-- If the value is gone, the change is held back.
UPDATE orders SET code = 9 WHERE id = 2;
VACUUM FULL orders;
TRUNCATE orders;
SET client_min_messages = warning;
SELECT sent();
SET client_min_messages = error;

-- Under FULL the WAL has that value, so the change is sent.
ALTER TABLE orders REPLICA IDENTITY FULL;
INSERT INTO orders VALUES (1, 'eu' || repeat('.', 3000), 'a');
UPDATE orders SET code = 9;
TRUNCATE orders;
SELECT sent();

-- No key shows where the identity's columns alone rule the row out.
CREATE TABLE shops (tenant int, id int, open boolean, n int, PRIMARY KEY (tenant, id));
SELECT set_filter('shops', 'NOT (tenant <> 1 OR NOT open) OR tenant = 2 AND n > 5');
INSERT INTO shops VALUES (1, 1, true, 0), (2, 2, true, 0), (3, 3, true, 0), (4, 4, true, 0);
UPDATE shops SET n = 1;
UPDATE shops SET tenant = 1 WHERE id = 4;
DELETE FROM shops;
SELECT sent();
SELECT set_filter('shops', 'tenant = 1 OR open');
INSERT INTO shops VALUES (3, 3, true, 0);
DELETE FROM shops;
SELECT sent();

-- A domain is read as its base type, without its constraints, and an enum as text.
CREATE TYPE stage AS ENUM ('draft', 'paid');
CREATE DOMAIN known_stage AS stage;
CREATE DOMAIN word AS varchar(9) CHECK (VALUE <> 'trap' OR alarm(VALUE));
CREATE TABLE bills (id int PRIMARY KEY, stage known_stage, word word);
SELECT set_filter('bills', $$stage::text IN ('paid', 'sent') AND word NOT IN ('no', 'trap')$$);
SELECT cdc_add_table('f', 'bills', '{"column.exclude.list": "stage"}');
INSERT INTO bills VALUES (1, 'draft', 'yes'), (2, 'paid', 'yes'), (3, 'paid', 'no'), (4, NULL, 'yes');
SELECT sent();
SET client_min_messages = warning;
ALTER TYPE stage ADD VALUE 'sent';
INSERT INTO bills VALUES (5, 'sent', 'yes');
SELECT sent();

-- A label's new name changes which rows pass, even if records lack the column.
ALTER TYPE stage RENAME VALUE 'paid' TO 'settled';
INSERT INTO bills VALUES (6, 'settled', 'yes');
SELECT sent();
SET client_min_messages = error;

-- An error on a row quotes no value, and another filter gets past it.
CREATE TABLE codes (id int PRIMARY KEY, doc jsonb);
SELECT set_filter('codes', $$(doc->'n')::int > 0$$);
INSERT INTO codes VALUES (1, '{"n": 1}'), (2, '{"n": "secret"}');
SELECT sent();
SELECT set_filter('codes', $$CASE jsonb_typeof(doc->'n') WHEN 'number' THEN (doc->'n')::int > 0 END$$);
SELECT sent();

-- A filter keeps to its columns when they swap names, also for the changes from before.
CREATE TABLE people (id int PRIMARY KEY, shown boolean, "other" boolean);
SELECT set_filter('people', $$NOT"shown"IS NOT TRUE AND 'shown' <> '' AND shown BETWEEN shown AND true$$);
BEGIN;
INSERT INTO people VALUES (1, true, false), (2, false, true);
ALTER TABLE people RENAME shown TO "Was ""shown""";
ALTER TABLE people RENAME other TO shown;
INSERT INTO people VALUES (3, true, false), (4, false, true);
COMMIT;
SELECT filter_of('t.people');
SELECT sent();

-- A new column with the name of a dropped one does not take its place.
ALTER TABLE people RENAME "Was ""shown""" TO visible;
SET client_min_messages = warning;
ALTER TABLE people DROP visible, ADD visible boolean DEFAULT true;
SET client_min_messages = error;
INSERT INTO people (id) VALUES (5);
SELECT sent();
SELECT set_filter('people', 'visible');
SELECT sent();

-- A filter is read anew for another type, and must still fit.
ALTER TABLE people ALTER visible DROP DEFAULT, ALTER visible TYPE text;
INSERT INTO people (id, visible) VALUES (6, 'true'), (7, 'false');
SELECT sent();
SELECT set_filter('people', $$visible = 'true'$$);
SELECT sent();

-- Changes that are older than the filter's column are held back, and so are a dropped table's.
INSERT INTO people (id, visible) VALUES (8, 'true');
ALTER TABLE people ADD tenant int;
SELECT set_filter('people', 'tenant = 1');
INSERT INTO people (id, tenant) VALUES (9, 1), (10, 2);
SELECT sent();
ALTER TABLE people DROP tenant;
INSERT INTO people (id) VALUES (11);
DROP TABLE people;
SELECT sent();

-- A table that takes a filtered table's name takes its filter.
DROP TABLE codes;
CREATE TABLE codes (doc jsonb, id int PRIMARY KEY);
INSERT INTO codes VALUES ('{"n": 0}', 1), ('{"n": 1}', 2);
SELECT sent();

-- A partition obeys its root's filter, in any order of columns, and the one that it had before.
CREATE TABLE root (id int PRIMARY KEY, n int) PARTITION BY LIST (id);
CREATE TABLE leaf (n int, id int PRIMARY KEY);
SELECT set_filter('root', 'n > 1'), set_filter('leaf', 'n < 3');
ALTER TABLE root ATTACH PARTITION leaf DEFAULT;
ALTER TABLE root RENAME n TO m;
SELECT filter_of('t.root'), filter_of('t.leaf');
INSERT INTO root VALUES (1, 1), (2, 2), (3, 3);
SELECT sent();
SELECT set_filter('leaf', 'm < 5');
INSERT INTO root VALUES (4, 4), (5, 5);
SELECT sent();

-- An outbox's filter cannot go with clean-up, which would delete what was never sent.
CREATE TABLE outbox (id int, aggregatetype text, aggregateid text, type text, payload text);
SELECT refusal($$SELECT cdc_add_outbox('f', 'outbox', '{"row.filter": "id > 1", "outbox.retention": 0}')$$);
SELECT cdc_add_outbox('f', 'outbox', '{"row.filter": "id > 1"}');
INSERT INTO outbox VALUES (1, 'a', 'one', 't', '{}'), (2, 'a', 'two', 't', '{}');
SELECT left(c, 24) FROM changes('pipeline', 'f') c;

-- No repair could send an outbox's events, so they are never held back.
INSERT INTO outbox VALUES (3, 'a', 'three', 't', '{}');
ALTER TABLE outbox ADD public boolean;
SELECT cdc_add_outbox('f', 'outbox', '{"row.filter": "public"}');
SELECT sent();
CALL forget();

-- An exported pipeline has its filters, and applying it changes nothing.
SELECT count(*) FROM cdc_apply('f', cdc_export('f'));

-- A pipeline's filter holds for later tables, and for a partition that is detached.
CREATE SCHEMA whole;
CREATE TABLE whole.plain (id int PRIMARY KEY);
SELECT refusal($$CALL create_paused('w', '{}', '{"schema.include.list": "whole", "row.filter": "id IN (SELECT 1)"}')$$);
SELECT refusal($$CALL create_paused('w', '{}', '{"schema.include.list": "whole", "row.filter": "n = 1"}')$$);
CALL create_paused('w', '{}', '{"schema.include.list": "whole", "row.filter": "id > 1"}');
CREATE TABLE whole.later (id int PRIMARY KEY);
CREATE TABLE whole.root (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE whole.leaf PARTITION OF whole.root FOR VALUES IN (2, 3);
SELECT set_filter('whole.plain', 'true', 'w'), set_filter('whole.root', 'id > 2', 'w');
ALTER TABLE whole.later RENAME id TO number;
ALTER TABLE whole.root DETACH PARTITION whole.leaf CONCURRENTLY;
INSERT INTO whole.plain VALUES (1);
INSERT INTO whole.later VALUES (1), (2);
INSERT INTO whole.leaf VALUES (2), (3);
SELECT sent('w');
DROP SCHEMA whole CASCADE;

-- Under a user's publication, a row must pass both. The publication's still keeps keys back.
CREATE TABLE both_kinds (id int PRIMARY KEY, n int);
CREATE PUBLICATION p FOR TABLE both_kinds WHERE (id > 1);
CALL create_paused('u', '{}', '{"publication.name": "p"}');
SELECT set_filter('both_kinds', 'n > 0', 'u');
INSERT INTO both_kinds VALUES (1, 1), (2, 1), (3, 0);
UPDATE both_kinds SET n = 1 - n;
SELECT sent('u');

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
