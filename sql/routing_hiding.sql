-- What a pipeline has hidden stays hidden, through DDL and changes of options, until cdc_unhide().
-- Every value that must not go out is "secret". Each change is decoded after all the DDL before it.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/records.psql
\i :source/sql/include/api.psql

CREATE FUNCTION sent(pipeline text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', r->>'topic', r->'key', r->'value'->'after')
    FROM pg_logical_slot_get_changes('s', NULL, NULL, 'pipeline', pipeline), CAST(data AS json) r
$$;

-- Each kind of rule follows its column through renames of the column, the table and the schema.
CREATE SCHEMA u;
CREATE TABLE u.people (id int PRIMARY KEY, gone text, stars text, hashed varchar(4), cut text);
CALL create_paused('names', '{u.people}', '{"column.exclude.list": "u.people.gone",
    "column.mask.with.2.chars": "u.people.stars", "column.truncate.to.1.chars": "u.people.cut",
    "column.mask.hash.v2.MD5.with.salt.pepper": "u\\.people\\.h.*"}');
INSERT INTO u.people VALUES (1, 'secret', 'secret', 'secr', 'secret');
BEGIN;
ALTER TABLE u.people RENAME gone TO a;
ALTER TABLE u.people RENAME stars TO b;
INSERT INTO u.people VALUES (2, 'secret', 'secret', 'secr', 'secret');
ALTER INDEX u.people RENAME TO folk;
INSERT INTO u.folk VALUES (3, 'secret', 'secret', 'secr', 'secret');
COMMIT;
ALTER SCHEMA u RENAME TO v;
INSERT INTO v.folk VALUES (4, 'secret', 'secret', 'secr', 'secret');
ALTER TABLE v.folk SET SCHEMA t;
INSERT INTO folk VALUES (5, 'secret', 'secret', 'secr', 'secret');
DROP SCHEMA v;
SELECT sent('names');

-- A column that comes back under any name that it had is hidden again, and so is a new table.
ALTER TABLE folk DROP a, DROP b, ADD a text, ADD b text, ADD gone text, ADD other text;
INSERT INTO folk VALUES (6, 'secr', 'secret', 'secret', 'secret', 'secret', 'plain');
DROP TABLE folk;
CREATE TABLE folk (id int PRIMARY KEY, other text, b text, a text, stars text);
SELECT cdc_add_table('names', 'folk');
INSERT INTO folk VALUES (7, 'plain', 'secret', 'secret', 'secret');
SELECT sent('names');
SELECT * FROM cdc_hidden('names') WHERE table_name = 't.folk';

-- cdc_unhide() is the way out, also for what is not delivered yet, and the history has it.
INSERT INTO folk VALUES (8, 'plain', 'shown', 'secret', 'secret');
SELECT cdc_unhide('names', 'folk', '{b}');
SELECT sent('names');
SELECT kind, role = current_user, detail FROM cdc_history('names') WHERE kind <> 'change';

-- It shows no other column, not even one that has taken an earlier name of this one.
ALTER TABLE folk RENAME stars TO freed;
ALTER TABLE folk ADD stars text;
SELECT cdc_unhide('names', 'folk', '{freed}');
INSERT INTO folk (id, freed, stars) VALUES (9, 'shown', 'secret');
SELECT sent('names');
SELECT refusal($$SELECT cdc_unhide('names', 'folk', '{nothing}')$$);
SELECT refusal($$SELECT cdc_unhide('names', 'folk', '{NULL}')$$);
SELECT refusal($$SELECT cdc_unhide('names', NULL)$$);
SELECT cdc_drop('names');

-- Columns and tables that come after the pipeline are covered, even within one transaction.
CREATE PUBLICATION p FOR TABLES IN SCHEMA t;
CALL create_paused('later', options => '{"publication.name": "p", "column.exclude.list": "(pin)"}');
BEGIN;
CREATE TABLE cards (id int PRIMARY KEY, pin text, label text);
ALTER TABLE cards RENAME pin TO code;
INSERT INTO cards VALUES (1, 'secret', 'plain');
SAVEPOINT undone;
ALTER TABLE cards RENAME label TO pin;
ROLLBACK TO undone;
INSERT INTO cards VALUES (2, 'secret', 'plain');
COMMIT;

-- A column that is renamed into a rule is hidden from then on, but its older changes are whole.
ALTER TABLE cards RENAME label TO pin;
ALTER TABLE cards RENAME pin TO label;
INSERT INTO cards VALUES (3, 'secret', 'secret');
VACUUM FULL outbox_cdc.hidden;
SELECT sent('later');
SELECT cdc_drop('later');

-- No change of an option shows a column: not a second list, a reset, or a weaker mask.
CREATE TABLE staff (id int PRIMARY KEY, a text, b text, c text, d text, e text);
CALL create_paused('calls', '{staff}', '{"column.mask.with.2.chars": "a", "column.exclude.list": "c",
                                         "column.truncate.to.1.chars": "d"}');
INSERT INTO staff VALUES (1, 'secret', 'secret', 'secret', 'secret', 'plain');
SELECT cdc_alter('calls', '{"column.mask.with.2.chars": "b"}');
SELECT cdc_add_table('calls', 'staff', '{"column.exclude.list": "(none)"}');
SELECT cdc_alter('calls', '{"column.exclude.list": null, "column.truncate.to.1.chars": null,
                            "column.truncate.to.9.chars": "a,d"}');
SELECT sent('calls');
INSERT INTO staff VALUES (2, 'shown', 'secret', 'shown', 'shown', 'plain');
SELECT refusal($$SELECT cdc_unhide('calls', 'staff')$$);
SELECT cdc_unhide('calls', 'staff', '{a, b, c, d}');
SELECT sent('calls');

-- A mask that is added holds for older changes, in which its column had another name.
INSERT INTO staff (id, e) VALUES (3, 'secret');
ALTER TABLE staff RENAME e TO f;
SELECT cdc_add_table('calls', 'staff', '{"column.mask.with.3.chars": "f"}');

-- A table's own options hold when it is removed and added, or another takes its name.
SELECT cdc_remove_table('calls', 'staff');
SELECT cdc_add_table('calls', 'staff');
INSERT INTO staff (id, f) VALUES (4, 'secret');
CREATE TABLE staff_new (id int PRIMARY KEY, f text);
ALTER TABLE staff RENAME TO staff_old;
ALTER TABLE staff_new RENAME TO staff;
SELECT cdc_add_table('calls', 'staff');
INSERT INTO staff VALUES (5, 'secret');
SELECT sent('calls');
SELECT cdc_drop('calls');

-- What an include list has left out does not get in by taking a listed name, or by a reset.
CREATE TABLE listed (id int PRIMARY KEY, name text, pin text);
CALL create_paused('listing', '{listed}', '{"column.include.list": "id,name"}');
INSERT INTO listed VALUES (1, 'plain', 'secret');
ALTER TABLE listed RENAME name TO former;
ALTER TABLE listed RENAME pin TO name;
INSERT INTO listed VALUES (2, 'unlisted', 'secret');
SELECT sent('listing');
SELECT cdc_alter('listing', '{"column.include.list": null}');
SELECT cdc_unhide('listing', 'listed', '{former}');
INSERT INTO listed VALUES (3, 'shown', 'secret');
SELECT sent('listing');
SELECT cdc_drop('listing');

-- A salt can be changed, and changed back. A hashed key stays hashed when keys are spared.
CREATE TABLE logins (login text PRIMARY KEY);
CALL create_paused('keys', '{logins}', '{"column.mask.hash.v2.MD5.with.salt.a": "login"}');
SELECT cdc_alter('keys', '{"column.mask.hash.v2.MD5.with.salt.a": null, "column.mask.hash.v2.MD5.with.salt.b": "login"}');
SELECT cdc_alter('keys', '{"column.mask.hash.v2.MD5.with.salt.b": null, "column.mask.hash.v2.MD5.with.salt.a": "login"}');
SELECT cdc_alter('keys', '{"column.filters.spare.keys": true}');
ALTER TABLE logins RENAME login TO who;
INSERT INTO logins VALUES ('secret');
SELECT replace(sent('keys'), md5('asecret'), 'hash');
SELECT cdc_drop('keys');

-- A partition keeps its root's rules when it leaves, and its own when it joins another.
CREATE TABLE root (id int PRIMARY KEY, pin text, card text) PARTITION BY LIST (id);
CREATE TABLE leaver PARTITION OF root FOR VALUES IN (1);
CREATE TABLE joiner (card text, pin text, id int PRIMARY KEY);
CALL create_paused('parts', '{root, joiner}', '{"column.exclude.list": "t.joiner.card"}');
SELECT cdc_add_table('parts', 'root', '{"column.exclude.list": "pin"}');
ALTER TABLE root RENAME pin TO code;
ALTER TABLE joiner RENAME pin TO code;
CREATE TABLE newer PARTITION OF root FOR VALUES IN (3);
ALTER TABLE root DETACH PARTITION leaver CONCURRENTLY;
ALTER TABLE root ATTACH PARTITION joiner FOR VALUES IN (2);
SELECT cdc_add_table('parts', 'leaver');
INSERT INTO leaver VALUES (1, 'secret', 'plain');
INSERT INTO root VALUES (2, 'secret', 'secret'), (3, 'secret', 'plain');
SELECT sent('parts');
SELECT cdc_drop('parts');

-- What cannot be hidden any more stops the pipeline. It can go on even if the table is gone.
CREATE TABLE typed (id int PRIMARY KEY, pin text);
CALL create_paused('stops', '{typed}', '{"column.mask.with.2.chars": "pin"}');
ALTER TABLE typed RENAME pin TO code;
ALTER TABLE typed ALTER code TYPE int USING 0;
INSERT INTO typed VALUES (1, 1234);
SELECT 'typed'::regclass::oid AS dropped \gset
DROP TABLE typed;
\set VERBOSITY terse
SELECT sent('stops');
SELECT cdc_unhide('stops', :dropped, '{code}');
SELECT sent('stops');
\set VERBOSITY default
SELECT cdc_drop('stops');

-- An outbox's columns are hidden in the same way.
SELECT cdc_create_outbox_table('outbox');
ALTER TABLE outbox ADD customer text DEFAULT 'secret';
CALL create_paused('events');
SELECT cdc_add_outbox('events', 'outbox', '{"table.fields.additional.placement": "customer:envelope",
    "column.truncate.to.1.chars": "t.outbox.customer", "schema.column.defaults": true,
    "replace.null.with.default": true, "value.schemas.enable": true}');
ALTER TABLE outbox RENAME TO events;
INSERT INTO events (aggregatetype, aggregateid, type, payload, customer)
VALUES ('a', 'b', 'c', '{}', 'secret'), ('a', 'b', 'c', '{}', NULL);
SELECT data::json->'value', data LIKE '%secret%'
FROM pg_logical_slot_get_changes('s', NULL, NULL, 'pipeline', 'events');
SELECT cdc_drop('events');

-- An excluded table stays so under a new name, and after leaving an excluded schema or parent.
CREATE SCHEMA w;
CREATE TABLE w.vault (id int PRIMARY KEY);
CREATE TABLE w.parent (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE w.child PARTITION OF w.parent DEFAULT;
CREATE TABLE w.listed (id int PRIMARY KEY);
CREATE SCHEMA private;
CREATE TABLE private.mover (id int PRIMARY KEY);
CALL create_paused('tables', options => '{"schema.include.list": "w,private",
    "table.exclude.list": "w.vault,w.parent,w.listed", "schema.exclude.list": "private"}');
ALTER TABLE w.vault RENAME TO safe;
ALTER TABLE w.parent DETACH PARTITION w.child;
ALTER TABLE private.mover SET SCHEMA w;
INSERT INTO w.safe VALUES (1);
INSERT INTO w.child VALUES (1);
INSERT INTO w.mover VALUES (1);
DROP TABLE w.safe;
CREATE TABLE w.safe (id int PRIMARY KEY);
INSERT INTO w.safe VALUES (1);
SELECT sent('tables');
SELECT refusal($$SELECT cdc_add_table('tables', 'w.mover')$$);
SELECT cdc_unhide('tables', 'w.mover');
SELECT cdc_alter('tables', '{"table.exclude.list": null}');
INSERT INTO w.mover VALUES (2);
INSERT INTO w.safe VALUES (2);
SELECT sent('tables');
SELECT tbl, cause FROM cdc_snapshot_status() WHERE name = 'tables' ORDER BY tbl::text;
SELECT kind, detail FROM cdc_history('tables') WHERE kind <> 'change';
DROP SCHEMA w, private CASCADE;
SELECT cdc_drop('tables');

-- The default of a masked column is in no schema, and stands for no null.
CREATE TABLE defaulted (id int PRIMARY KEY, stars text DEFAULT 'secret', cut text DEFAULT 'secret',
                        hashed text NOT NULL DEFAULT 'secret', other text DEFAULT 'plain');
CALL create_paused('defaults', '{defaulted}', '{"defaults": "debezium", "column.mask.with.2.chars": "stars",
    "column.truncate.to.1.chars": "cut", "column.mask.hash.MD5.with.salt.s": "hashed",
    "replace.null.with.default": true, "include.schema.changes": true}');
ALTER TABLE defaulted ADD more int;
INSERT INTO defaulted VALUES (1, NULL, NULL, DEFAULT, NULL);
DELETE FROM defaulted;
SELECT data LIKE '%secret%', data LIKE '%plain%'
FROM pg_logical_slot_get_changes('s', NULL, NULL, 'pipeline', 'defaults');
SELECT format, text LIKE '%secret%', text LIKE '%plain%'
FROM unnest('{connect, avro, json-schema, postgres}'::text[]) format,
     cdc_schema('defaults', 'defaulted', format) text;

-- The application's DDL needs no right of ours, and works with an option that we do not know.
CREATE ROLE regress_application;
GRANT USAGE, CREATE ON SCHEMA t TO regress_application;
ALTER TABLE defaulted OWNER TO regress_application;
UPDATE outbox_cdc.pipeline SET options = options || '{"of.a.later.release": 1}' WHERE name = 'defaults';
SET ROLE regress_application;
ALTER TABLE defaulted RENAME stars TO renamed;
ALTER TABLE IF EXISTS absent RENAME TO other;
ALTER TABLE logins RENAME TO not_mine;
SELECT cdc_unhide('defaults', 'defaulted');
RESET ROLE;
SELECT column_name FROM cdc_hidden('defaults');
DROP OWNED BY regress_application;
DROP ROLE regress_application;
SELECT cdc_drop('defaults');
CALL forget();

-- A dropped table, whose options are still kept, does not stand in the way of a new exclusion.
CREATE TABLE staying (id int PRIMARY KEY, ssn text);
CREATE TABLE going (id int PRIMARY KEY);
SELECT cdc_create('dropped', '{staying}', '{"kafka.bootstrap.servers": "127.0.0.1:1"}');
SELECT cdc_add_table('dropped', 'going', '{"topic.partitions": 2}');
DROP TABLE going;
SELECT cdc_alter('dropped', '{"column.exclude.list": "t.staying.ssn"}');
SELECT table_name, column_name FROM cdc_hidden('dropped');
SELECT cdc_drop('dropped');
CALL forget();
DROP TABLE staying;

-- The plugin on its own refuses a name that is gone, and hides a column under its older names.
CREATE TABLE alone (id int PRIMARY KEY, ssn text);
INSERT INTO alone VALUES (1, 'secret');
ALTER TABLE alone RENAME ssn TO tax_id;
INSERT INTO alone VALUES (2, 'secret');
SELECT records('{"column.exclude.list": "t.alone.ssn"}');
SELECT records('{"column.mask.hash.MD5.with.salt.pepper": "ssn"}');
SELECT records('{"table.exclude.list": "t.lonely"}');
SELECT records('{"column.exclude.list": "t.alone.tax_id"}');
SELECT records('{"column.exclude.list": "(ssn)"}');

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
