-- The row in place of the envelope.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/records.psql

CREATE PUBLICATION p FOR TABLES IN SCHEMA t;
CREATE TABLE "a""lsn"":" (id int PRIMARY KEY, note text);
INSERT INTO "a""lsn"":" VALUES (1, 'new');
UPDATE "a""lsn"":" SET note = NULL;
DELETE FROM "a""lsn"":";

SELECT mode, records(jsonb_build_object('flatten', true, 'topic', 'a', 'key.enforce.uniqueness', false,
                                        'add.headers', 'op,schema:from',
                                        'delete.tombstone.handling.mode', mode))
FROM unnest('{tombstone, drop, rewrite, rewrite-with-tombstone, delete-to-tombstone}'::text[]) mode;

SELECT records('{"flatten": true, "add.fields": "op,table,source.schema,db:database,xmin,id"}') LIMIT 1;
SELECT records('{"flatten": true, "add.headers": "op", "add.headers.prefix": "cdc."}') LIMIT 1;
SELECT json_object_keys(r->'value')
FROM (SELECT peek('{"flatten": true, "add.fields": "op,ts_ms:event_write_time", "add.fields.prefix": ""}')
      LIMIT 1) AS p (r);

-- Every member is what the envelope has, even with a table whose name looks like one.
WITH envelope AS (
    SELECT (r->'value')::jsonb AS event FROM peek('{"provide.transaction.metadata": true}') r
    WHERE r->'value'->>'op' = 'u'),
members AS (
    SELECT parent, key, value FROM envelope, unnest('{source, transaction}'::text[]) parent,
                                   jsonb_each(event->parent))
SELECT count(*), bool_and(flat->(parent || '_' || key) = value)
FROM members,
     (SELECT (r->'value')::jsonb AS flat
      FROM peek(jsonb_build_object(
          'flatten', true, 'provide.transaction.metadata', true, 'add.fields.prefix', '', 'add.fields',
          (SELECT 'op,' || string_agg(parent || '.' || key, ',') FROM members))) r
      WHERE r->'value'->>'op' = 'u') flattened;

SELECT r->'value'
FROM peek('{"flatten": true, "add.fields": "op,snapshot", "value.schemas.enable": true, "topic": "a",
            "delete.tombstone.handling.mode": "rewrite"}') r OFFSET 2;
SELECT records('{"flatten": true, "add.fields": "op:note", "add.fields.prefix": ""}');
SELECT records('{"flatten": true, "add.fields": "after.id"}');
CALL forget();

-- A table may have no column left, and a truncate has no row to show.
CREATE TABLE nothing ();
INSERT INTO nothing DEFAULT VALUES;
TRUNCATE nothing;
SELECT records('{"flatten": true}');
SELECT records('{"flatten": true, "add.fields": "op", "skipped.operations": "t"}');

-- A header has the character itself where JSON has a pair of escapes.
CALL forget();
CREATE TABLE "a😀é𐀀" (id int PRIMARY KEY);
INSERT INTO "a😀é𐀀" VALUES (1);
SELECT r->'headers'->>'__table'
FROM peek('{"defaults": "debezium", "flatten": true, "add.headers": "table"}') r;

\i :source/sql/include/plugin_end.psql
