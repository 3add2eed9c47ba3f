-- Excluding, masking, hashing and truncating columns, and skipping updates that change none.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/records.psql
\i :source/sql/include/api.psql

CREATE PUBLICATION p FOR TABLES IN SCHEMA t;
CREATE TABLE people (id int PRIMARY KEY, email varchar(12), note text, photo bytea, age int);
ALTER TABLE people REPLICA IDENTITY FULL;
INSERT INTO people VALUES (1, 'ada@x.org', 'äöü and more', '\x01020304', 36), (2, NULL, NULL, NULL, NULL);
UPDATE people SET age = 37 WHERE id = 1;

SELECT records('{"column.exclude.list": "t.people.email, PHOTO,.*\\.no.e"}');
SELECT records('{"column.include.list": "t\\.people\\.(id|age)"}');
SELECT records('{"column.mask.with.3.chars": "email", "column.truncate.to.2.chars": "note,photo,email"}');
SELECT records('{"column.exclude.list": "age", "skip.messages.without.change": true}');
SELECT count(*) FROM records('{"skip.messages.without.change": true}');

-- Space around an expression is not part of it.
SELECT records('{"column.exclude.list": " .*mail ,\n\tno.e , pho.o "}') LIMIT 1;

-- Of two truncations the shorter counts.
SELECT records('{"column.truncate.to.2.chars": "email", "column.truncate.to.100.chars": "email,note"}') LIMIT 1;

-- A hash is of the salt and the value, and is cut to the column's length.
SELECT r->'value'->'after'->>'email' = left(encode(sha256('pepperada@x.org'), 'hex'), 12),
       r->'value'->'after'->>'note' = md5('a.b'::bytea || '\xaced000574000f' || convert_to('äöü and more', 'UTF8'))
FROM peek('{"column.mask.hash.v2.SHA-256.with.salt.pepper": "email",
            "column.mask.hash.md5.with.salt.a.b": "note"}') r LIMIT 1;
