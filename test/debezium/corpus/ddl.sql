-- Debezium reads today's catalog, so both sides catch up before each change to it.
CREATE TYPE size AS ENUM ('small', 'large');
CREATE TABLE parts (id int PRIMARY KEY, name text, weight int, size size);
INSERT INTO parts VALUES (1, 'nut', 1, 'small');
-- stream
ALTER TABLE parts ADD colour text NOT NULL DEFAULT 'grey';
UPDATE parts SET weight = 2;
-- stream
ALTER TABLE parts DROP weight;
ALTER TABLE parts RENAME name TO title;
INSERT INTO parts VALUES (2, 'bolt', 'large', 'red');
-- stream
ALTER TABLE parts ALTER id TYPE bigint;
INSERT INTO parts VALUES (3, 'screw', 'large', 'red');
-- stream
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
INSERT INTO parts VALUES (4, 'pin', 'medium', 'red');
