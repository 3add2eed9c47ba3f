CREATE TABLE parents (id int PRIMARY KEY);
CREATE TABLE children (id serial PRIMARY KEY, parent int REFERENCES parents);
CREATE TABLE keyless (note text);
ALTER TABLE keyless REPLICA IDENTITY FULL;
INSERT INTO parents VALUES (1);
INSERT INTO children VALUES (1, 1);
-- stream
INSERT INTO keyless VALUES ('before');
TRUNCATE keyless;
BEGIN;
INSERT INTO parents VALUES (2);
TRUNCATE parents RESTART IDENTITY CASCADE;
INSERT INTO parents VALUES (3);
COMMIT;
TRUNCATE keyless, children;
INSERT INTO keyless VALUES ('after');
