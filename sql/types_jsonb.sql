-- The text of jsonb is the server's own, byte for byte, in a row and as an outbox payload.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql
\i :source/sql/include/random.psql

SELECT setseed(0.5);

-- Every 32nd member of a container is stored with its offset, and the others with their lengths.
CREATE FUNCTION document(depth int) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    members int := CASE pick(1, 10) WHEN 1 THEN pick(30, 70) ELSE pick(0, 4) END;
BEGIN
    CASE pick(1, CASE depth WHEN 0 THEN 4 ELSE 9 END)
    WHEN 1 THEN
        RETURN (ARRAY['null', 'true', 'false'])[pick(1, 3)];
    WHEN 2 THEN
        RETURN format('%s.%se%s', pick(-99999, 99999), pick(0, 999), pick(-80, 80));
    WHEN 3 THEN
        RETURN pick(-2, 20000)::text;
    WHEN 4 THEN
        RETURN to_jsonb(characters(pick(0, 20)));
    WHEN 5, 6 THEN
        RETURN (SELECT coalesce(jsonb_agg(document(depth - 1)), '[]') FROM generate_series(1, members));
    ELSE
        RETURN (SELECT coalesce(jsonb_object_agg(characters(pick(0, 9)), document(depth - 1)), '{}')
                FROM generate_series(1, members));
    END CASE;
END $$;

CREATE TABLE documents (id serial PRIMARY KEY, body jsonb);
CALL create_paused('shop', '{documents}');
SELECT cdc_create_outbox_table();
SELECT cdc_add_outbox('shop', 'outbox');

INSERT INTO documents (body) SELECT document(3) FROM generate_series(1, 400);
INSERT INTO documents (body)
SELECT (repeat('[1, {"k\"\u001f": ', depth) || '"é\\"' || repeat('}, "after"]', depth))::jsonb
FROM unnest('{15, 16, 17, 18, 1000}'::int[]) depth;
INSERT INTO documents (body) VALUES (to_jsonb(characters(5000))), ('[0, -0.0, 0.000, 1e1000, 1e-1000]');
INSERT INTO outbox (aggregatetype, aggregateid, type, payload) SELECT 'o', id, 't', body FROM documents;

CREATE TABLE published AS SELECT data::json AS r FROM pg_logical_slot_get_changes('s', NULL, NULL, 'pipeline', 'shop');

SELECT count(*) AS rows, count(*) FILTER (WHERE r->'value'->'after'->>'body' = body::text) AS equal
FROM documents JOIN published ON r->'value'->'after'->>'id' = id::text AND r->>'topic' = 'shop.t.documents';

SELECT count(*) AS payloads, count(*) FILTER (WHERE (r->'value')::text = body::text) AS equal
FROM documents JOIN published ON r->>'key' = id::text AND r->>'topic' = 'outbox.event.o';

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
