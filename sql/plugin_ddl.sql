-- Each change is written as its table was then, however far behind the slot is.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql

CREATE TABLE a (id int PRIMARY KEY, x int, y text);
CREATE PUBLICATION p FOR TABLE a;
INSERT INTO a VALUES (1, 42, 'first');
ALTER TABLE a DROP x, ADD z int DEFAULT 9;
ALTER TABLE a REPLICA IDENTITY FULL;
UPDATE a SET y = 'the old row has a fast default';
ALTER TABLE a REPLICA IDENTITY DEFAULT;
ALTER TABLE a RENAME y TO yy;
ALTER TABLE a ALTER z TYPE numeric USING z * 1.5;
ALTER TABLE a ADD twice int GENERATED ALWAYS AS (id * 2) STORED;
INSERT INTO a VALUES (2, 'after a rewrite', 7);
ALTER TABLE a DROP CONSTRAINT a_pkey, ADD PRIMARY KEY (yy);
INSERT INTO a VALUES (3, 'new key', 7);
VACUUM FULL a;

-- Capture follows the table; the topic follows its name.
ALTER TABLE a RENAME TO b;
CREATE TABLE a (id int);
INSERT INTO a VALUES (0);
INSERT INTO b VALUES (4, 'renamed', 7);
CREATE SCHEMA u;
ALTER TABLE b SET SCHEMA u;
INSERT INTO u.b VALUES (5, 'moved', 7);
ALTER SCHEMA u RENAME TO v;
BEGIN;
INSERT INTO v.b VALUES (6, 'schema renamed', 7);
ALTER TABLE v.b DROP twice, DROP z;
INSERT INTO v.b VALUES (7, 'altered within the transaction');
DROP SCHEMA v CASCADE;
COMMIT;
SELECT changes();

-- Membership changes where it was committed.
INSERT INTO a VALUES (1);
ALTER PUBLICATION p ADD TABLE a;
INSERT INTO a VALUES (2);
ALTER PUBLICATION p SET (publish = 'truncate');
INSERT INTO a VALUES (3);
TRUNCATE a;
ALTER PUBLICATION p SET (publish = 'insert');
ALTER PUBLICATION p DROP TABLE a;
INSERT INTO a VALUES (4);
SELECT changes();

-- Any legal identifier.
CREATE SCHEMA "Odd schema";
CREATE TABLE "Odd schema"."é""x'; --/😀" ("a""b\" int PRIMARY KEY, U&"new\000Aline" text, "É" int);
ALTER PUBLICATION p ADD TABLES IN SCHEMA "Odd schema";
INSERT INTO "Odd schema"."é""x'; --/😀" VALUES (1, 'two', 3);
SELECT data::json->'value'->'source'->'schema', data::json->'value'->'source'->'table'
FROM pg_logical_slot_peek_changes('s', NULL, NULL, 'publication.name', 'p');
SELECT changes();

-- A topic's name is cut at Kafka's limit.
SELECT format('CREATE TABLE "Odd schema".%I (id int)', repeat('n', 63)) AS command \gset
:command;
SELECT format('INSERT INTO "Odd schema".%I VALUES (1)', repeat('n', 63)) AS command \gset
:command;
SELECT length(split_part(changes('publication.name', 'p', 'topic.prefix', repeat('p', 200)), ' ', 1));
DROP SCHEMA "Odd schema" CASCADE;

-- DDL on an index alone can change the key that Debezium chooses.
CREATE TABLE ranked (a int NOT NULL, b int NOT NULL);
ALTER TABLE ranked REPLICA IDENTITY FULL;
CREATE UNIQUE INDEX ranked_m ON ranked (a);
CREATE UNIQUE INDEX ranked_n ON ranked (b);
ALTER PUBLICATION p SET TABLES IN SCHEMA t;
INSERT INTO ranked VALUES (1, 1);
ALTER INDEX ranked_n RENAME TO ranked_k;
INSERT INTO ranked VALUES (2, 2);
ALTER INDEX ranked_k RENAME TO ranked_n;
INSERT INTO ranked VALUES (3, 3);
SELECT c->>'name' AS announced_key
FROM pg_logical_slot_peek_changes('s', NULL, NULL, 'publication.name', 'p', 'include.schema.changes', 'true',
                                  'message.key.follows.identity', 'false'),
     json_array_elements(data::json->'value'->'new_columns') c
WHERE c->>'key' = 'true';
SELECT changes('publication.name', 'p', 'message.key.follows.identity', 'false');
INSERT INTO ranked VALUES (4, 4);
ALTER TABLE ranked CLUSTER ON ranked_n;
INSERT INTO ranked VALUES (5, 5);
SELECT changes('publication.name', 'p', 'message.key.follows.identity', 'false');

-- A partitioned index becomes valid when its last partition is attached.
CREATE TABLE late (a int NOT NULL) PARTITION BY LIST (a);
CREATE TABLE late_leaf PARTITION OF late DEFAULT;
CREATE UNIQUE INDEX late_a ON ONLY late (a);
CREATE UNIQUE INDEX late_leaf_a ON late_leaf (a);
INSERT INTO late VALUES (1);
ALTER INDEX late_a ATTACH PARTITION late_leaf_a;
INSERT INTO late VALUES (2);
SELECT changes();

\i :source/sql/include/plugin_end.psql
