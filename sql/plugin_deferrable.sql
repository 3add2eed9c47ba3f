-- The records of a deferrable key fold to the table, or the table is reported as stale.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql

CREATE PUBLICATION p FOR TABLES IN SCHEMA t;

-- What a consumer has that keeps the last record of each key.
CREATE TABLE public.copy (key text PRIMARY KEY, content jsonb);
CREATE FUNCTION folds_to(tbl regclass) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    same boolean;
BEGIN
    INSERT INTO public.copy
    SELECT DISTINCT ON (r->>'key') r->>'key', nullif(r->'value'->'after', 'null')
    FROM pg_logical_slot_get_changes('s', NULL, NULL, 'publication.name', 'p') WITH ORDINALITY,
         CAST(data AS jsonb) r
    ORDER BY r->>'key', ordinality DESC
    ON CONFLICT (key) DO UPDATE SET content = excluded.content;
    EXECUTE format('SELECT ARRAY(SELECT to_jsonb(r) FROM %s r ORDER BY 1)
                         = ARRAY(SELECT content FROM public.copy WHERE content IS NOT NULL ORDER BY 1)',
                   tbl) INTO same;
    RETURN same;
END $$;

-- Its rows differ in nothing but the key.
CREATE TABLE bare (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED);
ALTER TABLE bare REPLICA IDENTITY FULL;
INSERT INTO bare VALUES (1), (2), (3);
SELECT folds_to('bare');
UPDATE bare SET id = id + 1;
SELECT regexp_replace(r->>'key', '\D', '', 'g'), r->'value'->>'op', right(r->'headers'->>'cdc_event_id', 3)
FROM pg_logical_slot_peek_changes('s', NULL, NULL, 'publication.name', 'p'), CAST(data AS json) r;
SELECT folds_to('bare');
BEGIN;
UPDATE bare SET id = id + 1;
SAVEPOINT again;
UPDATE bare SET id = id + 1;
UPDATE bare SET id = 10 - id;
COMMIT;
SELECT folds_to('bare');
DELETE FROM bare;
SELECT folds_to('bare');

CREATE TABLE seats (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, who text, notes text);
ALTER TABLE seats REPLICA IDENTITY FULL, ALTER notes SET STORAGE EXTERNAL;
INSERT INTO seats VALUES (1, 'a', repeat('x', 5000)), (2, 'b', repeat('y', 5000)), (3, 'c', NULL);
SELECT folds_to('seats');

-- A swap, in one statement and in two.
UPDATE seats SET id = 3 - id WHERE id < 3;
SELECT folds_to('seats');
BEGIN;
UPDATE seats SET id = 1 WHERE who = 'a';
UPDATE seats SET id = 2 WHERE who = 'b';
COMMIT;
SELECT folds_to('seats');

-- A duplicate replaces the older row, also one that the transaction has updated.
BEGIN;
INSERT INTO seats VALUES (1, 'd');
DELETE FROM seats WHERE who = 'a';
UPDATE seats SET who = 'B' WHERE who = 'b';
INSERT INTO seats VALUES (2, 'e');
DELETE FROM seats WHERE who = 'B';
COMMIT;
SELECT folds_to('seats');

-- The duplicate itself goes, and no record has the row that stays.
BEGIN;
INSERT INTO seats VALUES (3, 'f');
DELETE FROM seats WHERE who = 'f';
COMMIT;
SELECT folds_to('seats');
UPDATE seats SET who = who;
SELECT folds_to('seats');
BEGIN;
INSERT INTO seats VALUES (4, 'g'), (4, 'h');
DELETE FROM seats WHERE who = 'h';
COMMIT;
SELECT folds_to('seats');
DELETE FROM seats;
SELECT folds_to('seats');

-- Debezium's choice of keys comes with Debezium's records.
INSERT INTO bare VALUES (1), (2);
UPDATE bare SET id = id + 1;
SELECT split_part(changes('publication.name', 'p', 'message.key.follows.identity', 'false'), ' before', 1);

-- More keys than are remembered: no delete removes a row, and the keys left over are reported.
BEGIN;
INSERT INTO bare SELECT generate_series(10, 250100);
UPDATE bare SET id = id + 1 WHERE id > 250090;
COMMIT;
SELECT count(*) FROM pg_logical_slot_get_changes('s', NULL, NULL, 'publication.name', 'p')
WHERE data LIKE '%"op":"d"%';

DROP TABLE public.copy;
\i :source/sql/include/plugin_end.psql
