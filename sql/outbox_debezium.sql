-- Outbox records under Debezium's defaults, and with schemas on top of ours.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql
\i :source/sql/include/outbox.psql

CALL create_paused('shop', options => '{"defaults": "debezium", "extended.headers.enabled": false}');
CREATE TYPE kind AS ENUM ('made');
CREATE TABLE outbox (id bytea NOT NULL DEFAULT '\xfbff', aggregatetype text NOT NULL DEFAULT 'Order',
                     aggregateid numeric(5,2), type kind DEFAULT 'made', payload text,
                     at timestamp(3) DEFAULT '2024-01-02', version int DEFAULT 3);
SELECT cdc_add_outbox('shop', 'outbox');
INSERT INTO outbox (aggregateid, payload) VALUES (12.5, '{"a": "😀"}'), (NULL, NULL);
SELECT records();

SELECT cdc_alter('shop', '{"key.schemas.enable": false, "value.schemas.enable": false}');
INSERT INTO outbox (aggregateid, payload) VALUES (12.5, '{"a": 1}'), (NULL, NULL);
SELECT records();

-- The other converters have no wrapper.
SELECT cdc_alter('shop', '{"key.schemas.enable": null, "value.schemas.enable": null}');
SELECT cdc_add_outbox('shop', 'outbox', '{"key.converter": "string", "value.converter": "string",
    "table.fields.additional.placement": "at:header,type:header:eventType"}');
INSERT INTO outbox (aggregateid, payload, type) VALUES (12.5, '{"a": 1}', NULL);
SELECT records();

-- An envelope's schema has the route in its name, and follows its columns' types.
SELECT cdc_alter('shop', '{"key.converter": "string"}');
SELECT cdc_add_outbox('shop', 'outbox', '{"value.converter": null,
    "table.field.event.schema.version": "version",
    "table.fields.additional.placement": "type:envelope:eventType"}');
INSERT INTO outbox (payload) VALUES ('one');
ALTER TYPE kind ADD VALUE 'paid';
INSERT INTO outbox (aggregatetype, type, payload, version) VALUES ('Invoice', 'paid', 'two', NULL);
SELECT records();

-- Expansion.
SELECT cdc_add_outbox('shop', 'outbox', '{"table.fields.additional.placement": null,
                                          "table.expand.json.payload": true}');
CREATE VIEW event_values AS SELECT r::json->'value' AS value FROM records() r;
INSERT INTO outbox (payload) VALUES
    ('{"z": 1, "big": 5000000000, "d": 1.10, "t": true, "s": "\u00e9\/\ud83d\ude00\u001f", "o": {"p": {}}}'),
    ('{"lines": [{"a": 1, "o": {"x": 1}}, null, {"a": null, "b": "x", "o": {"y": 2}}], "m": [[{"c": {}}]]}'),
    ('{"alike": [{"a": 1}, {"a": 2, "b": null}], "unlike": [{"a": 1}, {"b": 2}]}');
TABLE event_values;

CREATE PROCEDURE put_odd_payloads() LANGUAGE sql AS $$
    INSERT INTO outbox (payload) VALUES
        ('{"gone": null, "none": [], "kept": 1.10}'), ('{"twice": 1, "b": -0, "twice": 2}'),
        ('{"mixed": [1, 2.5]}'), ('{"mixed": [1, "a"]}'), ('{"nulls": [null]}'),
        ('{"huge": 99999999999999999999}'), ('{"half": "\ud83d"}'), ('[1]'), (' {}'), ('{"a": 1} x'), ('')
$$;
CALL put_odd_payloads();
SELECT value->'schema'->>'type', value->'payload' FROM event_values;
SELECT cdc_alter('shop', '{"defaults": "lossless", "value.converter": "json", "value.schemas.enable": true}');
CALL put_odd_payloads();
SELECT value->'schema'->>'type', value->'payload' FROM event_values;

-- Objects that share no member would grow with the square of their number.
INSERT INTO outbox (payload)
SELECT json_agg(json_build_object('member' || i, i)) FROM generate_series(1, 2000) i;
SELECT value->'schema'->>'type' FROM event_values;

-- Whether random or damaged, a payload is expanded with nothing lost but nulls, or is left alone.
CREATE FUNCTION random_json(depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    kind float8 := CASE WHEN depth = 0 THEN 1 ELSE random() END;
BEGIN
    RETURN CASE
        WHEN depth = 3 OR kind < 0.4
            THEN '{' || concat_ws(', ', '"k' || floor(random() * 2) || '": ' || random_json(depth - 1),
                                  '"\u00e9": ' || random_json(depth - 1)) || '}'
        WHEN kind < 0.6 THEN '[' || random_json(depth - 1) || ',' || random_json(depth - 1) || ']'
        ELSE (ARRAY['null', 'true', '-1', '5000000000', '1.50e3', '"\"\ud83d\ude00\n"', '[]', '{}'])
             [1 + floor(random() * 8)]
    END;
END $$;
SELECT setseed(0.5);
TRUNCATE outbox;
INSERT INTO outbox (id, payload)
SELECT i::text::bytea,
       CASE WHEN i % 4 = 0 THEN overlay(p PLACING '' FROM 1 + floor(random() * length(p))::int FOR 1)
            ELSE p END
FROM (SELECT i, random_json(3) FROM generate_series(1, 2000) i) r(i, p);
SELECT count(*), count(*) FILTER (WHERE expanded) > 500 AS many_expanded,
       bool_and(CASE WHEN expanded
                     THEN jsonb_strip_nulls(value->'payload') = jsonb_strip_nulls(payload::jsonb)
                     ELSE value->>'payload' = payload END) AS same
FROM (SELECT r::jsonb->'value', r::jsonb->'value'->'schema'->>'type' <> 'string',
             (r::jsonb->'headers'->>'id')::bytea
      FROM records() r) e(value, expanded, id)
JOIN outbox USING (id);

-- The members of a logical message keep their types and their order.
SELECT cdc_alter('shop', '{"defaults": "debezium", "key.converter": null,
                           "outbox.message.prefixes": "outbox"}');
SELECT FROM pg_logical_emit_message(true, 'outbox',
    '{"id": 7, "aggregatetype": "Or\u0064er", "aggregateid": 42, "payload": {"zz": 1, "a": "b"}}');
SELECT FROM pg_logical_emit_message(true, 'outbox',
    '{"id": "x", "aggregatetype": "Order", "payload": "{\"a\": 1}"}');
SELECT records();

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
