-- Keys with their schemas: the choice of columns, names, and DDL on the types that they show.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/values.psql

CREATE TABLE orders (id serial PRIMARY KEY, region text NOT NULL, "Code" text);
INSERT INTO orders VALUES (DEFAULT, 'eu', E'a"\\\n😀');
SELECT r->'key' FROM peek('{"key.schemas.enable": true}') r;

-- The setting gives the order. A table that no rule matches keeps its key.
SELECT rules, r->'key'
FROM unnest(ARRAY['t.orders:code,region', 'T.ORD.*:region;t.orders:.*', 'orders:region',
                  't.orders:absent']) rules,
     peek(jsonb_build_object('message.key.columns', rules)) r;
CALL consume();

-- A header has no schema, and fewer escapes.
ALTER TABLE orders REPLICA IDENTITY FULL;
UPDATE orders SET region = 'us';
SELECT r->'key'->'payload', r->'headers'
FROM peek('{"key.schemas.enable": true, "message.key.columns": "t.orders:region,code"}') r LIMIT 1;
CALL consume();

-- Debezium's choice of key, and ours.
CREATE TABLE by_identity (a int PRIMARY KEY, b int NOT NULL UNIQUE);
ALTER TABLE by_identity REPLICA IDENTITY USING INDEX by_identity_b_key;
CREATE TABLE by_partial (a int, b int);
CREATE UNIQUE INDEX ON by_partial (b) WHERE a > 0;
CREATE TABLE by_cluster (a int UNIQUE, b int UNIQUE);
ALTER TABLE by_cluster CLUSTER ON by_cluster_b_key;
CREATE TABLE by_covering (a int, b int, UNIQUE (a) INCLUDE (b));
INSERT INTO by_identity VALUES (1, 2);
INSERT INTO by_partial VALUES (1, 2);
INSERT INTO by_cluster VALUES (1, 2);
INSERT INTO by_covering VALUES (1, 2);
SELECT follows, r->>'topic', r->'key'
FROM unnest('{f,t}'::bool[]) follows, peek(jsonb_build_object('message.key.follows.identity', follows)) r;
CALL consume();

CREATE TABLE generated (a int, b int GENERATED ALWAYS AS (a * 2) STORED PRIMARY KEY);
INSERT INTO generated VALUES (1);
SELECT r->'key', r->'value'->'after' FROM peek() r;
SELECT after('{"stream.generated.columns": true}');
CALL consume();

CREATE TYPE pair AS ("x y" int);
CREATE TABLE "my-table é" ("1st" int PRIMARY KEY, "a.b_č" pair);
INSERT INTO "my-table é" VALUES (1, ROW(2));
SELECT r->>'topic', r->'key'->'schema'->'name', r->'value'->'after'
FROM unnest('{none,avro,avro_unicode}'::text[]) mode,
     peek(jsonb_build_object('defaults', 'lossless', 'key.schemas.enable', true, 'topic.prefix', '9p',
                             'topic.delimiter', '-', 'schema.name.adjustment.mode', mode,
                             'field.name.adjustment.mode', mode)) r;
CALL consume();
CREATE TABLE clash ("a b" int, "a-b" int);
INSERT INTO clash VALUES (1, 2);
SELECT after('{"field.name.adjustment.mode": "avro"}');
CALL consume();

-- Each event has the schema that was true when its row was written.
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE DOMAIN label AS text;
CREATE TABLE changing (mood mood DEFAULT 'ok', label label, n int);
INSERT INTO changing VALUES ('ok', 'x');
ALTER TYPE mood ADD VALUE 'meh' BEFORE 'ok';
INSERT INTO changing VALUES ('meh', 'x');
ALTER TYPE mood RENAME VALUE 'ok' TO 'fine';
INSERT INTO changing VALUES (NULL, 'x');
ALTER DOMAIN label SET NOT NULL;
INSERT INTO changing VALUES ('sad', 'x');
ALTER TABLE changing ALTER n SET DEFAULT 3;
INSERT INTO changing VALUES ('sad', 'x');
SELECT f->0->'parameters', f->0->'default', f->1->'optional', f->2->'default', r->'key'->'payload'
FROM peek('{"key.schemas.enable": true, "message.key.columns": ".*:.*"}') r,
     json_extract_path(r, 'key', 'schema', 'fields') f;
SELECT columns();
CALL consume();

CREATE TABLE nested (pairs pair[]);
INSERT INTO nested VALUES ('{(1)}');
ALTER TYPE pair ADD ATTRIBUTE mood mood;
INSERT INTO nested VALUES ('{"(1,sad)"}');
SELECT r->'key'
FROM peek('{"defaults": "lossless", "key.schemas.enable": true, "message.key.columns": ".*:.*"}') r;
CALL consume();

CREATE TYPE level0 AS (a int);
DO $$ BEGIN
    FOR i IN 1..14 LOOP
        EXECUTE format('CREATE TYPE level%s AS (a level%s, b level%2$s)', i, i - 1);
    END LOOP;
END $$;
CREATE TABLE exponential (tree level14);
INSERT INTO exponential VALUES (NULL);
SELECT after('{"defaults": "lossless"}');
SELECT fields('{"defaults": "lossless"}');

\i :source/sql/include/plugin_end.psql
