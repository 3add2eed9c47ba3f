-- Keys and old rows under every replica identity, and unchanged TOASTed values.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql

CREATE PUBLICATION p FOR TABLES IN SCHEMA t;
CREATE PROCEDURE exercise(tbl regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO %s VALUES (1, 10, ''new'')', tbl);
    EXECUTE format('UPDATE %s SET note = ''changed''', tbl);
    EXECUTE format('UPDATE %s SET a = 2', tbl);
    EXECUTE format('DELETE FROM %s', tbl);
END $$;

-- The key follows the constraint's order, and leaves out INCLUDE columns.
CREATE TABLE composite (a int, b int, note text, PRIMARY KEY (b, a) INCLUDE (note));
CALL exercise('composite');
SELECT changes();

CREATE TABLE whole (a int PRIMARY KEY, b int, note text);
ALTER TABLE whole REPLICA IDENTITY FULL;
CALL exercise('whole');
SELECT changes();

CREATE TABLE keyless (a int, b int, note text);
ALTER TABLE keyless REPLICA IDENTITY FULL;
CALL exercise('keyless');
SELECT changes();

-- With no primary key: the oldest index that makes plain columns unique, nulls included.
CREATE TABLE uniques (a int NOT NULL, b int NOT NULL, note text);
CREATE UNIQUE INDEX u1 ON uniques (lower(note));
CREATE UNIQUE INDEX u2 ON uniques (a) WHERE a > 100;
CREATE UNIQUE INDEX u3 ON uniques (note);
CREATE UNIQUE INDEX u5 ON uniques (b);
CREATE UNIQUE INDEX u4 ON uniques (a);
ALTER TABLE uniques REPLICA IDENTITY FULL;
CALL exercise('uniques');
SELECT changes();

-- An identity that includes the primary key leaves it as the key.
CREATE TABLE wider (a int PRIMARY KEY, b int NOT NULL, note text, CONSTRAINT wide UNIQUE (b, a));
ALTER TABLE wider REPLICA IDENTITY USING INDEX wide;
CALL exercise('wider');
SELECT changes();

-- One that does not becomes the key, or the tombstone would miss the row.
CREATE TABLE other (a int PRIMARY KEY, b int NOT NULL CONSTRAINT by_b UNIQUE, note text);
ALTER TABLE other REPLICA IDENTITY USING INDEX by_b;
CALL exercise('other');
SELECT changes();

CREATE TABLE nothing (a int PRIMARY KEY, b int, note text);
ALTER TABLE nothing REPLICA IDENTITY NOTHING;
INSERT INTO nothing VALUES (1, 10, 'new');
CREATE TABLE no_columns ();
INSERT INTO no_columns DEFAULT VALUES;
SELECT changes();

-- TOAST. Vacuum removes the old values before they are decoded.
CREATE FUNCTION short(line text) RETURNS text LANGUAGE sql
    RETURN regexp_replace(line, 'x{100,}|(eHh4){100,}', '<long>', 'g');
CREATE TABLE documents (id int PRIMARY KEY, n int, body text, raw bytea, tags text[]);
ALTER TABLE documents ALTER body SET STORAGE EXTERNAL, ALTER raw SET STORAGE EXTERNAL,
    ALTER tags SET STORAGE EXTERNAL;
INSERT INTO documents SELECT 1, 0, x, x::bytea, ARRAY[x] FROM repeat('x', 9000) x;
UPDATE documents SET n = 1;
UPDATE documents SET id = 2;
ALTER TABLE documents REPLICA IDENTITY FULL;
UPDATE documents SET n = 2;
UPDATE documents SET id = 3;
DELETE FROM documents;
VACUUM documents;
SELECT short(changes());

-- A key that is itself TOASTed and unchanged comes from the old row.
CREATE TABLE long_key (id text PRIMARY KEY, n int);
ALTER TABLE long_key ALTER id SET STORAGE EXTERNAL;
INSERT INTO long_key VALUES (repeat('x', 2500), 0);
UPDATE long_key SET n = 1;
SELECT short(changes());

-- A chosen key outside the identity cannot unless it is fetched, which gets one warning.
CREATE TABLE links (id int PRIMARY KEY, url text, n int);
ALTER TABLE links ALTER url SET STORAGE EXTERNAL;
INSERT INTO links VALUES (1, repeat('x', 3000) || 1), (2, repeat('x', 3000) || 2);
SELECT short(changes('publication.name', 'p', 'message.key.columns', 't.links:url'));
UPDATE links SET n = 1;
SELECT short(changes('publication.name', 'p', 'message.key.columns', 't.links:url',
                     'unavailable.value.fetch', 'off'));
ALTER TABLE links REPLICA IDENTITY FULL;
UPDATE links SET n = 2;
SELECT short(changes('publication.name', 'p', 'message.key.columns', 't.links:url'));

\i :source/sql/include/plugin_end.psql
