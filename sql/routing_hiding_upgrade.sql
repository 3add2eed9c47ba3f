-- Columns stay hidden that are renamed between a restart on this library and the extension's update.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql

CREATE EXTENSION outbox_cdc SCHEMA public VERSION '0.1';
CREATE TABLE people (id int PRIMARY KEY, ssn text, email text, pin text);
CREATE TABLE vault (id int PRIMARY KEY);

-- The functions refuse to work until the update, so these are the rows that they once wrote.
CREATE PUBLICATION p FOR TABLES IN SCHEMA t;
INSERT INTO outbox_cdc.pipeline (name, goal, changed_by, slot_name, publication_name, owns_publication, options)
VALUES ('old', 'paused', user, 'cdc_old', 'p', false,
        '{"kafka.bootstrap.servers": "unused.invalid:9092", "publication.name": "p",
          "column.exclude.list": "t.people.ssn,t.people.pin", "table.exclude.list": "t.vault"}');
INSERT INTO outbox_cdc.progress (pipeline) SELECT id FROM outbox_cdc.pipeline;
INSERT INTO outbox_cdc.table_options (pipeline, tbl, is_outbox, options)
SELECT id, 'people', false, '{"column.mask.with.2.chars": "email"}' FROM outbox_cdc.pipeline;

INSERT INTO people VALUES (1, 'secret', 'secret', 'secret');
ALTER TABLE people RENAME ssn TO tax_id;
ALTER TABLE people RENAME email TO address;
ALTER TABLE vault RENAME TO safe;
INSERT INTO people VALUES (2, 'secret', 'secret', 'secret');
INSERT INTO safe VALUES (1);
SELECT data::json->'value'->'after' FROM pg_logical_slot_peek_changes('s', NULL, NULL, 'pipeline', 'old');
ALTER TABLE people DROP tax_id, ADD tax_id text;
SELECT count(*) FROM cdc_dead_letters('old');

ALTER EXTENSION outbox_cdc UPDATE;
ALTER TABLE people RENAME TO folk;
INSERT INTO folk VALUES (3, 'secret', 'secret', 'secret');
INSERT INTO safe VALUES (2);
SELECT changes('pipeline', 'old');
SELECT count(*) FROM outbox_cdc.dead_letter;

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
