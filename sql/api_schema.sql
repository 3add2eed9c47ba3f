-- cdc_schema(): what it writes for each format and option, and what it refuses.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

CREATE SCHEMA shop;
CREATE TYPE shop.address AS (city text, since date);
CREATE TABLE shop.orders (id bigint PRIMARY KEY, total numeric(12,2) NOT NULL, at timestamptz);
ALTER TABLE shop.orders REPLICA IDENTITY FULL;
CREATE TABLE shop.kinds (
    id smallint PRIMARY KEY, flag boolean, ratio real, fixed numeric(5,2), hundreds numeric(3,-2),
    tiny numeric(2,4), wide numeric(50,1), unbounded numeric, cash money, bytes bytea, day date,
    t0 time(0), t6 time, ttz timetz, ts3 timestamp(3), ts6 timestamp, tstz timestamptz(0),
    span interval, u uuid, j json, jb jsonb, days date[], home shop.address);
CALL create_paused('p', '{shop.orders, shop.kinds}');

-- The output under other options, which are then taken back. Envelopes' "source" is cut short.
CREATE FUNCTION under(options jsonb, tbl regclass, format text, shared boolean DEFAULT false)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM cdc_alter('p', options);
    result := cdc_schema('p', tbl, format, shared => shared);
    PERFORM cdc_alter('p', (SELECT coalesce(jsonb_object_agg(key, NULL), '{}') FROM jsonb_each(options)));
    RETURN regexp_replace(result, '\n *.version. VARCHAR.*.origin_lsn. BIGINT', ' ...');
END $$;

-- Envelopes.
SELECT cdc_schema('p', 'shop.orders', 'flink');
SELECT cdc_schema('p', 'shop.orders', 'ksql');
SELECT under('{}', 'shop.orders', 'deltastream');
SELECT cdc_schema('p', 'shop.orders', 'snowflake');
SELECT cdc_schema('p', 'shop.orders', 'POSTGRES');
SELECT cdc_schema('p', 'shop.orders', 'connect', key => true);
SELECT cdc_schema('p', 'shop.orders', 'avro', key => true);
SELECT cdc_schema('p', 'shop.orders', 'json-schema', key => true);
SELECT cdc_schema('p', 'shop.orders', 'connect')::jsonb #> '{fields, 1}';
SELECT cdc_schema('p', 'shop.orders', 'avro')::jsonb #> '{fields, 0}';
SELECT cdc_schema('p', 'shop.orders', 'json-schema')::jsonb #> '{properties, after}';

-- Types, in each dialect and set of modes.
SELECT under('{"flatten": true}', 'shop.kinds', format)
FROM unnest('{flink, ksql, deltastream, snowflake, postgres}'::text[]) format;
SELECT under('{"flatten": true, "defaults": "debezium", "value.schemas.enable": false}', 'shop.kinds', format)
FROM unnest('{ksql, postgres}'::text[]) format;
SELECT under('{"flatten": true, "defaults": "debezium", "time.precision.mode": "connect"}', 'shop.kinds', 'snowflake');
SELECT under('{"decimal.handling.mode": "double", "time.precision.mode": "isostring", "binary.handling.mode": "hex"}',
             'shop.kinds', 'flink');
SELECT mode, regexp_matches(under(mode, 'shop.kinds', 'flink'), '`(?:fixed|cash)`[^\n]*', 'g')
FROM unnest(ARRAY['{"decimal.handling.mode": "string"}', '{"decimal.handling.mode": "precise"}',
                  '{"decimal.handling.mode": "precise", "decimal.format": "numeric"}']::jsonb[]) mode;

-- The schema wrapper.
SELECT under('{"value.schemas.enable": true, "skipped.operations": "t"}', 'shop.orders', 'flink');
SELECT under('{"flatten": true, "key.schemas.enable": true, "value.schemas.enable": true}', 'shop.orders', format)
FROM unnest('{flink, ksql, deltastream}'::text[]) format;

