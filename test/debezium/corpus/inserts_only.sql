-- Without a replica identity, PostgreSQL allows a published table only inserts.
CREATE TABLE by_nothing (id serial PRIMARY KEY, note text);
ALTER TABLE by_nothing REPLICA IDENTITY NOTHING;
CREATE TABLE keyless (id int, note text);
INSERT INTO by_nothing VALUES (1, 'first');
INSERT INTO keyless VALUES (1, 'first'), (2, NULL);
-- stream
INSERT INTO by_nothing VALUES (3, 'third');
INSERT INTO keyless VALUES (3, 'third'), (3, 'third');
