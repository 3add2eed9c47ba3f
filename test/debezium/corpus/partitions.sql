CREATE TABLE readings (id int, region text, level int DEFAULT 3, PRIMARY KEY (id, region))
  PARTITION BY LIST (region);
CREATE TABLE readings_north PARTITION OF readings FOR VALUES IN ('north');
CREATE TABLE readings_south PARTITION OF readings FOR VALUES IN ('south') PARTITION BY RANGE (id);
CREATE TABLE readings_south_low PARTITION OF readings_south FOR VALUES FROM (0) TO (100);
-- A partition may have its columns in another order.
CREATE TABLE readings_west (level int, dropped int, region text NOT NULL, id int NOT NULL);
ALTER TABLE readings_west DROP dropped;
ALTER TABLE readings ATTACH PARTITION readings_west FOR VALUES IN ('west');
INSERT INTO readings VALUES (1, 'north', 1), (2, 'south', 2), (3, 'west', NULL);
-- stream
INSERT INTO readings VALUES (4, 'north', 4), (5, 'south', NULL), (6, 'west', 6);
UPDATE readings SET level = 9 WHERE id IN (1, 3);
UPDATE readings SET region = 'west' WHERE id = 4;
UPDATE readings SET id = 7 WHERE id = 6;
DELETE FROM readings WHERE id IN (2, 3);
TRUNCATE readings;
