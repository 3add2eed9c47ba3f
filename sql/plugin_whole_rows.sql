-- An update goes out with the TOASTed values that it has left alone.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;

-- Only some minor releases have this setting.
SELECT count(set_config(name, setting || ', outbox_cdc', false)) >= 0 AS allowed
FROM pg_settings WHERE name = 'output_plugin_libraries';

CREATE SCHEMA whole_rows;
SET search_path = whole_rows;
CREATE PUBLICATION whole_rows FOR TABLES IN SCHEMA whole_rows;
SELECT slot_name FROM pg_create_logical_replication_slot('whole_rows', 'outbox_cdc');

-- Each event, with the start and the length of its large values.
CREATE FUNCTION events(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', data::json->>'topic', value->>'op',
                     (SELECT string_agg(format('%s=%s/%s', key, left(v, 12), length(v)), ' ')
                      FROM json_each_text(value->'after') e (key, v) WHERE key NOT IN ('id', 'n')))
    FROM pg_logical_slot_peek_changes('whole_rows', NULL, NULL,
                                      VARIADIC '{publication.name,whole_rows}' || options),
         LATERAL (SELECT coalesce(data::json->'value'->'payload', data::json->'value')) AS r (value)
    WHERE json_typeof(value->'after') = 'object'
$$;
CREATE PROCEDURE forget() LANGUAGE sql AS $$
    SELECT pg_replication_slot_advance('whole_rows', pg_current_wal_lsn())
$$;

-- "plain" is not compressed, and "packed" is, but still lies outside its row.
CREATE TABLE t (id int PRIMARY KEY, n int, plain text, packed text)
    WITH (autovacuum_enabled = off, toast.autovacuum_enabled = off);
ALTER TABLE t ALTER plain SET STORAGE EXTERNAL;
CREATE PROCEDURE begin_again() LANGUAGE sql AS $$
    TRUNCATE t;
    INSERT INTO t VALUES (1, 0, repeat('a', 10000), repeat('b', 400000));
$$;
CALL begin_again();
CALL forget();

UPDATE t SET n = 1;
UPDATE t SET id = 2;
SELECT events();
SELECT events('topic.shared', 'all');
SELECT events('unavailable.value.fetch', 'false');
SELECT events('defaults', 'debezium');
SELECT events('column.truncate.to.3.chars', 'plain', 'column.mask.with.5.chars', 'packed');
SELECT events('column.exclude.list', 'plain');

-- Where both do not fit, the larger gives way. One that is cut to fit need not.
SELECT events('kafka.message.max.bytes', '405000');
SELECT events('kafka.message.max.bytes', '410500');
SELECT events('kafka.message.max.bytes', '20000', 'column.truncate.to.3.chars', 'packed');

-- Each update has the value of its own row version, even if that is dead by now.
CALL forget();
UPDATE t SET n = 2;
UPDATE t SET plain = repeat('c', 10000);
UPDATE t SET n = 3;
DELETE FROM t;
SELECT events();
SELECT events();

-- Once vacuum has removed it, the later changes are all that matters, unless some are left out.
VACUUM t;
SELECT events();
SELECT count(*) FROM events('origin', 'none');

-- The value may be from the same transaction, or from one of its subtransactions.
CALL forget();
BEGIN;
SAVEPOINT s;
INSERT INTO t VALUES (1, 0, repeat('d', 10000));
RELEASE s;
UPDATE t SET n = 1;
COMMIT;
SELECT events();

-- It is found in other files.
CALL begin_again();
CALL forget();
UPDATE t SET n = 1;
REINDEX TABLE t;
SELECT events();
REINDEX TABLE CONCURRENTLY t;
SELECT events();
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE whole_rows LOCATION '';
ALTER TABLE t SET TABLESPACE whole_rows;
SELECT events();
ALTER TABLE t SET TABLESPACE pg_default;
DROP TABLESPACE whole_rows;

-- After a rewrite it cannot be told from another. That is reported once.
UPDATE t SET n = 2;
VACUUM FULL t;
UPDATE t SET n = 3;
SELECT events();
CALL forget();
UPDATE t SET n = 4;
CALL begin_again();
SELECT events();
CALL forget();
UPDATE t SET n = 5;
DROP TABLE t;
SELECT events();

-- A value that swells, or that cannot be encoded, keeps its placeholder, and the others do not.
CREATE TABLE odd (id int PRIMARY KEY, n int, good text, escapes text, numbers numeric[],
                  holes tsvector[] NOT NULL);
ALTER TABLE odd ALTER good SET STORAGE EXTERNAL, ALTER escapes SET STORAGE EXTERNAL,
    ALTER numbers SET STORAGE EXTERNAL, ALTER holes SET STORAGE EXTERNAL;
INSERT INTO odd VALUES (1, 0, repeat('g', 300000), repeat(E'\x01', 200000),
                        array_fill(1e131071, '{1000}'), array_fill('a'::tsvector, '{1000}') || NULL::tsvector);
CALL forget();
UPDATE odd SET n = 1;
SELECT events();
SELECT events('defaults', 'debezium', 'unavailable.value.fetch', 'true',
              'column.exclude.list', 'numbers,escapes');

-- A key outside the replica identity gets its value too.
CREATE TABLE named (id int PRIMARY KEY, n int, name text);
ALTER TABLE named ALTER name SET STORAGE EXTERNAL;
INSERT INTO named VALUES (1, 0, repeat('k', 3000));
CALL forget();
UPDATE named SET n = 1;
SELECT length(data::json->'key'->>'name')
FROM pg_logical_slot_peek_changes('whole_rows', NULL, NULL, 'publication.name', 'whole_rows',
                                  'message.key.columns', 'whole_rows.named:name');

SELECT pg_drop_replication_slot('whole_rows');
DROP PUBLICATION whole_rows;
DROP SCHEMA whole_rows CASCADE;
