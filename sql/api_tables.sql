-- Which tables a pipeline takes, and that it never makes their writes fail.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

CREATE TABLE keyed (id int PRIMARY KEY, n int);
CREATE TABLE keyless (id int);
CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY);
CREATE VIEW a_view AS SELECT 1;
CREATE TABLE root (id int) PARTITION BY RANGE (id);
CREATE TABLE leaf PARTITION OF root DEFAULT;
ALTER TABLE root REPLICA IDENTITY FULL;

CALL create_paused('shop', '{keyed, keyed}');
SELECT refusal(format('SELECT cdc_add_table(''shop'', %L)', tbl))
FROM unnest('{keyless, deferred, root, unlogged, a_view, pg_class, outbox_cdc.pipeline, 1}'::text[]) tbl;
SELECT refusal($$SELECT cdc_remove_table('shop', 'keyless')$$);

ALTER TABLE deferred REPLICA IDENTITY FULL;
SELECT cdc_add_table('shop', 'deferred');
ALTER TABLE leaf REPLICA IDENTITY FULL;
SELECT cdc_add_table('shop', 'root');
SELECT refusal($$SELECT cdc_add_table('shop', 'leaf')$$);
SELECT refusal($$SELECT cdc_remove_table('shop', 'leaf')$$);

-- Inserts alone need no identity.
SELECT cdc_add_table('shop', 'keyless', '{"skipped.operations": "u,d"}');
SELECT refusal($$SELECT cdc_add_table('shop', 'keyless', '{"skipped.operations": null}')$$);
CALL create_paused('inserts', '{keyless}', '{"skipped.operations": "u,d"}');
SELECT refusal($$SELECT cdc_alter('inserts', '{"skipped.operations": "u"}')$$);
INSERT INTO keyless VALUES (1);
UPDATE keyless SET id = 2;
DELETE FROM keyless;
SELECT changes('pipeline', 'shop');

-- Losing the key later costs the events their keys, with a warning, and the application nothing.
INSERT INTO keyed VALUES (1, 1);
ALTER TABLE keyed DROP CONSTRAINT keyed_pkey;
UPDATE keyed SET n = 2;
DELETE FROM keyed;
SELECT changes('publication.name', 'cdc_shop');

SET client_min_messages = notice;
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child () INHERITS (parent);
SELECT cdc_add_table('shop', 'parent');
SELECT cdc_add_table('shop', 'parent');
SET client_min_messages = warning;
SELECT tablename FROM pg_publication_tables WHERE pubname = 'cdc_shop' ORDER BY 1;

-- Names stay text.
CREATE TABLE "x""; DROP TABLE keyed; --" (id int PRIMARY KEY);
CALL create_paused('quoted', ARRAY['"x""; DROP TABLE keyed; --"'::regclass],
                   '{"publication.name": "P\"; --"}');
SELECT pubname, tablename FROM pg_publication_tables WHERE pubname LIKE 'P%';
SELECT cdc_drop('quoted');
SELECT cdc_drop('inserts');

-- The user's own publication is used as it is, and outlives the pipeline.
CREATE PUBLICATION p FOR TABLE ONLY parent;
SELECT refusal($$CALL create_paused('own', '{root}', '{"publication.name": "p"}')$$);
CALL create_paused('own', '{parent}', '{"publication.name": "p"}');
SELECT refusal($$SELECT cdc_remove_table('own', 'parent')$$);
SELECT cdc_drop('own');
SELECT pubname FROM pg_publication ORDER BY 1;

-- Our own tables are never published.
DROP PUBLICATION p;
CREATE PUBLICATION p FOR ALL TABLES;
CALL create_paused('everything', options => '{"publication.name": "p"}');
SELECT cdc_alter('everything', '{"topic.prefix": "all"}');
INSERT INTO parent VALUES (1);
SELECT changes('pipeline', 'everything');

-- What a publication does not name cannot be dropped from it, but can be excluded.
SELECT refusal(format('SELECT cdc_remove_table(''everything'', %L)', tbl))
FROM unnest('{parent, root, leaf}'::text[]) tbl;
SELECT cdc_alter('everything', '{"table.exclude.list": "t.parent, t.leaf"}');
INSERT INTO parent VALUES (2);
INSERT INTO root VALUES (2);
INSERT INTO deferred VALUES (2);
SELECT changes('pipeline', 'everything');
SELECT refusal(format('SELECT cdc_remove_table(''everything'', %L)', tbl))
FROM unnest('{parent, leaf}'::text[]) tbl;
SELECT cdc_add_outbox('everything', cdc_create_outbox_table());
SELECT refusal($$SELECT cdc_remove_table('everything', 'outbox')$$);

-- Dropping a table that it names as well would leave that table captured.
CREATE PUBLICATION of_schema FOR TABLE ONLY parent, TABLES IN SCHEMA t;
CALL create_paused('of_schema', options => '{"publication.name": "of_schema"}');
SELECT refusal(format('SELECT cdc_remove_table(''of_schema'', %L)', tbl))
FROM unnest('{parent, deferred}'::text[]) tbl;
SELECT cdc_alter('of_schema', '{"table.include.list": "t.parent"}');
SELECT refusal($$SELECT cdc_remove_table('of_schema', 'deferred')$$);
SELECT cdc_drop('of_schema');
DROP PUBLICATION of_schema;

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
