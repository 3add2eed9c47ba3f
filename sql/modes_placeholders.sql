-- Column defaults, fillers in old rows, and placeholders for unchanged TOASTed values.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/values.psql

CREATE TYPE mood AS ENUM ('sad', 'it''s ok');
CREATE DOMAIN seven AS int DEFAULT 7;
CREATE FUNCTION never() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE 'called'; END $$;
CREATE TABLE defaults (
    bool bool DEFAULT true, negative int DEFAULT -1, widened bigint DEFAULT '12'::int,
    float float8 DEFAULT 2, numeric numeric(5,2) DEFAULT 1.5, text text DEFAULT E'it''s \\ é',
    padded char(5) DEFAULT 'ab', jsonb jsonb DEFAULT '{"a":1}', bits bit(4) DEFAULT B'0101',
    mood mood DEFAULT 'it''s ok', date date DEFAULT '2020-01-02',
    stamp timestamp DEFAULT '2020-01-02'::date, zoned timestamptz(2) DEFAULT '2020-01-02 03:04:05.789+02',
    interval interval DEFAULT '1 hour',
    -- A call stands for zero, and another expression for its first literal.
    user_call int DEFAULT never(), uuid uuid DEFAULT gen_random_uuid(), now timestamptz DEFAULT now(),
    today date DEFAULT CURRENT_DATE, built jsonb DEFAULT jsonb_build_array(),
    joined text DEFAULT 'ord_' || random(),
    -- These have none.
    sum int DEFAULT 1 + 2, too_big smallint DEFAULT 100000, rounded numeric(5,1) DEFAULT 1.25,
    nan numeric(5,1) DEFAULT 'NaN', free numeric DEFAULT 1, bytea bytea DEFAULT 'x',
    list int[] DEFAULT '{1}', domain seven DEFAULT 8, null_cast varchar(3) DEFAULT NULL,
    tomorrow date DEFAULT CURRENT_DATE + 1);
INSERT INTO defaults SELECT (NULL::defaults).*;
SET DateStyle = 'German';
SET standard_conforming_strings = off;
SET escape_string_warning = off;
SELECT f->>'field', f->'default' FROM fields() f;
RESET DateStyle;
RESET standard_conforming_strings;

-- The two options are independent.
SELECT options, (SELECT count(f->'default') FROM fields(options) f) AS in_schema,
       (SELECT count(*) FROM columns(options) c WHERE c NOT LIKE '%: null') AS replaced
FROM unnest(ARRAY['{}', '{"replace.null.with.default": false}', '{"schema.column.defaults": false}',
                  '{"defaults": "lossless"}']::jsonb[]) options;
CALL consume();

CREATE TABLE far (stamp timestamp NOT NULL DEFAULT '9999-12-31');
INSERT INTO far VALUES ('2020-01-01');
SELECT fields('{"time.precision.mode": "nanoseconds"}');
CALL consume();

CREATE DOMAIN sure AS text NOT NULL;
CREATE TABLE filled (
    id int PRIMARY KEY, nullable int, defaulted int NOT NULL DEFAULT 5, bool bool NOT NULL,
    float real NOT NULL, fixed numeric(5,2) NOT NULL, free numeric NOT NULL, uuid uuid NOT NULL,
    mood mood NOT NULL, bytea bytea NOT NULL, list int[] NOT NULL, date date NOT NULL,
    zoned timestamptz NOT NULL, timetz timetz NOT NULL, interval interval NOT NULL,
    point point NOT NULL, lseg lseg NOT NULL, sure sure);
INSERT INTO filled VALUES (1, 1, 1, true, 1, 1, 1, gen_random_uuid(), 'sad', 'x', '{1}', now(), now(),
                           now(), '1 day', '(1,1)', '[(1,1),(2,2)]', 'x');
DELETE FROM filled;
SELECT columns(part => 'before');
SELECT r->'value'->'before' FROM peek('{"defaults": "lossless", "before.fillers": true}') r OFFSET 1 LIMIT 1;
SELECT r->'value'->'before' FROM peek('{"before.fillers": false}') r OFFSET 1 LIMIT 1;

-- Without fillers, a schema cannot promise what an old row may lack.
SELECT count(*) FILTER (WHERE f->>'optional' = 'false') FROM fields() f;
SELECT count(*) FILTER (WHERE f->>'optional' = 'false') FROM fields('{"before.fillers": false}') f;
SELECT r->'key' FROM peek('{"defaults": "lossless", "key.schemas.enable": true}') r LIMIT 1;
CALL consume();

CREATE TYPE wrapper AS (body text, size int);
CREATE TABLE big (id int PRIMARY KEY, text text, bytea bytea, ints int[], floats float8[], uuids uuid[],
                  free numeric, path path, wrapper wrapper);
DO $$ DECLARE name name; BEGIN
    FOR name IN SELECT attname FROM pg_attribute WHERE attrelid = 'big'::regclass AND attlen = -1 LOOP
        EXECUTE format('ALTER TABLE big ALTER %I SET STORAGE EXTERNAL', name);
    END LOOP;
END $$;
INSERT INTO big SELECT 1, t, t::bytea, array_fill(1, '{900}'), array_fill(1, '{900}'),
                       array_fill(gen_random_uuid(), '{900}'), t::numeric,
                       ('[' || repeat('(0,0),', 900) || '(1,1)]')::path, (t, 1)::wrapper
FROM repeat('7', 9000) t;
CALL consume();
UPDATE big SET id = id;
SELECT columns();
SELECT columns('{"unavailable.value.placeholder": "hex:4fc3a9", "binary.handling.mode": "hex",
                 "decimal.handling.mode": "double"}');
SELECT after('{"unavailable.value.placeholder": "?", "defaults": "lossless",
               "unavailable.value.fetch": false}');
SELECT r->'key'->'payload'
FROM peek('{"unavailable.value.placeholder": "?", "defaults": "lossless", "key.schemas.enable": true,
            "unavailable.value.fetch": false, "message.key.columns": ".*:.*"}') r;

\i :source/sql/include/plugin_end.psql
