-- Arrays, domains, enums and composites, and what ALTER TYPE does while the slot is behind.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;

-- Only some minor releases have this setting.
SELECT count(set_config(name, setting || ', outbox_cdc', false)) >= 0 AS allowed
FROM pg_settings WHERE name = 'output_plugin_libraries';

CREATE SCHEMA types_nested;
SET search_path = types_nested;
CREATE PUBLICATION types_nested FOR TABLES IN SCHEMA types_nested;
SELECT slot_name FROM pg_create_logical_replication_slot('types_nested', 'outbox_cdc');

CREATE VIEW captured AS
SELECT data::json->'value'->'after' AS after
FROM pg_logical_slot_get_changes('types_nested', NULL, NULL, 'publication.name', 'types_nested');

-- Arrays keep their shape, their nulls and their bounds.
CREATE TABLE arrays (value int[]);
INSERT INTO arrays VALUES (NULL), ('{}'), ('{NULL}'), ('{1,NULL,3}'), ('{{1,2,3},{4,NULL,6}}'),
    ('{{{{{{1},{2}}}}}}'), ('{1,2,3,4,5,6,7,NULL,NULL,10}'), ('[0:1]={7,8}'),
    ('[1:1][-2147483648:-2147483647]={{7,8}}');
TABLE captured;

-- Domains are their base type, at any depth.
CREATE DOMAIN amount AS numeric(10,2);
CREATE DOMAIN price AS amount CHECK (VALUE > 0);
CREATE DOMAIN quantity AS int NOT NULL;
CREATE DOMAIN quantities AS quantity[];
CREATE TABLE domains (price price, prices price[], quantities quantities, ragged quantities[]);
INSERT INTO domains VALUES (1, '{2,NULL}', '{3}', '{"{1,2}","{}",NULL,"[0:0]={3}"}');
TABLE captured;

-- Composites are objects. One of nulls is not a null.
CREATE TYPE mood AS ENUM ('sad', 'so "so"', 'ok é', '');
CREATE TYPE nothing AS ();
CREATE TYPE inner_type AS (mood mood, "a ""key"" é" bytea);
CREATE DOMAIN inner_domain AS inner_type;
CREATE TYPE outer_type AS (at date, one inner_domain, many inner_type[], nothing nothing,
                           table_row domains);
CREATE TABLE composites (value outer_type);
INSERT INTO composites VALUES (NULL), ('(,,,,)'),
    (ROW('2024-01-02', ROW('so "so"', 'x'), ARRAY[ROW('ok é', NULL), NULL, ROW('', '')]::inner_type[],
         ROW(), (SELECT d FROM domains d)));
TABLE captured;

-- A user's cast to json or text is never run.
CREATE FUNCTION mood_json(mood) RETURNS json LANGUAGE sql RETURN '"wrong"'::json;
CREATE FUNCTION mood_text(mood) RETURNS text LANGUAGE sql RETURN 'wrong';
CREATE CAST (mood AS json) WITH FUNCTION mood_json;
CREATE CAST (mood AS text) WITH FUNCTION mood_text;
CREATE TYPE mood_range AS RANGE (subtype = mood);
CREATE TABLE moods (value mood, list mood[], range mood_range);
INSERT INTO moods VALUES ('sad', '{sad}', '[sad,)');
TABLE captured;

-- A base type as an extension would define it.
CREATE TYPE custom;
CREATE FUNCTION custom_in(cstring) RETURNS custom LANGUAGE internal IMMUTABLE STRICT AS 'int4in';
CREATE FUNCTION custom_out(custom) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'int4out';
CREATE TYPE custom (input = custom_in, output = custom_out, like = int4);
CREATE TABLE customs (value custom, list custom[]);
INSERT INTO customs VALUES ('1', '{2,3}');
TABLE captured;

-- From here on, each TABLE decodes all the changes above it in one pass, with the same encoders.
-- A row has the labels of its own time.
INSERT INTO moods VALUES ('sad', '{sad}', '[sad,)');
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
INSERT INTO moods VALUES ('blue', '{blue}', '[blue,)');
ALTER TYPE mood ADD VALUE 'first' BEFORE 'blue';
INSERT INTO moods VALUES ('first', '{first,blue}', '[first,blue)');
BEGIN;
INSERT INTO moods VALUES ('blue');
ALTER TYPE mood RENAME VALUE 'blue' TO 'down';
INSERT INTO moods VALUES ('down');
SAVEPOINT undone;
ALTER TYPE mood RENAME VALUE 'down' TO 'never';
ROLLBACK TO undone;
INSERT INTO moods VALUES ('down');
COMMIT;
TABLE captured;

-- And the attributes of its own time, also in values that were stored before the change.
CREATE TYPE pair AS (a int, b text);
CREATE TYPE holder AS (pairs pair[]);
CREATE TABLE pairs (id int PRIMARY KEY, value pair, holder holder);
INSERT INTO pairs VALUES (1, '(1,x)', ROW(ARRAY['(2,y)'::pair]));
ALTER TYPE pair ADD ATTRIBUTE c mood;
UPDATE pairs SET id = id;
UPDATE pairs SET value.c = 'down';
ALTER TYPE pair RENAME ATTRIBUTE b TO renamed;
UPDATE pairs SET id = id;
BEGIN;
ALTER TYPE pair DROP ATTRIBUTE a;
UPDATE pairs SET id = id;
ALTER TYPE pair ADD ATTRIBUTE a date;
ALTER TYPE mood RENAME VALUE 'down' TO 'low';
UPDATE pairs SET value.a = '2024-01-02';
COMMIT;
DROP TYPE mood CASCADE;
UPDATE pairs SET id = id;
DROP TABLE pairs;
DROP TYPE holder, pair;
TABLE captured;

-- A table's row type changes with its table.
CREATE TABLE shape (a int);
CREATE TABLE shapes (value shape);
INSERT INTO shapes VALUES ('(1)');
ALTER TABLE shape ADD COLUMN b text;
INSERT INTO shapes VALUES ('(1,x)');
TABLE captured;

-- Many labels, whose OIDs are not in their sort order.
CREATE TYPE many AS ENUM ('0');
SELECT format('ALTER TYPE many ADD VALUE %L BEFORE %L', i, i - 1) FROM generate_series(1, 10) i
\gexec
CREATE TABLE manys (value many[]);
INSERT INTO manys VALUES (enum_range(NULL::many));
TABLE captured;

SELECT pg_drop_replication_slot('types_nested');
DROP PUBLICATION types_nested;
DROP SCHEMA types_nested CASCADE;
