-- hstore under each hstore.handling.mode, and the other contrib types that Debezium knows.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/values.psql

CREATE EXTENSION hstore SCHEMA t;
CREATE EXTENSION ltree SCHEMA t;
CREATE EXTENSION citext SCHEMA t;
CREATE TABLE pairs (id int PRIMARY KEY, one hstore NOT NULL, list hstore[]);
ALTER TABLE pairs ALTER one SET STORAGE EXTERNAL;
INSERT INTO pairs VALUES (1, '', NULL),
    (2, hstore(ARRAY['a', NULL, 'NULL', 'NULL', E'"\\\n', '=>, é']), ARRAY['k=>v'::hstore, NULL]);
SELECT columns();
SELECT columns('{"hstore.handling.mode": "map"}');
SELECT columns('{"defaults": "lossless"}');
SELECT columns('{"defaults": "lossless", "hstore.handling.mode": "map"}');
SELECT fields('{"hstore.handling.mode": "map"}');

-- The placeholder for unchanged TOAST, and the filler.
INSERT INTO pairs VALUES (3, hstore('k', repeat('v', 10000)));
CALL consume();
UPDATE pairs SET id = 4 WHERE id = 3;
SELECT r->'value'->'before', r->'value'->'after'
FROM unnest('{json,map}'::text[]) mode,
     peek(jsonb_build_object('hstore.handling.mode', mode, 'tombstones.on.delete', false)) r;
CALL consume();

CREATE TABLE others (path ltree, word citext);
INSERT INTO others VALUES ('a.b', 'Word');
SELECT after();
SELECT fields();

\i :source/sql/include/plugin_end.psql
