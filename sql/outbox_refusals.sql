-- What cannot be an outbox, and routes that lead nowhere.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql
\i :source/sql/include/outbox.psql

CALL create_paused('shop');
CREATE TABLE usual (id uuid, aggregatetype text, aggregateid text, type text, payload jsonb, n int);
CREATE TABLE bare (id uuid, aggregatetype text, aggregateid text);
SELECT refusal($$SELECT cdc_add_outbox('shop', 'bare')$$);
SELECT options || E'\n' || refusal(format('SELECT cdc_add_outbox(''shop'', ''usual'', %L)', options))
FROM unnest(ARRAY[
    '{"table.field.event.key": "absent"}',
    '{"table.field.event.type": "absent"}',
    '{"column.include.list": "id, aggregateid, type, payload"}',
    '{"table.field.event.payload": "n"}',
    '{"route.by.field": "payload"}',
    '{"table.field.event.timestamp": "type"}',
    '{"table.field.event.headers": "type"}',
    '{"table.field.event.schema.version": "type"}',
    '{"table.fields.additional.placement": "type:partition"}',
    '{"table.fields.additional.placement": "absent:header"}',
    '{"table.fields.additional.placement": "type:footer"}',
    '{"table.fields.additional.placement": "type:header:id"}',
    '{"route.topic.regex": "(unclosed"}',
    '{"route.topic.regex": "a)|(b"}',
    '{"route.topic.regex": "\\bword"}',
    '{"route.topic.regex": "(.*)"}',
    '{"outbox.retention": "soon"}',
    '{"outbox.retention": "-1 day"}',
    '{"outbox.retention": "PT1H"}',
    '{"outbox.emit": true}']) options;

SELECT cdc_add_outbox('shop', 'usual', '{"outbox.retention": 0}');
SELECT refusal($$SELECT cdc_add_table('shop', 'usual')$$);
SELECT refusal($$SELECT cdc_alter('shop', '{"route.by.field": "absent"}')$$);
SELECT cdc_create_outbox_table('t."Second; one"');
SELECT cdc_add_table('shop', '"Second; one"');
SELECT refusal($$SELECT cdc_add_outbox('shop', '"Second; one"')$$);
SELECT refusal($$INSERT INTO "Second; one" (aggregatetype, aggregateid, type) VALUES ('a b', '', '')$$)
    LIKE '23514%';
SELECT refusal($$SELECT cdc_skip('shop', '00000001-0000000000000000-000000000010')$$);

-- The topic of one route under some options, or the error, which never quotes the route.
CREATE PROCEDURE put(route text, options jsonb DEFAULT '{}') LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_replication_slot_advance('s', pg_current_wal_flush_lsn());
    PERFORM cdc_add_outbox('shop', 'usual', options);
    INSERT INTO usual (aggregatetype) VALUES (route);
END $$;
CREATE VIEW topic AS SELECT record::json->>'topic' FROM records() record;
CALL put(NULL); TABLE topic;
CALL put(''); TABLE topic;
CALL put('a b'); TABLE topic;
CALL put('é'); TABLE topic;
CALL put(repeat('x', 237)); TABLE topic;
CALL put(repeat('x', 300)); TABLE topic;
CALL put('é-1', '{"route.topic.regex": ".-(?<routedByValue>\\d)"}'); TABLE topic;
CALL put('elsewhere'); TABLE topic;
CALL put('elsewhere', '{"outbox.allowed.topics": "outbox\\..*, else[w,]{1,2}here"}'); TABLE topic;
CALL put('orders', '{"route.topic.regex": null, "route.topic.replacement": "${routedByValue}"}'); TABLE topic;
CALL put('orders', '{"outbox.allowed.topics": null}'); TABLE topic;
CALL put('shop.public.customers'); TABLE topic;
CALL put('..'); TABLE topic;
CALL put('__consumer_offsets', '{"outbox.allowed.topics": ".*"}'); TABLE topic;
CALL put('outbox_cdc.offsets.other'); TABLE topic;
SELECT cdc_alter('shop', '{"offset.topic": "positions"}');
CALL put('positions'); TABLE topic;

-- A column that goes later.
ALTER TABLE usual DROP payload;
CALL put('orders'); TABLE topic;

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
