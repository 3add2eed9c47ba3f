-- Arguments of the functions that repair or examine a pipeline, and who may call them.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

CALL create_paused('shop');
SELECT refusal(format('SELECT %s', call))
FROM unnest(ARRAY[
    $$cdc_set_mismatch_strategy('absent', 'fail')$$,
    $$cdc_set_offset('absent', '0/1')$$,
    $$cdc_resolve('absent', 'adopt')$$,
    $$cdc_history('absent')$$,
    $$cdc_check('absent')$$,
    $$cdc_set_mismatch_strategy('shop', NULL)$$,
    $$cdc_set_offset('shop', NULL)$$,
    $$cdc_resolve('shop', NULL)$$,
    $$cdc_history(NULL)$$,
    $$cdc_check(NULL)$$,
    $$cdc_set_mismatch_strategy('shop', 'trust_nobody')$$,
    $$cdc_resolve('shop', 'hope')$$,
    $$cdc_alter('shop', '{"wal.limit.size": "lots"}')$$,
    $$cdc_alter('shop', '{"offset.topic": "no spaces"}')$$]) call;

-- The hint has the end of the WAL, which varies.
SELECT split_part(refusal(format('SELECT cdc_set_offset(''shop'', %L)', lsn)), E'\n', 1)
FROM unnest('{0/0, FFFF/0}'::text[]) lsn;

SELECT cdc_alter('shop', '{"wal.limit.action": "read_only"}');
SELECT cdc_alter('shop', '{"offset.storage": "none"}');
SELECT refusal($$SELECT cdc_set_offset('shop', '0/1')$$);
SELECT cdc_alter('shop', '{"offset.storage": null}');

BEGIN;
SELECT cdc_set_offset('shop', '0/1');
SELECT offset_lsn FROM cdc_status();
SELECT kind, detail FROM cdc_history('shop') WHERE kind <> 'change';
SELECT cdc_resume('shop');
SELECT refusal($$SELECT cdc_resolve('shop', 'adopt')$$);
ROLLBACK;
SELECT state, offset_lsn, (SELECT count(*) FROM cdc_history(name) WHERE kind <> 'change') FROM cdc_status();

CREATE ROLE regress_nobody;
CREATE ROLE regress_monitor IN ROLE pg_monitor;
GRANT USAGE ON SCHEMA t TO PUBLIC;
SET ROLE regress_nobody;
SELECT refusal(format('SELECT %s', call))
FROM unnest(ARRAY['cdc_slots()', $$cdc_history('shop')$$, $$cdc_check('shop')$$]) call;
RESET ROLE;

-- A grant is not enough for those that change something.
GRANT EXECUTE ON FUNCTION cdc_set_mismatch_strategy, cdc_set_offset, cdc_resolve TO regress_monitor;
SET ROLE regress_monitor;
SELECT refusal(format('SELECT %s', call))
FROM unnest(ARRAY[
    'cdc_slots()',
    $$cdc_history('shop')$$,
    $$cdc_set_mismatch_strategy('shop', 'trust_slot')$$,
    $$cdc_set_offset('shop', '0/1')$$,
    $$cdc_resolve('shop', 'adopt')$$]) call;
RESET ROLE;
DROP OWNED BY regress_monitor;
DROP ROLE regress_nobody, regress_monitor;

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
