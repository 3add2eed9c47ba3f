-- A list of names chooses the tables that one regular expression of all its entries would.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

CREATE SCHEMA l;
CREATE TABLE names AS
SELECT unnest(ARRAY['a', 'b', 'ab', 'aB1', 'abb', 'a.b', 'a_b', 'a1', 'a$', 'a|b', 'é', 'aé', 'aéb',
                    'b1', 'ba', '1']) AS name;
DO $$
DECLARE
    name text;
BEGIN
    FOR name IN TABLE names LOOP
        EXECUTE format('CREATE TABLE l.%I (id int PRIMARY KEY)', name);
    END LOOP;
END $$;

-- The tables that a new pipeline with this list would read.
CREATE FUNCTION chosen_by(list text) RETURNS text[] LANGUAGE plpgsql
SET client_min_messages = error AS $$
DECLARE
    chosen text[];
BEGIN
    CALL create_paused('lists', '{}',
                       jsonb_build_object('table.include.list', list, 'topic', 'all',
                                          'key.enforce.uniqueness', false));
    chosen := ARRAY(SELECT relname::text FROM cdc_snapshot_status() JOIN pg_class ON oid = tbl
                     WHERE relnamespace = 'l'::regnamespace ORDER BY relname);
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN chosen;
END $$;

SELECT list, chosen_by(list)
FROM unnest(ARRAY['l.a', 'L.AB1 , l.b', 'l.a.b', 'l\.a\.b', '^l.a$', 'l.a$', 'l.ab?', 'l.ab{2},l.1',
                  'l.a|l.b', 'l.(a|b),l.é', 'l.a[[:digit:]|],l.b', '.*b,l.a.',
                  '\Ql.a.b\E', 'l.\Qa|b\E,\Ql.a$', '\Ql.a\Eb+']) list;

-- A comma that is escaped, quoted or in a group ends no entry, so only the last two are warned of.
CREATE TABLE l."a,b" (id int PRIMARY KEY);
BEGIN;
CALL create_paused('commas', '{}', jsonb_build_object('topic', 'all', 'table.include.list',
                   'l.a\,b , \Ql.a,b\E,l.(c,d,e|a),l.x\,y,l.z\ '));
SELECT tbl FROM cdc_tables() ORDER BY tbl::text COLLATE "C";
ROLLBACK;
DROP TABLE l."a,b";

-- Random lists of one to four entries.
SELECT setseed(0.5) IS NOT NULL AS seeded;
CREATE TABLE entries AS
SELECT list, string_agg(piece, '' ORDER BY place) AS entry
FROM generate_series(1, 300) list, generate_series(0, list % 4) entry,
     generate_series(0, 1 + (list / 4 + entry) % 3) place,
     LATERAL (SELECT CASE place
                     WHEN 0 THEN ARRAY['l.', 'l\.', '^L.', 'l.', '.*', 'l.?']
                     ELSE ARRAY['a', 'a', 'A', 'b', 'b', '1', 'é', '.', '.', '\.', '\$', '\|', 'b?',
                                'b*', 'é+', '.?', 'b{1,2}', '[ab]', '[]a]', '(a|b1)', '\d', '|l.b']
                     END AS pieces) choice,
     LATERAL (SELECT pieces[1 + floor(random() * cardinality(pieces))] AS piece) chosen
GROUP BY list, entry;

WITH lists AS MATERIALIZED (
    SELECT string_agg(entry, ',') AS list, chosen_by(string_agg(entry, ',')) AS chosen,
           '^(?:' || string_agg(entry, '|') || ')$' AS regex, array_agg(lower(entry)) AS literal
    FROM entries GROUP BY entries.list)
SELECT count(*) FILTER (WHERE chosen <> '{}') > 100 AS many_choose_tables,
       array_agg(list) FILTER (WHERE chosen <> ARRAY(
           SELECT name FROM names WHERE 'l.' || name ~* regex OR lower('l.' || name) = ANY (literal)
           ORDER BY name)) AS wrong
FROM lists;

DROP SCHEMA l CASCADE;
\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
