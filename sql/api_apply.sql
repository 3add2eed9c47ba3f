-- cdc_apply(), cdc_export(), and repeating the other calls.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql
SET client_min_messages = notice;

CREATE FUNCTION revision() RETURNS bigint RETURN (SELECT revision FROM outbox_cdc.pipeline WHERE name = 'shop');
CREATE VIEW listed AS SELECT prrelid::regclass::text FROM pg_publication_rel ORDER BY 1;
CREATE VIEW jobs AS SELECT tbl::text, cause, state FROM outbox_cdc.snapshot ORDER BY 1, id;

-- Applies a document. Neither a repeat nor the export may then change anything.
CREATE FUNCTION apply(document jsonb, target text DEFAULT 'shop') RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    stored bigint;
BEGIN
    document := jsonb_set(document, '{options}',
        '{"kafka.bootstrap.servers": "unused.invalid:9092"}' || coalesce(document->'options', '{}'));
    RETURN QUERY SELECT concat_ws(' ', change, tbl, option, 'from ' || old_value, 'to ' || new_value)
                 FROM cdc_apply(target, document) WHERE option IS DISTINCT FROM 'kafka.bootstrap.servers';
    PERFORM cdc_pause(target);
    stored := revision FROM outbox_cdc.pipeline WHERE name = target;
    ASSERT NOT EXISTS (SELECT FROM cdc_apply(target, document)), 'a repeat has rows';
    ASSERT NOT EXISTS (SELECT FROM cdc_apply(target, cdc_export(target))), 'the export has rows';
    ASSERT stored = revision FROM outbox_cdc.pipeline WHERE name = target, 'there is a new revision';
END $$;
CREATE FUNCTION refused(document text) RETURNS text RETURN refusal(format('SELECT apply(%L)', document));

-- Whether the export makes an equal pipeline under another name.
CREATE FUNCTION can_be_copied() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM apply(cdc_export('shop'), 'copy');
    RAISE USING ERRCODE = 'UNDO0', MESSAGE = (cdc_export('copy') = cdc_export('shop'))::text;
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN SQLERRM::boolean;
END $$;

CREATE TABLE a (id int PRIMARY KEY, email text, note text);
CREATE TABLE b (LIKE a INCLUDING ALL);
CREATE TABLE "Odd ""one"".x" (LIKE a INCLUDING ALL);
CREATE TABLE keyless (id int);
SELECT cdc_create_outbox_table();

-- Creation. Rows have no salt, and the export has it. Values keep their JSON types.
SELECT apply('{"options": {"topic.partitions": 3, "tombstones.on.delete": false, "topic.prefix": null},
    "tables": {"a": {"column.mask.hash.v2.SHA-256.with.salt.pepper": "email"}, "t.\"Odd \"\"one\"\".x\"": {"topic": "odd"}},
    "outboxes": {"t.outbox": {}}}');
SELECT jsonb_pretty(cdc_export('shop')), can_be_copied();
TABLE jobs;

-- Only the text of a value counts. What the document lacks goes, and what was hidden stays so.
SELECT apply('{"options": {"topic.partitions": "3", "topic.prefix": "p"}, "tables": {"t.a": {}, "t.b": {}}}');
TABLE listed;
TABLE jobs;
SELECT * FROM cdc_hidden('shop');
SELECT cdc_unhide('shop', 'a', '{email}');

-- The history has every change since the creation, by whichever call, and no salt.
CREATE ROLE regress_deployer SUPERUSER;
SET ROLE regress_deployer;
SELECT cdc_alter('shop', '{"topic.prefix": "q", "topic.partitions": 3, "column.mask.hash.v2.MD5.with.salt.pepper": "t.b.email"}');
SELECT cdc_set_mismatch_strategy('shop', 'trust_slot'), cdc_add_outbox('shop', 'outbox', '{"route.by.field": "type"}'),
       cdc_remove_table('shop', 'outbox');
RESET ROLE;
SELECT kind, nullif(role, current_user) AS role, detail FROM cdc_history('shop') WHERE kind = 'change';
SELECT cdc_alter('shop', '{"column.mask.hash.v2.MD5.with.salt.pepper": null}'), cdc_unhide('shop', 'b', '{email}');
SELECT count(*) FROM outbox_cdc.history WHERE detail ~ 'pepper';

