-- A publication's row filters and column lists, and replication origins.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/records.psql

CREATE TABLE a (id int PRIMARY KEY, note text, secret text);
CREATE PUBLICATION p FOR TABLE a (id, note) WHERE (id > 10);
INSERT INTO a VALUES (1, 'out', 's'), (11, 'in', 's');
UPDATE a SET note = 'changed';
UPDATE a SET id = id + 1;

-- An update into the filter is an insert, and one out of it a delete.
UPDATE a SET id = 22 - id;
DELETE FROM a;
TRUNCATE a;
SELECT records();
CALL forget();

-- Each change meets the filter of its time. A null is false, and an unchanged large value counts.
ALTER PUBLICATION p SET TABLE a WHERE (note LIKE 'in%');
ALTER TABLE a REPLICA IDENTITY FULL, ALTER note SET STORAGE EXTERNAL;
INSERT INTO a VALUES (1, NULL), (2, 'in' || repeat('.', 3000)), (3, 'out');
UPDATE a SET secret = 'x';
ALTER PUBLICATION p SET TABLE a;
DELETE FROM a WHERE id = 3;
SELECT records('{"column.exclude.list": "note"}');
CALL forget();

-- An insert-only publication may leave the key out, and so do we.
ALTER PUBLICATION p SET (publish = 'insert');
ALTER PUBLICATION p SET TABLE a (note);
INSERT INTO a VALUES (4, 'alone');
SELECT records();
CALL forget();

-- The root's filter counts with publish_via_partition_root, and otherwise the partition's own.
CREATE TABLE root (id int PRIMARY KEY, n int) PARTITION BY LIST (id);
CREATE TABLE leaf (n int, id int NOT NULL);
ALTER TABLE root ATTACH PARTITION leaf DEFAULT;
ALTER PUBLICATION p SET (publish_via_partition_root);
ALTER PUBLICATION p SET TABLE root (id) WHERE (n = 1), leaf WHERE (n = 2);
INSERT INTO root VALUES (1, 1), (2, 2);
ALTER PUBLICATION p SET TABLE root, leaf WHERE (n = 2);
ALTER PUBLICATION p SET (publish_via_partition_root = false);
INSERT INTO root VALUES (3, 1), (4, 2);

-- A schema is published whole.
ALTER PUBLICATION p ADD TABLES IN SCHEMA t;
INSERT INTO root VALUES (5, 1);
SELECT records();
CALL forget();

-- A filter that fails stops the stream.
ALTER PUBLICATION p SET TABLE a WHERE (1 / id > 0);
INSERT INTO a VALUES (0);
SELECT records();
CALL forget();

ALTER PUBLICATION p SET TABLE a (id);
SELECT count(pg_replication_origin_create(name)) FROM unnest('{regress_east, regress_west}'::text[]) name;
INSERT INTO a VALUES (10);
SELECT pg_replication_origin_session_setup('regress_east');
INSERT INTO a VALUES (11);
SELECT pg_replication_origin_session_reset();
SELECT pg_replication_origin_session_setup('regress_west');
INSERT INTO a VALUES (12);
SELECT pg_replication_origin_session_reset();
SELECT records();
SELECT records('{"origin": "none"}');
SELECT records('{"origin.exclude.list": ".*_east"}');
CALL forget();

-- An origin may be as new as the transaction, or be set for only a part of it.
BEGIN;
SELECT pg_replication_origin_create('regress_new') > 0;
SELECT pg_replication_origin_session_setup('regress_new');
INSERT INTO a VALUES (13);
COMMIT;
BEGIN;
INSERT INTO a VALUES (14);
SELECT pg_replication_origin_session_reset();
INSERT INTO a VALUES (15);
COMMIT;
SELECT records('{"origin": "none"}');
SELECT records('{"origin.exclude.list": "regress_new"}');
SELECT pg_replication_origin_drop('regress_new');
SELECT count(pg_replication_origin_drop(name)) FROM unnest('{regress_east, regress_west}'::text[]) name;

-- PostgreSQL lets a pipeline's own publication filter by a column that old rows lack.
-- That shows no key of another row, until a row.filter asks for it.
\i :source/sql/include/api.psql
CREATE TABLE orders (id int PRIMARY KEY, region text);
ALTER TABLE orders ALTER region SET STORAGE EXTERNAL;
CALL create_paused('own', '{orders}');
SELECT pubname AS own FROM pg_publication WHERE pubname <> 'p' \gset
ALTER PUBLICATION :"own" SET TABLE orders WHERE (region LIKE 'eu%');
CALL forget();
INSERT INTO orders VALUES (1, 'eu'), (2, 'us');
UPDATE orders SET id = id + 100;
DELETE FROM orders;
SELECT changes('pipeline', 'own');
SELECT cdc_add_table('own', 'orders', $${"row.filter": "region LIKE 'eu%'"}$$);
SELECT changes('pipeline', 'own');
SELECT cdc_add_table('own', 'orders', '{"row.filter": null}');

-- Without updates and deletes, the new row decides whether a new key is published.
SELECT cdc_alter('own', '{"skipped.operations": "u,d"}');
INSERT INTO orders VALUES (1, 'eu'), (2, 'us');
UPDATE orders SET id = id + 100;
DELETE FROM orders;
SELECT changes('pipeline', 'own');

-- An unchanged large value is in neither row, so the filter needs it to be fetched.
INSERT INTO orders VALUES (3, 'eu' || repeat('.', 3000));
UPDATE orders SET id = id + 100;
SELECT left(changes('pipeline', 'own'), 60);
SELECT cdc_alter('own', '{"unavailable.value.fetch": false}');
UPDATE orders SET id = id + 100;
SELECT left(changes('pipeline', 'own'), 60);
\i :source/sql/include/api_end.psql

\i :source/sql/include/plugin_end.psql
