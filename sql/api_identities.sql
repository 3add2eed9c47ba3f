-- Tables whose replica identity does not suit the pipeline, or its publication.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql
CREATE FUNCTION problems(pipeline text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT detail || E'\n    ' || hint FROM cdc_problems()
    WHERE name = pipeline AND reason IN ('replica_identity_missing', 'publication_refuses_writes')
$$;

CREATE SCHEMA "A b";
SET search_path = "A b", t, public;
CREATE TABLE fine (id int PRIMARY KEY);
CREATE TABLE bare (id int);
CREATE TABLE "Odd ""name""; --" ("a b" int NOT NULL, CONSTRAINT "select" UNIQUE ("a b"));
CREATE TABLE nullable (id int UNIQUE);
CREATE TABLE nulls_alike (id int UNIQUE NULLS NOT DISTINCT);
CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
CREATE TABLE partial (id int NOT NULL);
CREATE UNIQUE INDEX ON partial (id) WHERE id > 0;
CREATE TABLE computed (word text NOT NULL);
CREATE UNIQUE INDEX ON computed (lower(word));
CREATE TABLE covering (id int NOT NULL, extra int, UNIQUE (id) INCLUDE (extra));
CREATE TABLE second_serves (a int UNIQUE, b int NOT NULL UNIQUE);
CREATE TABLE older_nulls_alike (a int UNIQUE NULLS NOT DISTINCT, b int NOT NULL UNIQUE);
CREATE TABLE older_deferred (a int NOT NULL UNIQUE DEFERRABLE, b int NOT NULL UNIQUE);
CREATE TABLE turned_off (id int PRIMARY KEY);
ALTER TABLE turned_off REPLICA IDENTITY NOTHING;
CREATE TABLE invalid (id int NOT NULL);
INSERT INTO invalid VALUES (1), (1);
\set VERBOSITY sqlstate
CREATE UNIQUE INDEX CONCURRENTLY ON invalid (id);
\set VERBOSITY default
CREATE TABLE root (id int NOT NULL UNIQUE) PARTITION BY LIST (id);
CREATE TABLE t.leaf PARTITION OF root DEFAULT;
CREATE TABLE other_key (id int PRIMARY KEY, code int NOT NULL UNIQUE);
CREATE UNLOGGED TABLE unlogged (id int);
CREATE TABLE t.uncaptured (id int);
SET search_path = t, public;

-- There is one warning and one problem, and the statements run as they are printed.
CALL create_paused('all', '{}', '{"schema.include.list": "A b", "message.key.columns": ".*other_key:code"}');
SELECT problems('all');
SELECT cdc_identity_sql('all') \gexec
SELECT count(*) FROM problems('all');
SELECT count(*) FROM cdc_identity_sql('all');

-- A later table is found too, unless only its inserts are captured.
CREATE TABLE "A b".later (id int);
SELECT problems('all');
SELECT cdc_alter('all', '{"skipped.operations": "u,d"}');
SELECT count(*) FROM cdc_identity_sql('all');
SELECT refusal($$SELECT cdc_identity_sql('none')$$);

-- Each case gives a publication and a table, of which PostgreSQL and the status must say the same.
CREATE TABLE a (id int PRIMARY KEY, region text, "x.y, z" text, xzy text);
CREATE TABLE root (id int PRIMARY KEY, region text) PARTITION BY LIST (id);
CREATE TABLE part (region text, id int NOT NULL);
ALTER TABLE root ATTACH PARTITION part DEFAULT;
CREATE PUBLICATION p FOR TABLE a WHERE (region = 'eu') WITH (publish_via_partition_root);
CALL create_paused('mine', '{}', '{"publication.name": "p"}');
SET client_min_messages = error;
CREATE FUNCTION try(setup text, tbl regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    write text := format('DELETE FROM %s', tbl);
    outcome text;
    remedy text;
BEGIN
    EXECUTE setup;
    SELECT substring(hint FROM 'Run (.*)') INTO remedy FROM cdc_problems()
    WHERE name = 'mine' AND reason = 'publication_refuses_writes';
    outcome := format('%s: refused %s, found %s', setup, refusal(write) <> 'accepted', FOUND);
    IF remedy IS NOT NULL THEN
        EXECUTE replace(replace(remedy, 'BEGIN;', ''), 'COMMIT;', '');
        outcome := format(E'%s\n    %s\n    then %s, with %s problems', outcome, remedy, refusal(write),
                          (SELECT count(*) FROM problems('mine')));
    END IF;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN outcome;
END $$;
SELECT try(setup, tbl::regclass) FROM (VALUES
    ('SELECT', 'a'),
    ('ALTER PUBLICATION p SET (publish = ''insert'')', 'a'),
    ('ALTER PUBLICATION p ADD TABLES IN SCHEMA t', 'a'),
    ('ALTER PUBLICATION p SET TABLE a (id, region) WHERE (id > 1)', 'a'),
    ('ALTER PUBLICATION p SET TABLE a (id, region) WHERE (region = ''e"u'')', 'a'),
    ('ALTER PUBLICATION p SET TABLE a (region, "x.y, z")', 'a'),
    ('ALTER PUBLICATION p SET TABLE a (id); ALTER TABLE a REPLICA IDENTITY FULL', 'a'),
    ('ALTER PUBLICATION p SET TABLE root (id) WHERE (id > 1)', 'root'),
    ('ALTER PUBLICATION p SET TABLE root WHERE (region = ''eu'')', 'root'),
    ('ALTER PUBLICATION p SET TABLE root, part WHERE (region = ''eu'')', 'root'),
    ('ALTER PUBLICATION p SET TABLE root, part WHERE (region = ''eu''); '
     'ALTER PUBLICATION p SET (publish_via_partition_root = false)', 'root')) v (setup, tbl);

-- The options hide what the column list did, apart from the key.
ALTER PUBLICATION p SET TABLE a (region, "x.y, z") WHERE (region = 'eu');
SELECT substring(hint FROM 'Run (.*)') FROM cdc_problems() WHERE reason = 'publication_refuses_writes' \gexec
INSERT INTO a VALUES (1, 'eu', 'shown', 'hidden'), (2, 'us', 'hidden', 'hidden');
SELECT key, value::json->'after' FROM cdc_preview('mine', 'a');

DROP SCHEMA "A b" CASCADE;
\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
