-- Columns to leave out, mask or cut.
CREATE TABLE people (
  id int PRIMARY KEY, name varchar(20) NOT NULL, email text, code char(6), card varchar(100),
  notes text, photo bytea, age int, profile jsonb
);
ALTER TABLE people ALTER notes SET STORAGE EXTERNAL;
CREATE TABLE visits (LIKE people INCLUDING ALL);
ALTER TABLE visits REPLICA IDENTITY FULL;
CREATE TABLE logins (name text PRIMARY KEY, age int);
CREATE TABLE ignored_draft (id int PRIMARY KEY);
INSERT INTO people VALUES
  (1, 'Ada Lovelace', 'ada@example.com', 'ab', '4111111111111111', repeat('n', 3000), '\x0102030405', 36, '{"a": 1}'),
  (2, 'é€😀😀 Zoë', NULL, NULL, '', NULL, NULL, NULL, NULL);
INSERT INTO visits TABLE people;
INSERT INTO logins VALUES ('ada', 1);
INSERT INTO ignored_draft VALUES (1);
-- stream
INSERT INTO people SELECT id + 10, name, email, code, card, notes, photo, age, profile FROM people;
INSERT INTO ignored_draft VALUES (2);
UPDATE people SET age = 37 WHERE id = 1;
UPDATE visits SET age = 37 WHERE id = 1;
UPDATE visits SET card = 'new' WHERE id = 1;
UPDATE visits SET age = age WHERE id = 2;
UPDATE logins SET name = 'grace';
DELETE FROM people WHERE id = 2;
DELETE FROM visits WHERE id = 2;