-- An outbox table that another role has made is not taken, even by a superuser.
ALTER TABLE outbox OWNER TO regress_deployer;
SELECT refusal('SELECT cdc_create_outbox_table()');
ALTER TABLE outbox OWNER TO current_user;
DROP ROLE regress_deployer;

-- Only the result is checked. No order of single calls could swap two topics.
SELECT apply('{"tables": {"t.a": {"topic": "one"}, "t.b": {"topic": "two"}}}');
SELECT apply('{"tables": {"t.a": {"topic": "two"}, "t.b": {"topic": "one"}}}');
SELECT refused('{"tables": {"t.a": {"topic": "same"}, "t.b": {"topic": "same"}}}');
SELECT apply('{"options": {"skipped.operations": "u,d"}, "tables": {"t.a": {}, "t.keyless": {}}}');
SELECT refused('{"tables": {"t.a": {}, "t.keyless": {}}}');
SELECT apply('{"tables": {"t.a": {}, "t.keyless": {"skipped.operations": "u,d"}}}');

-- A table whose own list replaces the pipeline's never has the pipeline's remembered.
SELECT apply('{"options": {"column.exclude.list": "email"}, "tables": {"t.a": {"column.exclude.list": "note"}}}');
SELECT * FROM cdc_hidden('shop');

-- A change of role.
SELECT apply('{"options": {"column.exclude.list": "email"}, "tables": {"t.outbox": {"topic": "rows"}}}');
SELECT apply('{"outboxes": {"t.outbox": {}}}');

-- Bad documents.
SELECT refusal(format('SELECT cdc_apply(''shop'', %L)', document)) FROM unnest(ARRAY[
    NULL, '[]', '"text"', '{"table": {}}', '{"column.mask.hash.v2.MD5.with.salt.pepper": "email"}', '{"options": []}',
    '{"tables": ["t.a"]}', '{"tables": {"t.a": null}}', '{"tables": {"t.absent": {}}}', '{"tables": {"absent.a": {}}}',
    '{"tables": {"1259": {}}}', '{"tables": {"": {}}}', '{"tables": {"a b": {}}}', '{"tables": {"a": {}, "t.a": {}}}',
    '{"tables": {"a": {}}, "outboxes": {"a": {}}}', '{"options": {"topic.prefiks": null}}', '{}']) document;
SELECT refused(document) FROM unnest(ARRAY[
    '{"tables": {"t.listed": {}}}', '{"outboxes": {"t.b": {}}}', '{"options": {"slot.name": "other"}}',
    '{"tables": {"t.a": {"snapshot.mode": "always"}}}']) document;
SELECT refusal($$SELECT cdc_apply('Shop', '{}')$$), refusal($$SELECT cdc_export('absent')$$);
\set SHOW_CONTEXT errors
SELECT cdc_apply('shop', '{"tables": {"t.a": {}, "t.b": {"slot.name": "s"}}}');
\set SHOW_CONTEXT never
SELECT cdc_drop('shop');

-- Lists. A table gets one snapshot, however it comes in and whether or not it stays named.
SELECT apply('{"tables": {"t.a": {"topic": "one"}}}');
SELECT apply('{"options": {"table.include.list": "t.a,t.b"}, "tables": {"t.b": {"topic": "two"}}, "outboxes": {"t.outbox": {}}}');
SELECT tbl, topic FROM cdc_tables() ORDER BY tbl::text;
TABLE listed;
TABLE jobs;
SELECT can_be_copied();

-- One that passes from a list to the publication needs no other snapshot.
SELECT apply('{"tables": {"t.a": {}, "t.b": {}}}');
TABLE jobs;

-- An excluded table is not exported, and does not come back unasked.
SELECT refused('{"options": {"table.exclude.list": "t.b"}, "tables": {"t.a": {}, "t.b": {}}}');
SELECT cdc_alter('shop', '{"table.exclude.list": "t.b"}');
SELECT cdc_export('shop')->'tables', can_be_copied();
SELECT apply('{"tables": {"t.a": {}}}');
TABLE listed;
SELECT cdc_unhide('shop', 'b');

