-- Records that announce new columns, and warnings of rows that change with no events.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/records.psql

CREATE FUNCTION names(columns json) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(concat_ws(' ', c->>'name', c->>'type'), ', ') FROM json_array_elements(columns) c
$$;
CREATE FUNCTION events(options jsonb DEFAULT '{}') RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', r->>'topic', r->'key', r->'value'->>'op', r->'value'->'after',
                     '(' || names(r->'value'->'old_columns') || ') to (' || names(r->'value'->'new_columns') || ')')
    FROM peek('{"include.schema.changes": true}' || options) r
$$;

CREATE TABLE a (id int PRIMARY KEY);
CREATE TABLE bystander (id int);
CREATE TABLE root (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE leaf PARTITION OF root FOR VALUES IN (1);
CREATE PUBLICATION p FOR TABLE a, root;
CALL forget();

ALTER TABLE a ADD note varchar(5);
SELECT (r->'value')::jsonb - 'ts_ms' - 'source', r->'value'->'source'->>'table'
FROM peek('{"include.schema.changes": true}') r;
SELECT count(*) FROM records();

-- Each precedes the first row of its shape, also inside one transaction.
INSERT INTO a VALUES (1, 'one');
BEGIN;
INSERT INTO a VALUES (2, 'two');
ALTER TABLE a RENAME note TO remark;
INSERT INTO a VALUES (3, 'three');
ALTER TABLE a ALTER remark TYPE text;
ALTER TABLE root ADD n int;
COMMIT;
SELECT events();
SELECT array_agg(id) = array_agg(DISTINCT id) AS ids_are_unique_and_in_order
FROM (SELECT r->'headers'->>'cdc_event_id' AS id
      FROM peek('{"include.schema.changes": true, "provide.transaction.metadata": true}') r) ids;
SELECT events('{"column.exclude.list": "(note),remark", "publish.via.partition.root": false,
                "topic.schema.changes": "ddl"}');
CALL forget();

-- None of these changes a captured table's columns or rows.
ALTER TABLE bystander ADD n int DEFAULT 1;
CREATE INDEX ON a (remark);
GRANT SELECT ON a TO PUBLIC;
ALTER TABLE a ALTER remark SET DEFAULT 'x';
VACUUM (FULL, ANALYZE) a;
CREATE TABLE newborn PARTITION OF root FOR VALUES IN (2);
BEGIN;
ALTER TABLE a ADD fleeting int;
ROLLBACK;
SELECT events();
CALL forget();

-- These change rows.
ALTER TABLE a ALTER remark TYPE text USING upper(remark);
ALTER TABLE a ADD n int DEFAULT 1;
CREATE TABLE loaded (LIKE root);
INSERT INTO loaded VALUES (3);
ALTER TABLE root ATTACH PARTITION loaded FOR VALUES IN (3);
BEGIN;
CREATE TABLE at_once (LIKE root);
INSERT INTO at_once VALUES (4);
ALTER TABLE root ATTACH PARTITION at_once FOR VALUES IN (4);
COMMIT;
ALTER TABLE leaf SET UNLOGGED;
ALTER TABLE leaf SET LOGGED;
SELECT records();
CALL forget();

-- A partition that goes is announced under its table, unless its parent goes with it.
CREATE TABLE middle PARTITION OF root FOR VALUES IN (5) PARTITION BY LIST (id);
CREATE TABLE bottom PARTITION OF middle DEFAULT;
ALTER TABLE root DETACH PARTITION loaded;
ALTER TABLE root DETACH PARTITION at_once CONCURRENTLY;
DROP TABLE middle;
SELECT r->'key', r->'value'->'removed_partition', names(r->'value'->'new_columns')
FROM peek('{"include.schema.changes": true}') r;
SELECT count(*) FROM peek('{"include.schema.changes": true, "publish.via.partition.root": false}');

\i :source/sql/include/plugin_end.psql
