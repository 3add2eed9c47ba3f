-- Creating, pausing and dropping pipelines, and who may.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

SELECT refusal(format('CALL create_paused(%L)', name))
FROM unnest(ARRAY['', 'Shop', 'a-b', repeat('n', 60), NULL]) name;
SELECT refusal($$CALL create_paused('shop', '{NULL}')$$);
SELECT refusal($$CALL create_paused('shop', options => '{"slot.name": "s"}')$$);
CREATE PUBLICATION cdc_shop;
SELECT refusal($$CALL create_paused('shop')$$);
DROP PUBLICATION cdc_shop;

BEGIN;
CALL create_paused('shop');
ROLLBACK;
SELECT count(*) FROM cdc_status();
SELECT count(*) FROM pg_publication;

CALL create_paused('shop');
SELECT name, state, health, reason, slot_name, publication_name, active, start_lsn, worker_pid
FROM cdc_status();
SELECT refusal($$CALL create_paused('shop', options => '{"topic.prefix": "other"}')$$);
SELECT refusal($$CALL create_paused('two', options => '{"slot.name": "cdc_shop"}')$$);
SELECT refusal($$CALL create_paused('two', options => '{"publication.name": "cdc_shop"}')$$);
SELECT refusal(format('SELECT %s(''absent'')', call))
FROM unnest('{cdc_pause, cdc_resume, cdc_drop, cdc_wait}'::text[]) call;

SELECT cdc_wait('shop');
SELECT refusal($$SELECT cdc_wait('shop', '-1s')$$);
BEGIN;
CREATE TABLE written ();
SELECT refusal($$SELECT cdc_wait('shop')$$);
ROLLBACK;
BEGIN READ ONLY;
SELECT refusal($$SELECT cdc_resume('shop')$$);
ROLLBACK;

-- Nothing on the caller's search_path is run with our privileges.
CREATE FUNCTION trap(text, text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE 'trap'; END $$;
CREATE OPERATOR = (FUNCTION = trap, LEFTARG = text, RIGHTARG = text);
SET search_path = t, public, pg_catalog;
SELECT cdc_wait('shop');
SET search_path = t, public;

CREATE ROLE regress_nobody;
CREATE ROLE regress_monitor IN ROLE pg_monitor;
GRANT USAGE ON SCHEMA t TO PUBLIC;
GRANT EXECUTE ON FUNCTION cdc_drop TO regress_monitor;
SET ROLE regress_nobody;
SELECT count(*) > 0 FROM cdc_options();
SELECT refusal('SELECT cdc_status()');
SET ROLE regress_monitor;
SELECT name, state, cdc_wait(name) FROM cdc_status();
SELECT refusal($$SELECT cdc_pause('shop')$$);
SELECT refusal($$SELECT cdc_drop('shop')$$);
SELECT refusal('TABLE outbox_cdc.pipeline');
SET ROLE pg_write_all_data;
SELECT refusal($$UPDATE outbox_cdc.pipeline SET goal = 'dropped'$$);
RESET ROLE;
SELECT relname FROM pg_class c WHERE relnamespace = 'outbox_cdc'::regnamespace AND relkind = 'r'
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname IN ('require_superuser', 'keep_key'));
DROP OWNED BY regress_monitor;
DROP ROLE regress_nobody, regress_monitor;

SELECT refusal('DROP EXTENSION outbox_cdc');
SELECT refusal('DROP SCHEMA public CASCADE');
BEGIN;
SELECT cdc_drop('shop');
SELECT name, state, reason FROM cdc_status();
SELECT refusal($$SELECT cdc_resume('shop')$$);
COMMIT;
SELECT count(*) FROM cdc_status();
SELECT count(*) FROM pg_publication;
CALL create_paused('shop');

-- A dropped pipeline's names are free at once.
BEGIN;
SELECT cdc_drop('shop');
CALL create_paused('two', options => '{"slot.name": "cdc_shop", "publication.name": "cdc_shop"}');
COMMIT;
SELECT name, slot_name, publication_name FROM cdc_status();

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
