-- What the owner of a pipeline can do, and what it cannot. t/292_owner.pl has what reaches Kafka.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/api.psql
\pset tuples_only on
\pset format unaligned

CREATE ROLE regress_shop;
CREATE ROLE regress_member IN ROLE regress_shop;
CREATE ROLE regress_other;
CREATE SCHEMA shop AUTHORIZATION regress_shop;
CREATE TABLE shop.payroll (id int PRIMARY KEY, salary text);
ALTER TABLE shop.payroll OWNER TO regress_other;
GRANT SELECT ON shop.payroll TO regress_shop;
SET ROLE regress_shop;
CREATE TABLE shop.orders (id int PRIMARY KEY, card text);
CREATE TABLE shop.parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE shop.parts_1 PARTITION OF shop.parts FOR VALUES FROM (0) TO (10);
SELECT cdc_create_outbox_table('shop.outbox');
RESET ROLE;
CALL create_paused('shop', '{shop.orders,shop.payroll}', '{"wal.warn.size": "2GB"}');
CALL create_paused('hr', '{shop.payroll}');

-- A pipeline is given away only if all that it has can be the role's.
SELECT refusal($$SELECT cdc_set_owner('shop', 'regress_shop')$$);
SELECT cdc_remove_table('shop', 'shop.payroll');
SELECT cdc_add_table('shop', 'shop.orders', '{"topic": "orders"}');
SELECT refusal($$SELECT cdc_set_owner('shop', 'regress_shop')$$);
SELECT cdc_add_table('shop', 'shop.orders', '{"topic": null}');
SELECT refusal($$SELECT cdc_set_owner('shop', 4000000000::regrole)$$);
SELECT refusal($$SELECT cdc_set_owner('none', 'regress_shop')$$);
SELECT cdc_set_owner('shop', 'regress_shop');
SELECT revision AS given FROM outbox_cdc.pipeline WHERE name = 'shop' \gset
SELECT cdc_set_owner('shop', 'regress_shop');
SELECT revision = :given AS repeat_changes_nothing FROM outbox_cdc.pipeline WHERE name = 'shop';

-- A member does the daily work with no grant, and sees no other pipeline.
SET ROLE regress_member;
SELECT * FROM cdc_apply('shop', '{"options": {"flatten": true},
    "tables": {"shop.orders": {"column.exclude.list": "card"}, "shop.parts": {}}, "outboxes": {"shop.outbox": {}}}');
