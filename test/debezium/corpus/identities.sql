-- Each replica identity, under each kind of change.
CREATE TABLE by_default (id serial PRIMARY KEY, code text NOT NULL, amount int NOT NULL, note text);
CREATE TABLE by_full (LIKE by_default INCLUDING ALL);
ALTER TABLE by_full REPLICA IDENTITY FULL;
CREATE TABLE by_index (id int NOT NULL, code text NOT NULL, amount int NOT NULL, note text);
CREATE UNIQUE INDEX by_index_id ON by_index (id);
ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_id;
CREATE TABLE by_other_index (LIKE by_default INCLUDING ALL);
CREATE UNIQUE INDEX by_other_index_code ON by_other_index (code);
ALTER TABLE by_other_index REPLICA IDENTITY USING INDEX by_other_index_code;
CREATE TABLE keyless_full (LIKE by_default);
ALTER TABLE keyless_full REPLICA IDENTITY FULL;

SELECT format($$INSERT INTO %s VALUES (1, 'a', 10, 'first'), (2, 'b', 20, NULL)$$, name)
FROM unnest('{by_default,by_full,by_index,by_other_index,keyless_full}'::text[]) name
\gexec
-- stream
SELECT format(statement, name)
FROM unnest('{by_default,by_full,by_index,by_other_index,keyless_full}'::text[]) name,
     unnest(ARRAY[
       $$INSERT INTO %s VALUES (3, 'c', 30, 'third')$$,
       $$UPDATE %s SET note = 'changed' WHERE id = 1$$,
       $$UPDATE %s SET note = note WHERE id = 2$$,
       $$UPDATE %s SET code = 'z' WHERE id = 2$$,
       $$UPDATE %s SET id = 4 WHERE id = 3$$,
       $$DELETE FROM %s WHERE id = 1$$]) WITH ORDINALITY AS step (statement, number)
ORDER BY name, number
\gexec
