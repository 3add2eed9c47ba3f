-- Columns of the catalog are read by name and type, so one that differs is an error.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

CALL create_paused('shop');

BEGIN;
ALTER TABLE outbox_cdc.pipeline RENAME wal_warn_size TO renamed;
SELECT name FROM cdc_status();
ROLLBACK;

BEGIN;
ALTER TABLE outbox_cdc.progress ALTER known_lsn TYPE text;
SELECT name FROM cdc_status();
ROLLBACK;

-- Its position does not matter.
BEGIN;
ALTER TABLE outbox_cdc.pipeline DROP goal, ADD goal text NOT NULL DEFAULT 'paused';
SELECT name, state FROM cdc_status();
ROLLBACK;

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
