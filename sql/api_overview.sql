-- The view cdc_overview. t/291_look.pl has it in an outage.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/api.psql
\pset format unaligned

SELECT date_trunc('second', clock_timestamp()) AS began \gset
CALL create_paused('shop');
SELECT name, state, since BETWEEN :'began' AND clock_timestamp() AS is_recent FROM cdc_overview;

-- Neither another pause nor a change of options makes the pause younger.
UPDATE outbox_cdc.pipeline SET goal_since = '2020-01-01 12:00:00.9Z';
SELECT cdc_pause('shop'), cdc_alter('shop', '{"flatten": true}');
SELECT since = '2020-01-01 12:00:00Z' AS is_unchanged FROM cdc_overview;

-- A failure dates from its entry in the history, and the longest name gives way to the other columns.
BEGIN;
SET LOCAL DateStyle = 'Postgres, MDY';
SET LOCAL TimeZone = 'UTC';
CALL create_paused('long_' || repeat('x', 50) || '_end');
UPDATE outbox_cdc.progress SET failed_revision = revision, failure_reason = 'replica_identity_missing', failure_message = 'm'
FROM outbox_cdc.pipeline WHERE id = pipeline;
INSERT INTO outbox_cdc.history (pipeline, at, kind, role, detail)
SELECT id, at, 'failure', 'r', 'd' FROM outbox_cdc.pipeline, unnest('{2021-01-01Z,2021-02-03Z}'::timestamptz[]) AS at;
SELECT name ~ '^long_x+\.\.\.x+_end$' AS is_shortened, state, health, reason, since FROM cdc_overview;
SELECT max(length(name)) + max(length(state)) + max(length(health)) + max(length(reason)) + max(length(since::text))
       + greatest(max(length(lag)), length('lag')) + greatest(max(length(retained)), length('retained')) + 7 * 3 - 1 AS width
FROM cdc_overview;
ROLLBACK;

-- It goes by the right to call cdc_status().
BEGIN;
CREATE ROLE regress_watcher;
SET LOCAL ROLE regress_watcher;
SELECT refusal('TABLE cdc_overview');
RESET ROLE;
GRANT EXECUTE ON FUNCTION cdc_status TO regress_watcher;
SET LOCAL ROLE regress_watcher;
SELECT name FROM cdc_overview;
SET LOCAL ROLE pg_monitor;
SELECT name FROM cdc_overview;
ROLLBACK;

-- An update can create cdc_status() anew, and leave the view alone.
BEGIN;
ALTER EXTENSION outbox_cdc DROP FUNCTION cdc_status;
DROP FUNCTION cdc_status;
ROLLBACK;

\i :source/sql/include/api_end.psql
DROP ROUTINE create_paused, refusal;
