-- Tables that inherit go with their parent, and keys tell the rows of one topic apart.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql

-- A child that the publication lists, one that it does not, and one with other columns.
CREATE TABLE parent (id int PRIMARY KEY, note text);
CREATE TABLE early (PRIMARY KEY (id)) INHERITS (parent);
CREATE PUBLICATION p FOR TABLE parent;
CREATE TABLE late () INHERITS (parent);
CREATE TABLE odd (extra int, note text, id int NOT NULL, PRIMARY KEY (extra, id));
INSERT INTO odd VALUES (0, 'unseen', 0);
ALTER TABLE odd INHERIT parent;
CREATE TABLE grandchild () INHERITS (early);
INSERT INTO parent VALUES (1, 'a');
INSERT INTO early VALUES (1, 'b');
INSERT INTO late VALUES (1, 'c');
INSERT INTO odd VALUES (7, 'd', 1);
INSERT INTO grandchild VALUES (1, 'e');
DELETE FROM ONLY early;
CREATE FUNCTION peek(VARIADIC options text[]) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', r->>'topic', r->'key', r->'value'->>'op', r->'value'->>'after')
    FROM pg_logical_slot_peek_changes('s', NULL, NULL, VARIADIC '{publication.name, p}' || options),
         CAST(data AS json) r
$$;
SELECT peek('publish.via.partition.root', 'false');
SELECT split_part(peek('defaults', 'debezium', 'publish.via.partition.root', 'true'), ' ', 1);
SELECT peek('table.exclude.list', 't.early', 'column.mask.with.3.chars', 't.parent.note');
SELECT changes();

-- A child without a replica identity: one report, and no delete without a key.
UPDATE late SET id = 2;
DELETE FROM late;
SELECT changes();

-- One that has left, and those that the WAL lacks.
ALTER TABLE odd NO INHERIT parent;
INSERT INTO odd VALUES (8, 'gone', 2);
CREATE UNLOGGED TABLE fleeting () INHERITS (parent);
CREATE TEMP TABLE passing () INHERITS (parent);
INSERT INTO fleeting VALUES (1);
INSERT INTO passing VALUES (1);
SELECT changes();

-- The first parent that is captured gets the rows, but never one that could not be captured.
CREATE TABLE other (id int PRIMARY KEY);
CREATE TABLE mixin (flag boolean);
CREATE TABLE hybrid () INHERITS (mixin, other, parent);
ALTER PUBLICATION p ADD TABLE ONLY other;
INSERT INTO hybrid VALUES (true, 1, 'f');
CREATE SCHEMA u;
CREATE UNLOGGED TABLE u.base (id int);
CREATE TABLE u.derived (PRIMARY KEY (id)) INHERITS (u.base);
ALTER PUBLICATION p ADD TABLES IN SCHEMA u;
INSERT INTO u.derived VALUES (1);
SELECT changes();
DROP SCHEMA u CASCADE;

-- A parent's row filter and column list hold for a later child.
CREATE TABLE orders (id int PRIMARY KEY, secret text);
ALTER PUBLICATION p SET TABLE orders (id) WHERE (id > 1);
CREATE TABLE new_orders (more int, PRIMARY KEY (id)) INHERITS (orders);
INSERT INTO new_orders VALUES (1, 's', 0), (2, 's', 0);
SELECT peek('publish.via.partition.root', 'false');
SELECT changes();

-- A partition's own key names it, unless its columns decide the partition.
ALTER PUBLICATION p SET TABLES IN SCHEMA t;
CREATE TABLE root (id int, region int) PARTITION BY LIST (region);
CREATE TABLE north PARTITION OF root (PRIMARY KEY (id)) FOR VALUES IN (1);
CREATE TABLE south PARTITION OF root (PRIMARY KEY (id)) FOR VALUES IN (2);
CREATE TABLE west PARTITION OF root (PRIMARY KEY (id, region)) FOR VALUES IN (3);
ALTER TABLE south REPLICA IDENTITY FULL;
INSERT INTO root VALUES (1, 1), (1, 2), (1, 3);
SELECT peek('topic.shared', 'all');
SELECT count(*) FROM changes();

-- Nulls are alike only under NULLS NOT DISTINCT. A new index or name leaves the key as it is.
CREATE TABLE users (id int NOT NULL, email text UNIQUE, login text, code int NOT NULL);
ALTER TABLE users REPLICA IDENTITY FULL;
INSERT INTO users VALUES (1, NULL, 'a', 1);
ALTER TABLE users ADD CONSTRAINT m UNIQUE NULLS NOT DISTINCT (login);
INSERT INTO users VALUES (2, NULL, NULL, 2);
CREATE UNIQUE INDEX a ON users (id);
ALTER INDEX m RENAME TO z;
REINDEX INDEX CONCURRENTLY z;
INSERT INTO users VALUES (3, NULL, 'c', 3);
SELECT peek('topic.prefix', 's');

DROP TABLE passing;
\i :source/sql/include/plugin_end.psql
