-- Everyday changes, for the options that do not depend on the data.
CREATE TABLE orders (id serial PRIMARY KEY, region text NOT NULL, total numeric(8,2), note text DEFAULT 'none');
CREATE TABLE lines (order_id int, number int, sku text, PRIMARY KEY (order_id, number));
CREATE SCHEMA audit;
CREATE TABLE audit.log (entry text, level int);
ALTER TABLE orders REPLICA IDENTITY FULL;
ALTER TABLE audit.log REPLICA IDENTITY FULL;
INSERT INTO orders VALUES (1, 'north', 10, NULL), (2, 'south', 20.5, 'rush');
INSERT INTO lines VALUES (1, 1, 'nut'), (1, 2, 'bolt');
INSERT INTO audit.log VALUES ('opened', 1);
-- stream
INSERT INTO orders SELECT n, 'west', n * 1.25 FROM generate_series(3, 14) n;
BEGIN;
UPDATE orders SET note = NULL WHERE id = 2;
INSERT INTO lines VALUES (2, 1, 'washer');
UPDATE orders SET region = 'east' WHERE id = 3;
UPDATE orders SET id = 20 WHERE id = 4;
UPDATE lines SET number = 3 WHERE number = 2;
INSERT INTO audit.log VALUES ('changed', 2);
COMMIT;
DELETE FROM orders WHERE id IN (1, 5);
DELETE FROM lines WHERE number = 1;
DELETE FROM audit.log WHERE level = 1;
