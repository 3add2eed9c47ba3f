-- Options are checked at the call.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

SELECT * FROM cdc_options() WHERE name IN ('skipped.operations', 'slot.name', 'kafka.linger.ms');

SELECT refusal($$SELECT cdc_create('shop')$$);
CALL create_paused('shop');
SELECT options || E'\n' || refusal(format('SELECT cdc_alter(''shop'', %L)', options))
FROM unnest(ARRAY[
    '[]',
    '"text"',
    '{"topic.prefx": "x"}',
    '{"topic.prefx": null}',
    '{"bootstrap.servers": "x:1"}',
    '{"kafka": {"linger.ms": 1}}',
    '{"skipped.operations": ["u"]}',
    '{"skipped.operations": "u,x"}',
    '{"kafka.compression.type": "lz"}',
    '{"tombstones.on.delete": "perhaps"}',
    '{"topic.partitions": 0}',
    '{"topic.partitions": 1.5}',
    '{"topic.partitions": "99999999999999999999"}',
    '{"topic.prefix": "a b"}',
    '{"topic.prefix": ""}',
    '{"kafka.bootstrap.servers": "user:secret@host:1"}',
    '{"kafka.bootstrap.servers": null}',
    '{"kafka.plugin.library.paths": "/tmp/evil.so"}',
    '{"kafka.acks": 0}',
    '{"kafka.sasl.password": "secret"}',
    '{"defaults": "debesium"}',
    '{"time.precision.mode": "Structured"}',
    '{"topic.delimiter": "/"}',
    '{"unavailable.value.placeholder": "hex:f"}',
    '{"message.key.columns": "t.a"}',
    '{"message.key.columns": "t.a:id,"}',
    '{"message.key.columns": "t.a:(id"}',
    '{"slot.name": "other"}',
    '{"publication.name": "other"}']) options;

-- Strings, numbers and booleans all do, choices ignore case, and null resets.
SELECT cdc_alter('shop', '{"topic.partitions": "3", "topic.replicas": 2.0, "format": "JSON",
                           "tombstones.on.delete": false, "slot.name": "cdc_shop"}');
SELECT cdc_alter('shop', '{"topic.replicas": null, "topic.prefix": null}');
SELECT options FROM cdc_status();

CREATE TABLE a (id int PRIMARY KEY);
CREATE TABLE b (id int PRIMARY KEY);
SELECT refusal($$SELECT cdc_add_table('shop', 'a', '{"topic.prefix": "x"}')$$);
SELECT cdc_add_table('shop', 'a', '{"tombstones.on.delete": true}');
SELECT cdc_add_table('shop', 'b');
INSERT INTO a VALUES (1);
INSERT INTO b VALUES (1);
DELETE FROM a;
DELETE FROM b;

-- What a removed table wrote before still has its options.
SELECT cdc_remove_table('shop', 'a');
INSERT INTO a VALUES (2);
SELECT changes('pipeline', 'shop');

-- Added again it starts afresh, and a further call merges.
SELECT cdc_add_table('shop', 'a', '{"skipped.operations": "c"}');
SELECT cdc_add_table('shop', 'a', '{"event.id.header": false}');
INSERT INTO a VALUES (3);
DELETE FROM a WHERE id = 3;
SELECT changes('pipeline', 'shop');

-- A change must suit the tables' own options too.
SELECT cdc_create_outbox_table('outbox');
SELECT cdc_add_outbox('shop', 'outbox', '{"outbox.retention": "1 day"}');
SELECT refusal($$SELECT cdc_alter('shop', '{"origin": "none"}')$$);

-- What another release has stored can be reset.
UPDATE outbox_cdc.pipeline SET options = options || '{"from.later": 1}';
UPDATE outbox_cdc.table_options SET options = options || '{"from.later": 1, "for.tables": 1}';
SELECT cdc_alter('shop', '{"from.later": null, "for.tables": null}');
UPDATE outbox_cdc.table_options SET options = '{"from.later": 1}' WHERE tbl = 'b'::regclass;
SELECT cdc_add_table('shop', 'b', '{"from.later": null}');

-- A list of names may choose a table that could not be added.
CREATE TABLE keyless (id int);
SELECT cdc_alter('shop', '{"table.include.list": "t.keyless"}');
SELECT cdc_alter('shop', '{"skipped.operations": "u,d"}');
SELECT cdc_alter('shop', '{"skipped.operations": null}');
CALL create_paused('listed', options => '{"table.include.list": "t.keyless"}');

-- A table to leave out needs its schema, though it need not exist yet.
SELECT cdc_alter('shop', '{"table.exclude.list": "t.later, keyless"}');
CALL create_paused('bare', options => '{"schema.include.list": "t", "table.exclude.list": "keyless"}');
SELECT cdc_alter('shop', '{"table.exclude.list": "t.later, .*_old"}');
SELECT cdc_alter('shop', '{"table.exclude.list": null}');

-- So does a column that is named with its table, by every way in, and even before there is any table.
CREATE SCHEMA "Empty";
CREATE TABLE t.users (id int PRIMARY KEY, tok text, "a.b" text);
SELECT refusal(format($$CALL create_paused('bare', options => %L)$$, jsonb_build_object('schema.include.list', 'empty', option, 'users.tok')))
FROM unnest(ARRAY['column.exclude.list', 'column.include.list', 'column.mask.with.3.chars', 'column.truncate.to.3.chars',
                  'column.mask.hash.v2.MD5.with.salt.pepper', 'column.mask.as.x', 'column.mask.blank']) AS option;
CALL create_paused('users', '{t.users}');
SELECT cdc_alter('users', '{"column.exclude.list": "tok, users\\.tok"}');
SELECT cdc_add_table('users', 't.users', '{"column.exclude.list": "users.tok"}');
SELECT cdc_apply('users', jsonb_set(cdc_export('users'), '{options,column.exclude.list}', '"users.tok"'));

-- Expressions, and names that do match, are accepted.
SET client_min_messages = error;
SELECT options, refusal(format('SELECT cdc_alter(%L, %L)', 'users', options)) FROM unnest(ARRAY[
    '{"column.exclude.list": "t.k, a.b, a\\.b, (la.er), .*\\.pin, t.later.pin, t\\Wlater.pin"}',
    '{"table.exclude.list": "t\\Wlater, \\Qt.later\\E, ^t.later$, [^_]+_old, t.later,"}']) AS options;

-- A value that is stored already can be repeated, and bars no other change.
UPDATE outbox_cdc.pipeline SET options = options || '{"table.exclude.list": "later", "column.exclude.list": "later.pin"}' WHERE name = 'users';
SELECT cdc_add_table('users', 't.users', '{"column.mask.blank": "tok"}');
UPDATE outbox_cdc.table_options SET options = '{"column.mask.blank": "users.tok"}' WHERE tbl = 't.users'::regclass;
SELECT call, refusal('SELECT ' || call) FROM unnest(ARRAY[
    $$cdc_alter('users', '{"table.exclude.list": "later"}')$$,
    $$cdc_alter('users', '{"table.exclude.list": "later", "column.exclude.list": "later.pin", "flatten": true}')$$,
    $$cdc_add_table('users', 't.users', '{"column.mask.blank": "users.tok", "topic.partitions": 2}')$$,
    $$cdc_apply('users', cdc_export('users') #- '{options,flatten}')$$]) AS call;
SET client_min_messages = warning;

-- A schema to include should exist, though it may be empty.
CALL create_paused('schemas', options => '{"schema.include.list": "empty, emtpy, later_.*"}');
DROP SCHEMA "Empty";

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
