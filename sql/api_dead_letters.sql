-- Arguments of the functions for dead letters, and who may call them.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

CALL create_paused('shop', options => '{"errors.policy": "dead_letter"}');
SELECT dead_letters, cdc_resend(name) FROM cdc_status();
SELECT * FROM cdc_dead_letters('shop');
SELECT refusal(format('SELECT %s', call))
FROM unnest(ARRAY[
    $$cdc_alter('shop', '{"errors.policy": "ignore"}')$$,
    $$cdc_dead_letters('absent')$$,
    $$cdc_dead_letters(NULL)$$,
    $$cdc_dead_letter('shop', 'none')$$,
    $$cdc_resend('shop', 'none')$$,
    $$cdc_resend(NULL)$$,
    $$cdc_discard('shop', 'none')$$,
    $$cdc_discard('shop', NULL)$$]) call;

-- They hold row data, so a monitor sees only how many there are.
CREATE ROLE regress_monitor IN ROLE pg_monitor;
GRANT USAGE ON SCHEMA t TO regress_monitor;
SET ROLE regress_monitor;
SELECT dead_letters FROM cdc_status();
SELECT refusal(format('SELECT %s', call))
FROM unnest(ARRAY[
    $$cdc_dead_letters('shop')$$,
    $$cdc_dead_letter('shop', 'none')$$,
    $$cdc_resend('shop')$$,
    $$cdc_discard('shop', 'none')$$,
    $$value FROM outbox_cdc.dead_letter$$]) call;
RESET ROLE;

-- A grant lets a role read them, but not change them.
GRANT EXECUTE ON FUNCTION cdc_dead_letters, cdc_resend, cdc_discard TO regress_monitor;
SET ROLE regress_monitor;
SELECT refusal(format('SELECT %s', call))
FROM unnest(ARRAY[
    $$cdc_dead_letters('shop')$$,
    $$cdc_resend('shop')$$,
    $$cdc_discard('shop', 'none')$$]) call;
RESET ROLE;
DROP OWNED BY regress_monitor;
DROP ROLE regress_monitor;

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
