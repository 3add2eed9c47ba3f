-- What cdc_schema() writes is true of real records.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

-- JSON Schema's keywords, as far as we write them. Any other is an error.
CREATE FUNCTION conforms(doc jsonb, schema jsonb, root jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    kind text := jsonb_typeof(doc);
    keyword text;
    rule jsonb;
    ok boolean;
BEGIN
    FOR keyword, rule IN SELECT * FROM jsonb_each(schema - '{$schema,$anchor,title,contentEncoding}'::text[]) LOOP
        CASE keyword
        WHEN 'type' THEN
            ok := rule ? kind OR (rule ? 'integer' AND doc::text ~ '^-?\d+$');
        WHEN 'const' THEN
            ok := doc = rule;
        WHEN 'pattern' THEN
            ok := kind <> 'string' OR (doc #>> '{}') ~ (rule #>> '{}');
        WHEN 'required' THEN
            ok := kind <> 'object' OR doc ?& ARRAY(SELECT jsonb_array_elements_text(rule));
        WHEN 'anyOf' THEN
            ok := bool_or(conforms(doc, choice, root)) FROM jsonb_array_elements(rule) choice;
        WHEN '$ref' THEN
            ok := conforms(doc, jsonb_path_query_first(root, 'strict $.** ? (@."$anchor" == $name)',
                                jsonb_build_object('name', ltrim(rule #>> '{}', '#'))), root);
        WHEN 'items' THEN
            ok := bool_and(conforms(item, rule, root))
                  FROM jsonb_array_elements(CASE kind WHEN 'array' THEN doc END) item;
        WHEN 'properties' THEN
            -- Stricter than the standard: a member that the schema does not name is a mistake here.
            ok := bool_and(rule ? key AND conforms(value, rule -> key, root))
                  FROM jsonb_each(CASE kind WHEN 'object' THEN doc END);
        WHEN 'additionalProperties' THEN
            ok := bool_and(conforms(value, rule, root)) FROM jsonb_each(CASE kind WHEN 'object' THEN doc END);
        END CASE;
        IF NOT ok THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN schema IS NOT NULL;
END $$;

CREATE EXTENSION hstore SCHEMA t;
CREATE TYPE part AS (n int, note text);
CREATE TABLE items (
    id int PRIMARY KEY, ratio real, price numeric(8,2), any_n numeric, cash money, bytes bytea, day date,
    t time, ts timestamp(3) DEFAULT '2020-01-02 03:04', tz timestamptz, span interval, u uuid, doc jsonb,
    grid int[], p part, h hstore, at point, label text NOT NULL DEFAULT 'none');
ALTER TABLE items ALTER grid SET STORAGE external, ALTER p SET STORAGE external, SET (toast_tuple_target = 128);
CREATE TABLE "a ""b" ("i;d" int PRIMARY KEY, "select" numeric(4,1)[], "né" timetz);
CALL create_paused('p', ARRAY['items', '"a ""b"']::regclass[]);

INSERT INTO items VALUES (1, 1.5, 2.5, 3.250, 4, '\xfbff', '2024-01-02', '03:04:05.678901', '2024-01-02 03:04:05.678',
                          '2024-01-02 03:04:05.678901+02', '1 year -2 days 3.5 s', md5('')::uuid, '{"a": [1]}',
                          '{1,NULL}', '(1,a)', 'a=>1, b=>NULL', '(1,2)');
INSERT INTO items (id, ratio, price, any_n, day, tz, grid) VALUES
    (2, 'NaN', 'NaN', 'Infinity', 'infinity', '-infinity', '{{1,2},{3,NULL}}');
INSERT INTO "a ""b" VALUES (1, '{1.5,NULL}', '12:00+05:30');

CREATE FUNCTION records(options jsonb) RETURNS TABLE (topic text, key json, value json) LANGUAGE sql AS $$
    SELECT cdc_alter('p', coalesce(jsonb_object_agg(name, NULL), '{}') || records.options)
    FROM jsonb_object_keys((SELECT s.options - 'kafka.bootstrap.servers' FROM cdc_status() s)) name;
    SELECT r->>'topic', r->'key', r->'value'
    FROM pg_logical_slot_peek_changes('s', NULL, NULL, 'pipeline', 'p'), CAST(data AS json) r
$$;
SET client_min_messages = error;

-- The DDL runs, and its tables take the flattened rows. Only base64 and JSON text need decoding.
CREATE TEMP TABLE flat AS SELECT * FROM records('{"flatten": true}');
DO $$ BEGIN
    EXECUTE cdc_schema('p', 'items', 'postgres');
    EXECUTE cdc_schema('p', '"a ""b"', 'postgres');
END $$;
INSERT INTO t_items
SELECT r.* FROM flat, jsonb_populate_record(NULL::t_items, value::jsonb || jsonb_build_object(
    'bytes', decode(value->>'bytes', 'base64'), 'doc', (value->>'doc')::jsonb)) r
WHERE topic = 'p.t.items';
INSERT INTO "t_a ""b" SELECT r.* FROM flat, json_populate_record(NULL::"t_a ""b", value) r WHERE topic <> 'p.t.items';
SELECT id, to_jsonb(source) || jsonb_build_object('cash', source.cash::numeric, 'h', source.h::text) = to_jsonb(copy)
FROM items source FULL JOIN t_items copy USING (id) ORDER BY id;
SELECT source::text = copy::text FROM "a ""b" source FULL JOIN "t_a ""b" copy USING ("i;d");

-- Bounds, stand-ins for unchanged TOASTed values, fillers and a truncate.
INSERT INTO items (id, grid) VALUES (3, '[0:1][5:5]={{1},{2}}');
INSERT INTO items (id, grid, p) VALUES (4, array_fill(1, '{40}'), ROW(1, repeat('x', 9000)));
UPDATE items SET ratio = 0 WHERE id = 4;
DELETE FROM items WHERE id = 1;
TRUNCATE items;

-- Counts records, and those with a valid key (a truncate has none), a valid value, a valid one once it is
-- spoilt, the same schema in their wrapper, and a stand-in.
CREATE FUNCTION verdict(options jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    sent jsonb[] := ARRAY(SELECT to_jsonb(r) FROM records(options) r WHERE value::text <> 'null' AND key::text NOT LIKE '%i;d%');
    key_schema jsonb := cdc_schema('p', 'items', 'json-schema', key => true);
    value_schema jsonb := cdc_schema('p', 'items', 'json-schema');
    connect jsonb := cdc_schema('p', 'items', 'connect');
BEGIN
    RETURN format('records=%s keys=%s values=%s spoilt=%s wrappers=%s stand_ins=%s', count(*),
                  count(*) FILTER (WHERE conforms(r->'key', key_schema, key_schema)),
                  count(*) FILTER (WHERE conforms(r->'value', value_schema, value_schema)),
                  count(*) FILTER (WHERE spoilt <> r->'value' AND conforms(spoilt, value_schema, value_schema)),
                  count(*) FILTER (WHERE r #> '{value, schema}' = connect),
                  count(*) FILTER (WHERE r->>'value' ~ '"grid": \[("__debezium|95)'))
    FROM unnest(sent) r, CAST(regexp_replace(r->>'value', '"id": (\d)', '"id": "\1"') AS jsonb) spoilt;
END $$;
SET DateStyle = 'German';
SELECT options, verdict(options) FROM unnest(ARRAY[
    '{}', '{"key.schemas.enable": true, "value.schemas.enable": true}', '{"defaults": "debezium"}',
    '{"defaults": "debezium", "decimal.format": "numeric", "value.schemas.enable": false}',
    '{"decimal.handling.mode": "double", "time.precision.mode": "connect", "hstore.handling.mode": "map"}',
    '{"flatten": true, "add.fields": "op,lsn", "delete.tombstone.handling.mode": "rewrite", "value.schemas.enable": true}',
    '{"topic": "all", "column.exclude.list": "t.items.price"}']::jsonb[]) options;

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