-- Added fields, and keys that cannot be a primary key.
SELECT under('{"flatten": true, "add.fields": "op,ts_ms:event_write_time", "delete.tombstone.handling.mode": "rewrite"}',
             'shop.orders', format)
FROM unnest('{snowflake, postgres}'::text[]) format;
SELECT under('{"flatten": true, "message.key.columns": "shop.orders:total"}', 'shop.orders', format)
FROM unnest('{flink, ksql, postgres}'::text[]) format;
SELECT under('{"flatten": true, "column.exclude.list": "shop.orders.(id|at)", "column.filters.spare.keys": true}', 'shop.orders', format)
FROM unnest('{flink, postgres}'::text[]) format;
SELECT cdc_unhide('p', 'shop.orders', '{id, at}');

-- Shared topics.
SELECT under('{"topic": "all-tables"}', 'shop.orders', format)
FROM unnest('{flink, ksql, deltastream, snowflake, postgres}'::text[]) format;
SELECT under('{"flatten": true, "topic.shared": "both"}', 'shop.orders', 'flink', shared => true);
SELECT refusal($$SELECT under('{"flatten": true, "topic": "all-tables"}', 'shop.orders', 'flink')$$);
SELECT refusal($$SELECT cdc_schema('p', 'shop.orders', 'flink', shared => true)$$);
SELECT replacement, under(jsonb_build_object('topic.rename.regex', '(.*)', 'topic.rename.replacement', replacement,
                                             'key.enforce.uniqueness', false), 'shop.orders', 'flink')
       LIKE '%WHERE%' AS filters_by_table
FROM unnest('{one, $1.own}'::text[]) replacement;

-- Flink would read aborted records.
SELECT substring(under('{"delivery": "exactly_once"}', 'shop.orders', 'flink') FROM '(?n)^.*isolation.*$');

-- Other formats of records.
CREATE TABLE shop.named ("the id" int PRIMARY KEY, price numeric(5,2), hundreds numeric(3,-2), day date);
ALTER TABLE shop.named REPLICA IDENTITY FULL;
SELECT cdc_add_table('p', 'shop.named') \g /dev/null
\set avro '"format": "avro", "schema.registry.url": "http://registry.invalid"'
SELECT under(('{' || :'avro' || '}')::jsonb, 'shop.named', 'flink');
SELECT under(('{' || :'avro' || ', "flatten": true, "decimal.handling.mode": "precise", "time.precision.mode": "connect"}')::jsonb,
             'shop.named', format)
FROM unnest('{flink, ksql, deltastream, snowflake, postgres}'::text[]) format;
SELECT refusal(format('SELECT under(%L, %L, %L)', options, 'shop.named', format)) FROM (VALUES
    ('{' || :'avro' || '}', 'json-schema'), ('{' || :'avro' || ', "topic": "all"}', 'ksql'),
    ('{"format": "cloudevents", "cloudevents.mode": "structured"}', 'flink'),
    ('{"format": "cloudevents", "cloudevents.mode": "structured"}', 'snowflake'),
    ('{"format": "cloudevents", "cloudevents.mode": "binary"}', 'flink')) v (options, format);