SELECT f->>'field', f->'parameters'
FROM (SELECT peek('{"column.mask.with.3.chars": "email", "column.truncate.to.2.chars": "note",
                    "value.schemas.enable": true}') LIMIT 1) AS p (r),
     json_array_elements(r->'value'->'schema'->'fields'->1->'fields') f;

-- What cannot be hidden is not sent.
SELECT records('{"column.mask.with.3.chars": "age"}');
CALL forget();

-- Nor does a key give it away, or the header of a key change.
CREATE TABLE accounts (email text PRIMARY KEY, n int);
INSERT INTO accounts VALUES ('ada@x.org', 1);
UPDATE accounts SET email = 'ada@y.org';
SELECT records('{"column.mask.hash.v2.MD5.with.salt.s": "email"}');
SELECT records('{"column.exclude.list": "email"}');
SELECT records('{"column.exclude.list": "email", "column.filters.spare.keys": true}') LIMIT 1;
CALL forget();

-- Cut to two digits, the hashes of these two keys are equal.
CREATE TABLE codes (code varchar(2) PRIMARY KEY);
INSERT INTO codes SELECT unnest(array_agg(n::text ORDER BY n)) FROM generate_series(10, 99) n
GROUP BY left(md5('s' || n), 2) HAVING count(*) > 1 ORDER BY min(n) LIMIT 2;
SELECT records('{"column.mask.hash.v2.MD5.with.salt.s": "code"}');
CALL forget();

-- A list may name a partition's root, and an unknown value is masked like any other.
CREATE TABLE parted (id int PRIMARY KEY, secret text, n int) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF parted DEFAULT;
ALTER TABLE parted ALTER secret SET STORAGE EXTERNAL;
INSERT INTO parted VALUES (1, repeat('s', 3000), 1);
UPDATE parted SET n = 2;
SELECT records('{"column.mask.with.1.chars": "t.parted.secret", "publish.via.partition.root": false}');
CALL forget();

-- Outboxes obey too.
SELECT cdc_create_outbox_table('outbox');
ALTER TABLE outbox ADD customer text;
CALL create_paused('shop', '{people, accounts}');
SELECT cdc_add_outbox('shop', 'outbox', '{"table.fields.additional.placement": "customer:header",
                                          "column.mask.with.2.chars": "customer"}');
INSERT INTO outbox (aggregatetype, aggregateid, type, payload, customer) VALUES ('a', 'b', 'c', '{}', 'Ada');
SELECT data::json->'headers'->>'customer' FROM pg_logical_slot_get_changes('s', NULL, NULL, 'pipeline', 'shop');

SELECT refusal(format($$SELECT cdc_alter('shop', %L)$$, options)) FROM unnest(ARRAY[
    '{"column.exclude.list": "customer"}', '{"column.mask.with.3.chars": "age"}',
    '{"column.truncate.to.3.chars": "t.accounts.email"}', '{"column.mask.with.many.chars": "note"}',
    '{"column.mask.with.<n>.chars": "note"}', '{"column.mask.hash.ROT13.with.salt.pepper": "note"}',
    '{"column.hash.SHA-1.with.salt.pepper": "note"}', '{"column.exclude.list": "("}']) options;

-- A table keeps hiding its columns once it is captured as a partition.
CALL create_paused('slip', '{parted}', '{"column.mask.with.1.chars": "t.part.secret"}');
CREATE TABLE joiner (LIKE parted INCLUDING ALL);
SELECT cdc_add_table('slip', 'joiner', '{"column.mask.with.2.chars": "secret", "column.exclude.list": "n"}');
CALL forget();
ALTER TABLE parted ATTACH PARTITION joiner FOR VALUES IN (7);
INSERT INTO parted VALUES (7, 'hidden', 7), (8, 'plain', 8);
SELECT changes('pipeline', 'slip');

-- cdc_schema() tells of that, and the options can still be changed: but only those of columns.
SELECT cdc_schema('slip', 'parted', 'postgres') LIKE '%"n" integer%';
SELECT cdc_schema('slip', 'joiner', 'postgres') LIKE '%"n" integer%';
SELECT refusal(format($$SELECT cdc_add_table('slip', 'joiner', %L)$$, options)) FROM unnest(ARRAY[
    '{"flatten": true}', '{"column.exclude.list": "id"}', '{"column.exclude.list": null}']) options;
SELECT cdc_unhide('slip', 'joiner', '{n}');
INSERT INTO parted VALUES (9, 'plain', 9);
UPDATE parted SET n = 8 WHERE id = 7;
SELECT changes('pipeline', 'slip');

-- A list that a partition alone cannot obey is refused at the call.
SELECT refusal($$SELECT cdc_alter('slip', '{"column.mask.with.3.chars": "t.part.n"}')$$);

-- Slips that would go unnoticed get a warning.
SELECT cdc_alter('slip', '{"column.mask.hash.MD5.with.salt.pepper": "t.parted.secert,t.part.secret,later_.*"}');
SELECT cdc_add_table('slip', 'parted', '{"column.exclude.list": "t.parted.m", "route.by.field": "n"}');
CALL create_paused('typo', '{parted}', '{"column.truncate.to.1.chars": "secret,secrets"}');

-- Under Debezium's forms a character above U+FFFF counts as two, and is never split.
INSERT INTO parted VALUES (10, U&'a\+01F600\+01F600b', 0);
SELECT mode, length(r->'value'->'after'->>'secret')
FROM unnest('{lossless, debezium}'::text[]) mode,
     peek(jsonb_build_object('datatype.handling.mode', mode, 'column.truncate.to.4.chars', 'secret')) r;
CALL forget();

-- A schema can name a column's type, unless the column is masked.
CREATE TABLE typed (id serial PRIMARY KEY, price numeric(6,2), at timestamptz(1)[], name varchar(9), other int);
INSERT INTO typed DEFAULT VALUES;
SELECT field->>'field', replace(field->>'parameters', '__debezium.source.column.', '')
FROM peek('{"value.schemas.enable": true, "column.propagate.source.type": "t.typed.id,at,name",
            "datatype.propagate.source.type": "numeric", "column.mask.with.1.chars": "name"}') r,
     json_array_elements(r->'value'->'schema'->'fields'->1->'fields') field;
CALL forget();

-- The name is the one that the type had at each change.
CREATE TYPE mood AS ENUM ('fine');
CREATE TABLE moods (one mood, many mood[]);
INSERT INTO moods DEFAULT VALUES;
ALTER TYPE mood RENAME TO feeling;
INSERT INTO moods DEFAULT VALUES;
SELECT field->>'field', field->'parameters'->>'__debezium.source.column.type'
FROM unnest(ARRAY['{"column.propagate.source.type": ".*"}',
                  '{"datatype.propagate.source.type": "_?feeling"}']::jsonb[]) options,
     peek(options || '{"value.schemas.enable": true}') r,
     json_array_elements(r->'value'->'schema'->'fields'->1->'fields') field;
CALL forget();

-- The salt is not shown.
SELECT cdc_alter('shop', '{"column.mask.hash.v2.SHA-512.with.salt.pepper": "note"}');
SELECT options FROM cdc_status() WHERE name = 'shop';

\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
