-- The options of formats are checked at the call, and take no password.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

CREATE TABLE items (id int PRIMARY KEY);
CREATE TABLE outbox (id int, aggregatetype text, aggregateid text, payload bytea);
SELECT refusal($$CALL create_paused('shop', '{}', '{"format": "avro"}')$$);
CALL create_paused('shop');
SELECT refusal($$SELECT cdc_add_table('shop', 'items', '{"format": "avro"}')$$);

SELECT options || E'\n' || refusal(format('SELECT cdc_alter(''shop'', %L)', options))
FROM unnest(ARRAY[
    '{"schema.registry.url": "https://ada:secret@unused.invalid"}',
    '{"schema.registry.url": "https://unused.invalid/?password=secret"}',
    '{"schema.registry.url": "unused.invalid:8081"}',
    '{"schema.registry.url": "http://unused.invalid,"}',
    '{"schema.registry.url": "http://"}',
    '{"schema.registry.user": "ada:secret"}',
    '{"schema.registry.user": "ada"}',
    '{"schema.registry.password": "secret"}',
    '{"schema.registry.password.file": "secret"}',
    '{"schema.registry.url": "http://unused.invalid:8081/a/, https://[::1]", "format": "avro"}',
    '{"schema.registry.url": null}'
]) options;

SELECT refusal($$SELECT cdc_add_outbox('shop', 'outbox', '{"format": "avro"}')$$);
SELECT refusal($$SELECT cdc_add_outbox('shop', 'outbox')$$);

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
