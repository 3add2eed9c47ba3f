-- Logical messages are published only by prefix, and never as cdc_emit()'s.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql
\i :source/sql/include/outbox.psql

CREATE PUBLICATION p;
CREATE FUNCTION send(transactional boolean, prefix text, content text) RETURNS void LANGUAGE sql
    AS 'SELECT pg_logical_emit_message(transactional, prefix, content)';

-- Until a pipeline has been committed it has no slot, so nothing would publish the event.
SELECT refusal($$SELECT cdc_emit('Order', '1', 'Created', '{}')$$);
BEGIN;
CALL create_paused('shop', options => '{"outbox.emit": true}');
SELECT refusal($$SELECT cdc_emit('Order', '1', 'Created', '{}')$$);
COMMIT;

-- The key is not shown, replaced or joined by another, and no ordinary role's query can hold it.
INSERT INTO outbox_cdc.emit_key VALUES (true, '');
SELECT key FROM outbox_cdc.emit_key;
SELECT refusal($$UPDATE outbox_cdc.emit_key SET key = ''$$);
CREATE ROLE regress_backup BYPASSRLS IN ROLE pg_read_all_data;
SET ROLE regress_backup;
SELECT refusal('WITH k AS (TABLE outbox_cdc.emit_key) SELECT (SELECT key FROM k)');
COPY outbox_cdc.emit_key TO stdout;
RESET ROLE;
DROP ROLE regress_backup;

SELECT send(false, 'audit.lone', 'two');
SELECT send(true, 'Audit.login', 'one');
SELECT send(true, 'audit.secret', 'left out');
SELECT send(true, 'other', 'left out');
SELECT send(true, 'audit.' || repeat('x', 1024), 'left out');
SELECT send(true, 'outbox_cdc', repeat('forged', 20));
SELECT send(true, 'outbox_cdc', '');
SELECT count(*) FROM pg_logical_slot_peek_changes('s', NULL, NULL, 'pipeline', 'shop');
SELECT count(*) FROM pg_logical_slot_peek_changes('s', NULL, NULL, 'publication.name', 'p',
                                                  'message.prefix.include.list', '.*');
SELECT regexp_replace(regexp_replace(line, '"version":"[^"]+"', '"version":"V"'),
                      '("(ts_.s|txId|lsn)":|\\")\d+', '\1N', 'g')
FROM records('publication.name', 'p', 'message.prefix.include.list', 'audit\..*',
             'message.prefix.exclude.list', '.*secret') line;

-- Debezium's outbox without a table.
SELECT cdc_alter('shop', '{"outbox.message.prefixes": "outbox", "table.field.event.timestamp": "at",
                           "table.fields.additional.placement": "part:partition,extra:header"}');
SELECT send(false, 'outbox', '{"id": 0, "aggregatetype": "NotTransactional"}');
SELECT send(true, 'outbox', '{"id": 1, "aggregatetype": "Order", "aggregateid": "o1", "type": "Created",
                              "payload": {"total": 1.10}, "at": 1700000000123, "part": 2, "extra": true,
                              "headers": {"tenant": "acme", "cdc_resent": "forged"}}');
SELECT send(true, 'outbox', '{"aggregatetype": "Order", "payload": "text", "at": "2024-01-01T00:00:00Z",
                              "traceparent": "00-ab-cd-01"}');
SELECT records();
SELECT send(true, 'outbox', '[]');
SELECT records();

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