-- Names that try to end their quotes, or a comment.
CREATE SCHEMA "o'dd\";
CREATE TABLE "o'dd\"."a""b`c" ("i""d" int PRIMARY KEY, "x`); --'\" int, "né" int, "select" int);
SELECT cdc_add_table('p', $$"o'dd\"."a""b`c"$$) \g /dev/null
SELECT under('{"topic": "all-tables"}', $$"o'dd\"."a""b`c"$$, format)
FROM unnest('{flink, snowflake, postgres}'::text[]) format;
SELECT under('{"flatten": true}', $$"o'dd\"."a""b`c"$$, format) FROM unnest('{ksql, deltastream}'::text[]) format;
CREATE TABLE shop.U&"line\000aDROP TABLE t; --" (id int PRIMARY KEY, note text);
CREATE TABLE shop.clash ("ROWTIME" int, a int, "A" int);
SELECT cdc_add_table('p', U&'shop."line\000aDROP TABLE t; --"'), cdc_add_table('p', 'shop.clash', '{"skipped.operations": "u,d"}') \g /dev/null
SELECT cdc_schema('p', U&'shop."line\000aDROP TABLE t; --"', 'postgres');
SELECT refusal($$SELECT cdc_schema('p', U&'shop."line\000aDROP TABLE t; --"', 'flink')$$);
SELECT refusal($$SELECT cdc_schema('p', 'shop.clash', 'snowflake')$$);
SELECT refusal($$SELECT under('{"flatten": true}', 'shop.clash', 'ksql')$$);

-- A partition has its root's records, and its own replica identity.
CREATE TABLE shop.log (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE shop.log_1 PARTITION OF shop.log FOR VALUES FROM (0) TO (10);
CREATE TABLE shop.log_2 PARTITION OF shop.log FOR VALUES FROM (10) TO (20);
ALTER TABLE shop.log_1 REPLICA IDENTITY FULL;
SELECT cdc_add_table('p', 'shop.log') \g /dev/null
SELECT cdc_schema('p', 'shop.log_1', 'flink');
SELECT cdc_schema('p', 'shop.log_1', 'flink') = cdc_schema('p', 'shop.log', 'flink');
CALL create_paused('parts', '{shop.log}', '{"publish.via.partition.root": false}');
BEGIN;
SELECT cdc_alter('parts', '{"topic.rename.regex": "(.*)_[0-9]", "topic.rename.replacement": "$1", "key.enforce.uniqueness": false}');
SELECT cdc_schema('parts', 'shop.log_1', 'flink') LIKE '%WHERE%' AS filters_out_its_sibling;
ROLLBACK;
SELECT cdc_schema('parts', 'shop.log_1', 'postgres');
SELECT refusal($$SELECT cdc_schema('parts', 'shop.log', 'postgres')$$);

-- Bad arguments.
CREATE TABLE shop.other (id int PRIMARY KEY);
CREATE TABLE shop.empty ();
CREATE VIEW shop.v AS SELECT 1 AS id;
SELECT cdc_add_outbox('p', cdc_create_outbox_table()), cdc_add_table('p', 'shop.empty', '{"skipped.operations": "u,d"}') \g /dev/null
SELECT refusal('SELECT cdc_schema(' || arguments || ')') FROM (VALUES
    ($$'nothing', 'shop.orders', 'flink'$$), ($$'p', 'shop.orders', 'oracle'$$), ($$'p', NULL, 'flink'$$),
    ($$'p', 0, 'flink'$$), ($$'p', 'shop.other', 'flink'$$), ($$'p', 'shop.v', 'flink'$$),
    ($$'p', 'shop.orders_pkey', 'flink'$$), ($$'p', 'outbox', 'flink'$$), ($$'p', 'shop.empty', 'postgres'$$),
    ($$'p', 'shop.clash', 'avro', key => true$$), ($$'p', 'shop.orders', 'flink', key => true$$)) v (arguments);

-- It takes pg_monitor and the table's schema, writes nothing and leaves the session's settings.
CREATE ROLE regress_cdc_reader;
SELECT 'shop.orders'::regclass::oid AS orders \gset
SET ROLE regress_cdc_reader;
SELECT cdc_schema('p', :orders, 'postgres');
RESET ROLE;
GRANT pg_monitor TO regress_cdc_reader;
SET ROLE regress_cdc_reader;
SELECT cdc_schema('p', :orders, 'postgres');
RESET ROLE;
GRANT USAGE ON SCHEMA shop TO regress_cdc_reader;
BEGIN READ ONLY;
SET LOCAL ROLE regress_cdc_reader;
SET LOCAL TimeZone = 'Asia/Tokyo';
SELECT cdc_schema('p', :orders, 'postgres') LIKE '%CREATE TABLE%', current_setting('TimeZone'),
       pg_current_xact_id_if_assigned() IS NULL;
COMMIT;

DROP SCHEMA shop, "o'dd\" CASCADE;
DROP ROLE regress_cdc_reader;
\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