-- Partitions and children.
CREATE TABLE whole (LIKE a INCLUDING ALL) PARTITION BY RANGE (id);
CREATE TABLE part (LIKE a INCLUDING ALL);
CREATE TABLE child (PRIMARY KEY (id)) INHERITS (b);
SELECT apply('{"tables": {"t.whole": {}, "t.part": {"topic": "part", "column.exclude.list": "email"}, "t.b": {}, "t.child": {}}}');
ALTER TABLE whole ATTACH PARTITION part FOR VALUES FROM (0) TO (10);
SELECT cdc_export('shop')->'tables', can_be_copied();
SELECT refused('{"tables": {"t.whole": {}, "t.part": {"topic": "part"}}}');
SELECT apply('{"tables": {"t.whole": {}, "t.part": {"column.exclude.list": "email,note"}}}');
SELECT * FROM cdc_hidden('shop') ORDER BY 1, 2;
SELECT apply('{}');
TABLE listed;
SELECT cdc_drop('shop');

-- A publication of the user's is never altered.
CREATE PUBLICATION p FOR TABLE a, whole, outbox;
SELECT apply('{"options": {"publication.name": "p"}, "tables": {"t.a": {"topic": "one"}, "t.whole": {}}, "outboxes": {"t.outbox": {}}}');
SELECT cdc_export('shop') - 'options', can_be_copied();
SELECT refused('{"options": {"publication.name": "p"}, "tables": {"t.b": {}}, "outboxes": {"t.outbox": {}}}');
SELECT refused('{"options": {"publication.name": "p"}}');
SELECT apply('{"options": {"publication.name": "p"}, "outboxes": {"t.outbox": {}}}');
TABLE listed;
SELECT cdc_drop('shop');
DROP PUBLICATION p;

-- The other calls, a second time.
CREATE PROCEDURE up() LANGUAGE sql AS $$
    SELECT cdc_create('shop', '{a}', '{"kafka.bootstrap.servers": "unused.invalid:9092", "topic.partitions": 3}');
    SELECT cdc_alter('shop', '{"topic.partitions": "3", "topic.prefix": null}');
    SELECT cdc_add_table('shop', 'a'), cdc_add_table('shop', 'whole', '{"topic": "one"}');
    SELECT cdc_add_outbox('shop', cdc_create_outbox_table(), '{"route.by.field": "type"}');
$$;
BEGIN;
CALL up();
SELECT cdc_pause('shop');
COMMIT;
SELECT revision() AS before \gset
CALL up();
SELECT cdc_remove_table('shop', 'b', if_exists => true), cdc_remove_table('shop', to_regclass('absent'), if_exists => true);
SELECT revision() = :before;
SELECT refusal(call) FROM unnest(ARRAY[
    $$SELECT cdc_create('shop', '{a}', '{"kafka.bootstrap.servers": "unused.invalid:9092"}')$$,
    $$SELECT cdc_create('shop', '{b}', '{"kafka.bootstrap.servers": "unused.invalid:9092", "topic.partitions": 3}')$$,
    $$SELECT cdc_create_outbox_table('a')$$, $$SELECT cdc_add_table('shop', 'outbox')$$,
    $$SELECT cdc_add_table('shop', 'a', '{"slot.name": null}')$$, $$SELECT cdc_remove_table('shop', 'part', true)$$,
    $$SELECT cdc_drop('shop', NULL)$$]) call;

CREATE PROCEDURE down() LANGUAGE sql AS $$
    SELECT cdc_remove_table('shop', 'a', if_exists => true);
    SELECT cdc_drop('shop', if_exists => true);
    DROP TABLE IF EXISTS outbox;
$$;
BEGIN;
CALL down();
CALL down();
COMMIT;
CALL down();
BEGIN;
CALL up();
CALL down();
COMMIT;
SELECT count(*) FROM cdc_status();

SET client_min_messages = warning;
DROP FUNCTION revision;
DROP VIEW jobs;
\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
