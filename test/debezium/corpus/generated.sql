CREATE TABLE boxes (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  side int,
  area int GENERATED ALWAYS AS (side * side) STORED,
  label text NOT NULL GENERATED ALWAYS AS ('box ' || id) STORED,
  note text
);
CREATE TABLE full_boxes (LIKE boxes INCLUDING ALL);
-- PostgreSQL 18 would refuse updates, as Debezium's publication lacks the generated columns.
SELECT 'ALTER TABLE full_boxes REPLICA IDENTITY FULL' WHERE :SERVER_VERSION_NUM < 180000
\gexec
INSERT INTO boxes (side, note) VALUES (2, 'old');
INSERT INTO full_boxes (side, note) VALUES (2, 'old');
-- stream
INSERT INTO boxes (side) VALUES (3);
INSERT INTO full_boxes (side) VALUES (3);
UPDATE boxes SET side = 4 WHERE id = 1;
UPDATE full_boxes SET side = 4 WHERE id = 1;
DELETE FROM boxes WHERE id = 2;
DELETE FROM full_boxes WHERE id = 2;