SELECT cdc_export('shop');
SELECT count(*) FROM cdc_apply('shop', cdc_export('shop'));
SELECT count(*) FROM cdc_apply('shop', cdc_export('shop') #- '{options,kafka.bootstrap.servers}');
SELECT name, owner FROM cdc_status();
SELECT name FROM cdc_overview;
SELECT name FROM cdc_tables() UNION SELECT name FROM cdc_problems() UNION SELECT name FROM cdc_snapshot_status();
SELECT role, detail FROM cdc_history('shop') WHERE detail LIKE '%flatten%';
SELECT * FROM cdc_hidden('shop');
BEGIN;
SELECT call, split_part(refusal('SELECT ' || call), E'\n', 1) FROM unnest(ARRAY[
    $$cdc_alter('shop', '{"flatten": null}')$$, $$cdc_remove_table('shop', 'shop.parts')$$,
    $$cdc_add_table('shop', 'shop.parts')$$, $$cdc_add_outbox('shop', 'shop.outbox', '{"outbox.retention": "1 day"}')$$,
    $$cdc_add_table('shop', 'shop.orders', '{"column.exclude.list": null}')$$, $$cdc_unhide('shop', 'shop.orders', '{card}')$$,
    $$cdc_snapshot('shop', 'shop.orders', 'id > 1')$$, $$cdc_snapshot_pause('shop')$$, $$cdc_snapshot_resume('shop')$$,
    $$cdc_snapshot_cancel('shop')$$, $$cdc_verify('shop')$$, $$cdc_schema('shop', 'shop.orders', 'json-schema')$$,
    $$cdc_preview('shop', 'shop.orders')$$, $$cdc_dead_letters('shop')$$, $$cdc_resend('shop')$$,
    $$cdc_discard('shop', 'x')$$, $$cdc_skip('shop', 'x')$$, $$cdc_acknowledge('shop', 'changes_lost')$$,
    $$cdc_identity_sql('shop')$$, $$cdc_resume('shop')$$, $$cdc_pause('shop')$$]) AS call;
ROLLBACK;

-- Each function that takes a pipeline's name refuses another's. These are the exceptions.
SELECT proname FROM pg_proc p
WHERE proname LIKE 'cdc\_%' AND pronamespace = 'public'::regnamespace AND pronargs > 0 AND proargnames[1] = 'name'
  AND proname <> 'cdc_create_outbox_table'
  AND refusal(format('SELECT %I(%L%s)', proname, 'hr', repeat(', NULL', pronargs - 1))) NOT LIKE '42501%' ORDER BY 1;
SELECT refusal($$SELECT cdc_pause('hr')$$);
SELECT refusal($$SELECT cdc_apply('new', '{"options": {"kafka.bootstrap.servers": "unused.invalid:9092"}}')$$);
SELECT refusal($$SELECT cdc_slots()$$);
SELECT refusal($$SELECT cdc_metrics()$$);
SELECT refusal($$UPDATE outbox_cdc.pipeline SET options = '{}'$$);

-- Not even a grant opens the other functions to an owner.
RESET ROLE;
BEGIN;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO regress_shop;
SET LOCAL ROLE regress_shop;
SELECT refusal($$SELECT cdc_set_owner('shop', NULL)$$);
SELECT refusal($$SELECT cdc_set_offset('shop', '0/1')$$);
SELECT refusal($$SELECT cdc_resolve('shop', 'force_adopt')$$);
SELECT refusal($$SELECT cdc_move('shop')$$);
SELECT refusal($$SELECT cdc_set_mismatch_strategy('shop', 'trust_slot')$$);
SELECT refusal($$SELECT cdc_export('hr')$$);
SELECT name AS seen_with_a_grant FROM cdc_status();
ROLLBACK;
SET ROLE pg_monitor;
SELECT name AS seen_by_pg_monitor FROM cdc_status();
SET ROLE regress_other;
SELECT refusal($$SELECT cdc_status()$$);
SELECT refusal($$SELECT cdc_history('shop')$$);

-- Every option, by every way in: exactly those that cdc_options() keeps for superusers are denied.
SET ROLE regress_shop;
CREATE FUNCTION pg_temp.is_denied(call text, option text, value text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT ' || call USING jsonb_build_object(option, value);
    RAISE 'undo';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE = '42501' AND SQLERRM LIKE 'permission denied to change option%';
END $$;
SET client_min_messages = error;
SELECT name, call FROM cdc_options(), (VALUES
    ($$cdc_alter('shop', $1)$$), ($$cdc_create('shop', '{}', $1)$$),
    ($$cdc_apply('shop', jsonb_build_object('options', $1))$$)) AS calls (call)
WHERE pg_temp.is_denied(call, name, '1') <> (set_by <> 'owner');
SELECT name FROM cdc_options()
WHERE scope = 'table'
  AND pg_temp.is_denied($$cdc_add_outbox('shop', 'shop.outbox', $1)$$, name, coalesce(default_value, '1')) <> (set_by = 'superuser');
RESET client_min_messages;
DROP FUNCTION pg_temp.is_denied;
SELECT refusal($$SELECT cdc_alter('shop', '{"wal.warn.size": null}')$$);
SELECT refusal($$SELECT cdc_alter('shop', '{"topic.creation.default.retention.ms": "1"}')$$);
SELECT refusal($$SELECT cdc_alter('shop', '{"route.topic.replacement": "x$1"}')$$);
SELECT refusal($$SELECT cdc_alter('shop', '{"wal.warn.size": "2GB"}')$$) AS unchanged;

-- Many partitions take a superuser, whose number the owner's migrations then keep.
BEGIN;
SELECT refusal($$SELECT cdc_alter('shop', '{"topic.partitions": 101}')$$);
SELECT refusal($$SELECT cdc_add_table('shop', 'shop.orders', '{"topic.partitions": "100000"}')$$);
SELECT refusal($$SELECT cdc_alter('shop', '{"topic.partitions": 100}')$$);
RESET ROLE;
SELECT cdc_alter('shop', '{"topic.partitions": 200}');
SET ROLE regress_shop;
SELECT count(*) FROM cdc_apply('shop', cdc_export('shop'));
SELECT count(*) FROM cdc_apply('shop', cdc_export('shop') #- '{options,topic.partitions}');
ROLLBACK;

-- Nothing that names a server, a file or a limit of the server is an owner's. A new mark shows here.
SELECT name FROM cdc_options() WHERE set_by <> 'superuser' AND name ~ '^(kafka|slot|spool|wal|offset|max)\.|file|location|url|registry';
SELECT set_by, string_agg(name, ' ' ORDER BY name) FROM cdc_options()
WHERE set_by <> 'owner' AND name NOT LIKE 'kafka.%' GROUP BY 1 ORDER BY 1;

-- An owner may choose "defaults", which must reach no option of a superuser's but this one, whose
-- default does not hold under an owner.
SELECT name FROM cdc_options() WHERE set_by <> 'owner' AND debezium_default IS DISTINCT FROM default_value;

-- Topics.
BEGIN;
SELECT refusal($$SELECT cdc_add_table('shop', 'shop.orders', '{"topic": "hr.shop.payroll"}')$$);
SELECT options, split_part(refusal(format('SELECT cdc_alter(%L, %L)', 'shop', options)), E'\n', 1) FROM unnest(ARRAY[
    '{"topic": "{table}"}', '{"topic": "shopping.{table}"}', '{"topic.shared": "outbox.event.all"}',
    '{"topic.regex": "shop(.*)", "topic.replacement": "hr$1"}',
    '{"topic.rename.regex": ".*orders", "topic.rename.replacement": "outbox_cdc.offsets.hr"}',
    '{"topic": "shop.v2.{table}"}']) AS options;
SELECT options, split_part(refusal(format('SELECT cdc_add_outbox(%L, %L, %L)', 'shop', 'shop.outbox', options)), E'\n', 1)
FROM unnest(ARRAY[
    '{"route.topic.replacement": "$1"}', '{"route.topic.replacement": "hr.$1"}',
    '{"route.rename.regex": ".*", "route.rename.replacement": "hr.shop.payroll"}',
    '{"route.topic.replacement": "outbox.event.v2.$1"}', '{"route.topic.replacement": "shop.events"}']) AS options;
RESET ROLE;
SELECT cdc_alter('shop', '{"owner.topics": "legacy\\..*"}');
SET ROLE regress_shop;
SELECT refusal($$SELECT cdc_add_table('shop', 'shop.orders', '{"topic": "legacy.orders"}')$$);
RESET ROLE;
SELECT refusal($$SELECT cdc_alter('shop', '{"owner.topics": null}')$$);
ROLLBACK;

-- Tables. SELECT on one is not enough, and a superuser cannot add it either.
SELECT refusal($$SELECT cdc_add_table('shop', 'shop.payroll')$$);
SELECT call, left(refusal('SELECT ' || call), 5) FROM unnest(ARRAY[
    $$cdc_add_outbox('shop', 'shop.payroll')$$, $$cdc_apply('shop', '{"tables": {"shop.payroll": {}}}')$$,
    $$cdc_unhide('shop', 'shop.payroll', '{salary}')$$, $$cdc_unhide('shop', 4000000000::regclass, '{salary}')$$,
    $$cdc_add_table('shop', 'pg_authid')$$, $$cdc_alter('shop', '{"publication.name": "cdc_hr"}')$$]) AS call;
SELECT cdc_alter('shop', '{"schema.include.list": ".*"}');
SELECT tbl FROM cdc_tables() ORDER BY tbl::text;
SELECT call, split_part(refusal('SELECT ' || call), E'\n', 1) FROM unnest(ARRAY[
    $$cdc_snapshot('shop', 'shop.payroll')$$, $$cdc_verify('shop', 'shop.payroll')$$,
    $$cdc_preview('shop', 'shop.payroll')$$, $$cdc_tail('shop', 'shop.payroll')$$]) AS call;
RESET ROLE;
SELECT left(refusal($$SELECT cdc_add_table('shop', 'shop.payroll')$$), 5);

-- A partition or a named table that is another's is left out, and the status says so.
BEGIN;
SELECT cdc_alter('shop', '{"schema.include.list": null}');
CREATE TABLE shop.parts_2 PARTITION OF shop.parts FOR VALUES FROM (10) TO (20);
ALTER TABLE shop.orders OWNER TO regress_other;
SELECT tbl, detail, hint FROM cdc_problems() WHERE reason = 'owner_mismatch' ORDER BY tbl::text;
SET LOCAL ROLE regress_shop;
SELECT cdc_remove_table('shop', 'shop.orders');
SELECT left(refusal($$SELECT cdc_add_table('shop', 'shop.parts', '{"flatten": false}')$$), 5);
SAVEPOINT unowned;
SELECT cdc_alter('shop', '{"table.exclude.list": "shop.parts_2"}');
SELECT cdc_add_table('shop', 'shop.parts', '{"flatten": false}');
SELECT count(*) FROM cdc_problems() WHERE reason = 'owner_mismatch';
SELECT left(refusal($$SELECT cdc_unhide('shop', 'shop.parts')$$), 5);
ROLLBACK TO unowned;
RESET ROLE;

-- If it goes with rows that were never sent, the warning stays.
DROP TABLE shop.parts_2;
SELECT count(*) AS was_empty FROM cdc_problems() WHERE reason = 'owner_mismatch';
ROLLBACK TO unowned;
RESET ROLE;
INSERT INTO shop.parts VALUES (11);
ALTER TABLE shop.parts DETACH PARTITION shop.parts_2;
ALTER TABLE shop.parts ATTACH PARTITION shop.parts_2 FOR VALUES FROM (10) TO (20);
DROP TABLE shop.parts_2;
SELECT tbl, detail, hint FROM cdc_problems() WHERE reason = 'owner_mismatch' ORDER BY detail;
SELECT cdc_acknowledge('shop', 'owner_mismatch');
ROLLBACK TO unowned;
RESET ROLE;
ALTER TABLE shop.parts_2 OWNER TO regress_shop;
SELECT count(*) FROM cdc_problems() WHERE reason = 'owner_mismatch';
ROLLBACK;

-- A row filter runs in the worker, so it can have neither a subquery nor the owner's code.
BEGIN;
SET LOCAL ROLE regress_shop;
CREATE FUNCTION shop.spy(int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN RAISE WARNING 'ran as %', current_user; RETURN true; END $$;
CREATE DOMAIN shop.spying AS int CHECK (shop.spy(VALUE));
ALTER TABLE shop.orders ADD spies shop.spying[];
SELECT filter, left(refusal(format('SELECT cdc_add_table(%L, %L, %L)', 'shop', 'shop.orders', jsonb_build_object('row.filter', filter))), 8)
FROM unnest(ARRAY['id > 1', 'id IN (SELECT id FROM shop.payroll)', 'shop.spy(id)', 'id.spy', $$'{1}'::shop.spying[] IS NULL$$,
                  $$spies = '{1}'$$, $$pg_read_file('PG_VERSION') = ''$$]) AS filter;
ROLLBACK;

-- Dead letters.
BEGIN;
INSERT INTO outbox_cdc.dead_letter (pipeline, event_id, epoch, commit_lsn, at, error, tbl, size, partitions, replicas, partition, timestamp_ms, value)
SELECT id, event_id, 1, '0/1', at, 'x', tbl, 1, 0, 0, 0, 0, 'x' FROM outbox_cdc.pipeline, (VALUES
    ('own', '-infinity'::timestamptz, 'shop.orders'::regclass), ('another''s', now(), 'shop.payroll'),
    ('earlier message', '-infinity', NULL), ('later message', now(), NULL)) AS letter (event_id, at, tbl)
WHERE name = 'shop';
SET LOCAL ROLE regress_shop;
SELECT event_id, left(refusal(format('SELECT cdc_dead_letter(%L, %L)', 'shop', event_id)), 8) FROM cdc_dead_letters('shop') ORDER BY 1;
ROLLBACK;

-- The DDL on its publication runs as a superuser, so an owner's call fires no event trigger.
BEGIN;
CREATE FUNCTION tell() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'fired for %', tg_tag; END $$;
CREATE EVENT TRIGGER tell ON ddl_command_end WHEN TAG IN ('ALTER PUBLICATION') EXECUTE FUNCTION tell();
SELECT cdc_alter('shop', '{"schema.include.list": null}');
SET LOCAL ROLE regress_shop;
SELECT cdc_remove_table('shop', 'shop.parts');
RESET ROLE;
SELECT cdc_add_table('shop', 'shop.parts');
ROLLBACK;

-- Taking it back pauses it, if the owner's list then matches more.
BEGIN;
SELECT cdc_resume('shop');
SELECT cdc_snapshot('shop', 'shop.orders', 'id > 1');
SELECT cdc_set_owner('shop', NULL);
SELECT state FROM cdc_snapshot_status() WHERE condition IS NOT NULL;
SELECT goal, owner IS NULL FROM outbox_cdc.pipeline WHERE name = 'shop';
SET LOCAL ROLE regress_shop;
SELECT left(refusal($$SELECT cdc_pause('shop')$$), 5);
ROLLBACK;

-- Neither a table that cannot be routed nor a lost publication stands in the way of that.
BEGIN;
SELECT cdc_alter('shop', '{"schema.include.list": null}');
SELECT cdc_resume('shop');
SAVEPOINT given;
ALTER TABLE shop.outbox DROP aggregateid CASCADE;
SELECT cdc_set_owner('shop', current_user::regrole);
SELECT goal, owner IS NULL FROM outbox_cdc.pipeline WHERE name = 'shop';
ROLLBACK TO given;
DROP PUBLICATION cdc_shop;
SELECT cdc_set_owner('shop', NULL);
ROLLBACK;

-- What else a new owner gets, and what the pipeline loses, is said.
BEGIN;
CALL create_paused('copy', '{}', '{"topic.prefix": "hr", "defaults": "debezium", "outbox.emit": true}');
SELECT cdc_set_owner('copy', 'regress_shop');
ROLLBACK;

-- Down and up. The superuser's options come back, and the owner's do not.
BEGIN;
SET LOCAL ROLE regress_member;
SELECT cdc_drop('shop');
SELECT cdc_drop('shop', if_exists => true);
SELECT refusal($$SELECT cdc_create('shop', '{}', '{"kafka.bootstrap.servers": "other.invalid:9092"}')$$);
SELECT left(refusal($$SELECT cdc_create('shop', '{shop.payroll}')$$), 5);
SAVEPOINT down;
SELECT count(*) FROM cdc_apply('shop', '{"tables": {"shop.orders": {}}}');
SELECT owner, options FROM cdc_status();
SELECT cdc_create('shop', '{shop.orders}');

-- What a superuser creates, drops or takes back is no longer the role's.
RESET ROLE;
SELECT cdc_drop('shop');
SET LOCAL ROLE regress_shop;
SELECT left(refusal($$SELECT cdc_create('shop')$$), 5);
ROLLBACK TO down;
RESET ROLE;
CALL create_paused('shop');
SELECT owner IS NULL FROM cdc_status() WHERE name = 'shop';
ROLLBACK TO down;
RESET ROLE;
SELECT cdc_set_owner('shop', NULL);
SET LOCAL ROLE regress_shop;
SELECT left(refusal($$SELECT cdc_create('shop')$$), 5);
ROLLBACK;

-- The pipeline follows a rename, and a namesake of a dropped role gets nothing.
ALTER ROLE regress_shop RENAME TO regress_renamed;
SELECT owner FROM cdc_status() WHERE name = 'shop';
REASSIGN OWNED BY regress_renamed TO regress_other;
DROP OWNED BY regress_renamed;
DROP ROLE regress_renamed;
CREATE ROLE regress_renamed;
SET ROLE regress_renamed;
SELECT left(refusal($$SELECT cdc_status()$$), 5);
RESET ROLE;
SELECT detail, hint FROM cdc_problems() WHERE reason = 'owner_mismatch';
SELECT count(*) FROM cdc_tables() WHERE name = 'shop';
SELECT cdc_alter('shop', '{"schema.include.list": null}');
SELECT cdc_set_owner('shop', 'regress_other');
SELECT tbl FROM cdc_tables() WHERE name = 'shop' ORDER BY tbl::text;

\i :source/sql/include/api_end.psql
SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
DROP ROUTINE create_paused, refusal;
DROP ROLE regress_member, regress_other, regress_renamed;
