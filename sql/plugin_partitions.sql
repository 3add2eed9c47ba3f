-- Partitions go out under the name, and with the columns, of their published root.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql

CREATE TABLE root (id int, region text, note text, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
CREATE TABLE north PARTITION OF root FOR VALUES IN ('n');
CREATE TABLE middle PARTITION OF root FOR VALUES IN ('s') PARTITION BY HASH (id);
CREATE TABLE south (gone int, note text, region text NOT NULL, id int NOT NULL);
ALTER TABLE south DROP gone;
ALTER TABLE middle ATTACH PARTITION south FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE PUBLICATION p FOR TABLE root;

INSERT INTO root VALUES (1, 'n', 'one'), (2, 's', 'two');
UPDATE root SET region = 's' WHERE id = 1;
ALTER TABLE south REPLICA IDENTITY FULL;
UPDATE root SET note = 'identity is per partition' WHERE id = 2;
TRUNCATE root;
SELECT changes();

INSERT INTO root VALUES (1, 'n', 'one'), (2, 's', 'two');
TRUNCATE root;
SELECT changes('publication.name', 'p', 'publish.via.partition.root', 'false');

-- A truncate event would tell consumers to empty the whole table.
TRUNCATE north;
SELECT changes();

INSERT INTO north VALUES (3, 'n', 'attached');
ALTER TABLE root RENAME TO renamed;
INSERT INTO north VALUES (4, 'n', 'root renamed');
INSERT INTO south VALUES ('attached', 's', 5);
ALTER TABLE renamed DETACH PARTITION middle;
INSERT INTO south VALUES ('its parent is detached', 's', 6);
ALTER TABLE renamed ATTACH PARTITION middle FOR VALUES IN ('s');
INSERT INTO south VALUES ('attached again', 's', 7);
CREATE TABLE east PARTITION OF renamed FOR VALUES IN ('e');
INSERT INTO renamed VALUES (8, 'e', 'new partition');
SELECT changes();

ALTER PUBLICATION p SET TABLE middle;
INSERT INTO renamed VALUES (9, 'n', 'left out'), (10, 's', 'the highest published ancestor');
SELECT changes();

DROP PUBLICATION p;
CREATE PUBLICATION p FOR ALL TABLES;
INSERT INTO south VALUES ('all tables', 's', 11);
SELECT changes();

\i :source/sql/include/plugin_end.psql
