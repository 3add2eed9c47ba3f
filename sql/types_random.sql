-- Random values, read back from their JSON with SQL casts, equal what was stored.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;

-- Only some minor releases have this setting.
SELECT count(set_config(name, setting || ', outbox_cdc', false)) >= 0 AS allowed
FROM pg_settings WHERE name = 'output_plugin_libraries';

CREATE SCHEMA types_random;
SET search_path = types_random;
CREATE PUBLICATION types_random FOR TABLES IN SCHEMA types_random;
SELECT slot_name FROM pg_create_logical_replication_slot('types_random', 'outbox_cdc');

CREATE VIEW captured AS
SELECT data::json->'value'->'after' AS after
FROM pg_logical_slot_get_changes('types_random', NULL, NULL, 'publication.name', 'types_random');

SET IntervalStyle = iso_8601;
SET lc_monetary = 'C';
SELECT setseed(0.25);
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/random.psql

-- Of either sign, and as likely to be short as long.
CREATE FUNCTION any_size(bits int) RETURNS bigint LANGUAGE sql
RETURN (pick(-2 ^ 31, 2 ^ 31 - 1) << 32 | pick(0, 2 ^ 32 - 1)) >> pick(64 - bits, 63)::int;

CREATE FUNCTION digits(count bigint) RETURNS text LANGUAGE sql
RETURN (SELECT coalesce(string_agg(greatest(pick(-9, 9), 0)::text, ''), '')
        FROM generate_series(1, count));

-- PostgreSQL reads no signed years.
CREATE FUNCTION with_era(iso text) RETURNS text LANGUAGE sql
RETURN (SELECT CASE WHEN year > 0 THEN to_char(year, 'FM9990000') || rest
                    ELSE to_char(1 - year, 'FM0000') || rest || ' BC' END
        FROM regexp_match(iso, '^(\d{4}|-\d{4}|\+\d{5,})(-\d\d-\d\d.*)$') m,
             LATERAL (SELECT m[1]::int, m[2]) parts (year, rest));

CREATE TABLE stored AS
SELECT id,
       any_size(16)::int2 AS int2, any_size(32)::int4 AS int4, any_size(64) AS int8,
       ((random() - 0.5) * 10 ^ pick(-30, 38))::float4 AS float4,
       (random() - 0.5) * 10 ^ pick(-300, 308) AS float8,
       format('%s0%s.%se%s', left('-', pick(0, 1)::int), digits(pick(0, 20)), digits(pick(0, 20)),
              any_size(10))::numeric AS numeric,
       (any_size(63) * 0.01)::money AS money,
       characters(abs(any_size(11))) AS text,
       convert_to(characters(pick(0, 70)), 'UTF8') AS bytea,
       md5(random()::text)::uuid AS uuid,
       date '2000-01-01' + greatest(any_size(31), -2451545)::int AS date,
       time '00:00' + pick(0, 86400e6) * interval '1 microsecond' AS time,
       (time '00:00' + pick(0, 86400e3) * interval '1 millisecond'
        || to_char(pick(-15, 15), 'S00') || ':' || pick(0, 59) || ':' || pick(0, 1))::timetz AS timetz,
       timestamp '2000-01-01' + greatest(any_size(63), -2e17) * interval '1 microsecond' AS timestamp,
       timestamptz '2000-01-01 +00' + greatest(any_size(63), -2e17) * interval '1 microsecond'
           AS timestamptz,
       format('%s months %s days %s microseconds', any_size(32), any_size(32), any_size(63))::interval
           AS interval,
       ARRAY[[nullif(pick(0, 3), 0), any_size(64)], [any_size(64), nullif(pick(0, 3), 0)]] AS matrix,
       ARRAY[characters(pick(0, 9)), nullif(characters(pick(0, 2)), '')] AS texts
FROM generate_series(1, 3000) id;

CREATE TEMP TABLE read_back AS
SELECT (a->>'id')::int AS id, (a->>'int2')::int2 AS int2, (a->>'int4')::int4 AS int4,
       (a->>'int8')::int8 AS int8, (a->>'float4')::float4 AS float4,
       (a->>'float8')::float8 AS float8, (a->>'numeric')::numeric AS numeric,
       (a->>'money')::money AS money, a->>'text' AS text, decode(a->>'bytea', 'base64') AS bytea,
       (a->>'uuid')::uuid AS uuid, with_era(a->>'date')::date AS date, (a->>'time')::time AS time,
       (a->>'timetz')::timetz AS timetz, with_era(a->>'timestamp')::timestamp AS timestamp,
       with_era(a->>'timestamptz')::timestamptz AS timestamptz,
       (a->>'interval')::interval AS interval,
       translate(a->>'matrix', '[]', '{}')::int8[] AS matrix,
       ARRAY(SELECT json_array_elements_text(a->'texts')) AS texts,
       a->>'numeric' AS numeric_string, a->>'interval' AS interval_string
FROM captured AS c (a);

-- Compared as text, since equality ignores a numeric's scale and an interval's units.
SELECT count(*) AS compared, count(*) FILTER (WHERE original.value IS DISTINCT FROM copy.value),
       min(key) FILTER (WHERE original.value IS DISTINCT FROM copy.value) AS wrong_column
FROM (SELECT id, key, value FROM stored s, json_each_text(to_json(s))) original
LEFT JOIN (SELECT id, key, value FROM read_back r, json_each_text(to_json(r))) copy USING (id, key);

-- These two are spelt exactly as the server spells them.
SELECT count(*) FILTER (WHERE numeric_string = s.numeric::text),
       count(*) FILTER (WHERE interval_string = s.interval::text)
FROM stored s JOIN read_back USING (id);

SELECT pg_drop_replication_slot('types_random');
DROP PUBLICATION types_random;
DROP SCHEMA types_random CASCADE;
