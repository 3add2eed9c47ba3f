-- Bytes, bits, geometry, arrays, and the types that Debezium does not know.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/values.psql

CREATE TABLE bytes (bytea bytea, list bytea[]);
INSERT INTO bytes VALUES ('\xfbff', '{"\\x00",NULL}'), ('', '{}');
SELECT mode, columns(jsonb_build_object('binary.handling.mode', mode))
FROM unnest('{bytes,base64,base64-url-safe,hex}'::text[]) mode;
SELECT fields('{"binary.handling.mode": "hex"}');
SELECT columns('{"defaults": "lossless", "binary.handling.mode": "hex"}');
CALL consume();

CREATE TABLE bits (one bit, ten bit(10), any_length varbit);
INSERT INTO bits VALUES (B'1', B'1000000010', B'0000000011'), (B'0', B'0000000000', B'');
SELECT columns();
SELECT fields();
CALL consume();

CREATE TABLE shapes (point point, circle circle, line line, box box, lseg lseg, path path,
                     polygon polygon);
INSERT INTO shapes VALUES ('(1,2.5)', '<(1,2),3>', '{1,-1,0}', '(1,2),(3,4)', '[(1,2),(3,4)]',
                           '((1,2),(3,4))', '((0,0),(1,0),(0,1))');
SELECT columns();
SELECT f FROM fields() f WHERE f->>'field' IN ('circle', 'line', 'box');
CALL consume();

-- JsonConverter escapes what UTF-16 has as a pair, in names too.
CREATE TABLE "😀" ("a😀" text PRIMARY KEY);
INSERT INTO "😀" VALUES ('é😀 and past a whole word 😀😀');
SELECT r->'topic', r->'key', r->'value'->'source'->'table' FROM peek('{"key.schemas.enable": true}') r;
SELECT after('{"defaults": "lossless"}');
CALL consume();

CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE arrays (ints int[], moods mood[]);
INSERT INTO arrays VALUES ('{1,NULL}', '{ok}'), ('[0:1]={7,8}', '{}'), ('{{1,2},{3,4}}', '{ok,NULL}');
SELECT columns();

-- With a schema, a value must fit it.
\set wrapped '"key.schemas.enable": true, "message.key.columns": ".*:.*"'
SELECT r->'key'->'payload' FROM peek(('{' || :'wrapped' || '}')::jsonb) r;
SELECT r->'key'->'payload' FROM peek(('{"defaults": "lossless", ' || :'wrapped' || '}')::jsonb) r;
CALL consume();

-- An extension's type is known by its extension, not by its name alone.
CREATE TYPE pair AS (a int, b text);
CREATE TYPE vector AS RANGE (subtype = int);
CREATE DOMAIN positive AS int;
CREATE TABLE unknown (id pg_lsn PRIMARY KEY, known inet, pair pair, vector vector, positive positive,
                      positives positive[], intervals interval[]);
INSERT INTO unknown VALUES ('1/2', '::1', (1, 'é'), '[1,2)', 1, '{1}', '{1 day}');
SELECT r->'key', r->'value'->'after' FROM peek() r;
SELECT after('{"include.unknown.datatypes": true}');
SELECT after('{"include.unknown.datatypes": true, "binary.handling.mode": "hex"}');
SELECT after('{"defaults": "lossless", "include.unknown.datatypes": false}');

\i :source/sql/include/plugin_end.psql
