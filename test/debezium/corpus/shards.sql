-- Tables of one shape, for one topic.
CREATE TABLE sales_north (id serial PRIMARY KEY, total int DEFAULT 1);
CREATE TABLE sales_south (LIKE sales_north INCLUDING ALL);
CREATE TABLE sales_keyless (id int, total int);
ALTER TABLE sales_keyless REPLICA IDENTITY FULL;
CREATE TABLE other (LIKE sales_north INCLUDING ALL);
INSERT INTO sales_north VALUES (1, 10);
INSERT INTO sales_south VALUES (2, NULL);
INSERT INTO other VALUES (1, 30);
-- stream
INSERT INTO sales_south VALUES (1, 11);
INSERT INTO sales_keyless VALUES (1, 12);
UPDATE sales_north SET total = 13;
UPDATE sales_south SET id = 3 WHERE id = 2;
UPDATE other SET total = 31;
DELETE FROM sales_north;
TRUNCATE sales_south;
