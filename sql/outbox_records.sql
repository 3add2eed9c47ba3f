-- The record of an outbox row, under each of the router's options.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql
\i :source/sql/include/outbox.psql

CALL create_paused('shop');
SELECT cdc_create_outbox_table();
SELECT cdc_add_outbox('shop', 'outbox');
ALTER TABLE outbox ALTER id SET DEFAULT '00000000-0000-0000-0000-000000000001', DROP CONSTRAINT outbox_pkey;
CREATE PROCEDURE put(payload jsonb, headers jsonb DEFAULT NULL) LANGUAGE sql AS $$
    INSERT INTO outbox (aggregatetype, aggregateid, type, payload, headers, created_at)
    VALUES ('Order', 'o"1', 'Created', payload, headers, '2024-01-02 03:04:05.678901+02')
$$;

CALL put('{"b": 1.10, "a": null}');
CALL put(NULL);
CALL put('"text"', '{"traceparent": "00-ab-cd-01", "n": 1, "o": {"k": []}, "none": null, "id": "forged"}');
SELECT records();
SELECT cdc_add_outbox('shop', 'outbox', '{"table.field.event.headers": "none"}');
CALL put('0', '{"left": "out"}');
SELECT records();

-- Only inserts are events, even those that are deleted at once.
BEGIN;
CALL put('1');
DELETE FROM outbox;
COMMIT;
CALL put('2');
UPDATE outbox SET type = 'Changed';
TRUNCATE outbox;
SELECT records();
CALL put('3');
UPDATE outbox SET type = 'Changed';
SELECT cdc_add_outbox('shop', 'outbox', '{"table.op.invalid.behavior": "fatal"}');
SELECT records();
SELECT cdc_add_outbox('shop', 'outbox', '{"table.op.invalid.behavior": "error", "skipped.operations": "c"}');
SELECT records();

-- Shows the same rows under other options, without consuming them.
CREATE FUNCTION under(tbl regclass, options jsonb) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cdc_add_outbox('shop', tbl, options);
    RETURN QUERY SELECT regexp_replace(data, ',?"cdc_event_id":"[^"]*"', '')
                 FROM pg_logical_slot_peek_changes('s', NULL, NULL, 'pipeline', 'shop');
    PERFORM cdc_add_outbox('shop', tbl, jsonb_object_agg(key, NULL)) FROM jsonb_each(options);
END $$;

CALL put('{"b": 1.10, "a": null, "e": [], "o": {"x": null, "l": [null, []]}}');
CALL put(NULL);
SELECT under('outbox', '{"key.converter": "org.apache.kafka.connect.json.JsonConverter",
                         "value.converter": "json", "outbox.type.header": false}');
SELECT under('outbox', '{"value.converter": "json", "table.expand.json.payload": true,
                         "route.tombstone.on.empty.payload": true}');
SELECT under('outbox', '{"table.expand.json.payload": true, "table.json.payload.null.behavior": "ignore",
                         "table.json.payload.empty.array.behavior": "ignore"}');
SELECT under('outbox', '{"table.field.event.timestamp": "created_at", "table.fields.additional.placement":
                         "type:header:eventType, created_at:header, type:envelope, created_at:envelope:at"}');
SELECT under('outbox', '{"route.by.field": "type", "route.topic.regex": "(?i)(C)(?<rest>REAT)(?:ed|ing)",
                         "route.topic.replacement": "${rest}.$1\\1.$0"}');
SELECT DISTINCT record::json->>'topic' FROM unnest(ARRAY['outbox\.event\.(.*)', 'event']) regex,
    under('outbox', jsonb_build_object('route.rename.regex', regex, 'route.rename.replacement', 'new.$0')) record
ORDER BY 1;
SELECT count(*) FROM records();

-- Other names and types; stored bytes go out as they are.
CREATE TYPE kind AS ENUM ('thing');
CREATE TABLE events (n bigint, kind kind, k int, body text, doc json, raw bytea, part smallint,
                     at timestamp, tracingspancontext text) PARTITION BY RANGE (n);
CREATE TABLE events_1 (tracingspancontext text, at timestamp, part smallint, raw bytea, doc json,
                       body text, k int, kind kind, n bigint);
ALTER TABLE events ATTACH PARTITION events_1 DEFAULT;
SELECT cdc_add_outbox('shop', 'events', '{"table.field.event.id": "n", "route.by.field": "kind",
    "table.field.event.key": "k", "table.field.event.payload": "body", "table.field.event.timestamp": "at",
    "table.fields.additional.placement": "part:partition,absent:header",
    "table.field.additional.missing": "ignore"}');
INSERT INTO events VALUES
    (1, 'thing', 7, E'{"not": json}\n', E'{ "a" :\n 1.0e2 }', '\x00ff', 3, '1970-01-01 00:00:01',
     E'#Tue Jan 02 03:04:05 UTC 2024\r\ntraceparent=00-ab-cd-01\r\ntracestate=k\\=v\r\nother=1\r\n'),
    (2, 'thing', NULL, ' ', '[]', '', NULL, 'infinity', '00-ef-01-00');
SELECT under('events', '{"table.expand.json.payload": true}');
SELECT under('events', '{"key.converter": "json", "route.tombstone.on.empty.payload": true}');
SELECT cdc_add_outbox('shop', 'events', '{"table.field.event.payload": "doc"}');
SELECT under('events', '{"value.converter": "json"}');
SELECT cdc_add_outbox('shop', 'events', '{"table.field.event.payload": "raw"}');
SELECT under('events', '{"value.converter": "io.debezium.converters.BinaryDataConverter"}');
SELECT count(*) FROM records();

-- Expansion takes what is JSON, and only that. A string shows that it was left alone.
SELECT cdc_add_outbox('shop', 'events', '{"table.field.event.payload": "body",
                                          "table.expand.json.payload": true}');
INSERT INTO events (n, kind, body) SELECT n, 'thing', body FROM unnest(ARRAY[
    ' [ -0.5E+3 , true,"\u00e9\"" ] ', '{}', '1', '[01]', '[1,]', '{"a"}', '{"a":1', '[1] x', '["\x"]',
    '[-]', '[1.]', '[nul]', E'["\t"]', '{1:2}']) WITH ORDINALITY t (body, n);
SELECT record::json->'value' FROM records() record;

-- The column of the trace context can be chosen. The other tracing options change nothing.
INSERT INTO events (n, kind, body, tracingspancontext) VALUES (1, 'thing', '00-b0-d1-01', '00-5a-a1-01');
SELECT options, (SELECT record::json->'headers' FROM under('events', options) record)
FROM unnest(ARRAY['{"tracing.span.context.field": "body"}', '{"tracing.span.context.field": "none"}',
                  '{"tracing.operation.name": "relay"}',
                  '{"tracing.with.context.field.only": false}']::jsonb[]) options;
SELECT refusal($$SELECT under('events', '{"tracing.span.context.field": "absent"}')$$);

-- Either option lets a placement name a column that does not exist.
SELECT refusal($$SELECT cdc_add_outbox('shop', 'events', '{"table.field.additional.missing": null}')$$);
SELECT cdc_add_outbox('shop', 'events', '{"table.field.additional.missing": null,
    "table.fields.additional.error.on.missing": false,
    "table.fields.additional.placement": "absent:header,kind:header"}');
SELECT record::json->'headers' FROM records() record;

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
