-- What a Debezium connector's settings become, and which are refused.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

CREATE SCHEMA shop;
CREATE TABLE shop.customers (id int PRIMARY KEY, email text);
CREATE TABLE shop.sales_eu (id int PRIMARY KEY);
CREATE TABLE shop.sales_us (id int PRIMARY KEY);
CREATE TABLE shop.prices (code numeric(4) PRIMARY KEY);
CREATE TABLE shop.outbox (id uuid PRIMARY KEY, aggregatetype text, aggregateid text, type text, payload jsonb);

-- Imports, describes the result and rolls it back. Settings are added to a minimal connector.
CREATE FUNCTION try(settings jsonb, options jsonb DEFAULT '{}', take_over bool DEFAULT false) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    result text;
    detail text;
BEGIN
    SELECT string_agg(format('%s: %s. %s', setting, status, i.detail), E'\n' ORDER BY setting COLLATE "C")
      INTO result
      FROM cdc_import_debezium('{"name": "c", "topic.prefix": "p", "schema.include.list": "shop"}' || settings,
                               take_over, '{"bootstrap.servers": "unused.invalid:9092"}' || options) i
     WHERE (settings || options) ? setting;
    RAISE SQLSTATE 'DONE0' USING MESSAGE = concat_ws(E'\n', result,
        (SELECT '=> ' || (p.options - '{defaults,topic.prefix,schema.include.list,kafka.bootstrap.servers}'::text[])::text
           FROM outbox_cdc.pipeline p WHERE goal = 'running'),
        (SELECT string_agg(format('=> %s%s %s', CASE WHEN is_outbox THEN 'outbox ' END, tbl, t.options), E'\n' ORDER BY tbl)
           FROM outbox_cdc.table_options t));
EXCEPTION
    WHEN SQLSTATE 'DONE0' THEN RETURN SQLERRM;
    WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        RETURN concat_ws(E'\n', SQLSTATE || ' ' || SQLERRM, nullif(detail, ''));
END $$;

-- As GET /connectors/NAME gives it. The password and the salt are in no row, and the first nowhere.
BEGIN;
SELECT * FROM cdc_import_debezium('{"name": "Shop-Connector", "tasks": [], "type": "source", "config": {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector", "tasks.max": 1,
    "database.hostname": "db", "database.password": "hunter2", "topic.prefix": " shop ",
    "table.include.list": ["shop.customers", "shop.sales_.*"], "tombstones.on.delete": false,
    "column.mask.hash.SHA-256.with.salt.pepper": "shop.customers.email", "slot.name": "dbz",
    "signal.data.collection": "shop.signals", "column.exclude.list": null,
    "producer.override.sasl.jaas.config": "x required password=hunter2;"}}',
    options => '{"kafka.bootstrap.servers": "unused.invalid:9092", "wal.warn.size": "2GB"}')
ORDER BY setting COLLATE "C";
SELECT name, slot_name, publication_name, options FROM outbox_cdc.pipeline;
SELECT tbl, state FROM cdc_snapshot_status() ORDER BY tbl;
ROLLBACK;

-- Arguments of the wrong shape.
SELECT refusal(format('SELECT cdc_import_debezium(%L)', connector))
FROM unnest(ARRAY['[]', '{"name": "c", "config": "x"}', '{"topic.prefix": "p"}', '{"name": "c"}',
                  '{"name": "c", "topic.prefix": "p"}', NULL]) AS connector;
SELECT try('{}', '{"name": "Bad"}');
SELECT try('{}', '{"topic.prefx": "x"}');
SELECT try(jsonb_object_agg(n::text, n)) FROM generate_series(1, 2001) AS n;

-- All that is refused is named at once, and no value is quoted.
SELECT try('{"connector.class": "io.debezium.connector.mysql.MySqlConnector"}');
SELECT try('{"converters": "hunter2",
    "decimal.handling.mode": "hunter2", "time.precision.mode": "structured", "mystery": "hunter2",
    "table.exclude.list": "(hunter2", "message.key.columns": "${file:/hunter2:keys}", "topic.delimiter": {},
    "replica.identity.autoset.values": ".*:FULL", "snapshot.select.statement.overrides": "shop.customers",
    "column.mask.hash.CRC.with.salt.hunter2": "email", "producer.override.partitioner.class": "hunter2",
    "header.converter": "hunter2", "value.converter": "hunter2", "topic.naming.strategy": "com.example.Topics",
    "transforms": "t", "transforms.t.type": "hunter2", "transforms.t.field": "id"}');

-- Values and names that are Debezium's own.
SELECT try('{"offset.mismatch.strategy": "no_validation", "snapshot.mode": "never", "exactly.once.support": "required",
    "slot.stream.params": "origin=none", "xmin.fetch.interval.ms": 0, "table.blacklist": "shop.prices",
    "database.server.name": "old", "snapshot.select.statement.overrides": "shop.customers"}');
SELECT try('{"offset.mismatch.strategy": "TRUST_SLOT", "heartbeat.interval.ms": 10, "snapshot.include.collection.list": "shop.(sales|c).*"}',
           '{"heartbeat.interval.ms": 20}');
SELECT try('{"table.blacklist": "shop.prices", "sanitize.field.names": true}');
SELECT try('{"topic.prefix": null, "database.server.name": "my-db"}');
SELECT try('{"snapshot.mode": "initial"}', '{"topic.shadow.prefix": "shadow."}');

-- A converter's settings count only beside its class.
SELECT try('{"value.converter.schemas.enable": false}');
SELECT try('{"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.decimal.format": "NUMERIC",
             "table.exclude.list": "shop.prices"}',
           '{"key.converter.schemas.enable": false, "value.converter.schemas.enable": false, "group.id": "connect"}');
SELECT try('{"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.decimal.format": "NUMERIC"}');
SELECT try('{"key.converter": "org.apache.kafka.connect.storage.StringConverter"}');
SELECT try('{"key.converter": "io.confluent.connect.avro.AvroConverter", "value.converter": "io.confluent.connect.avro.AvroConverter",
    "value.converter.schema.registry.url": "http://unused.invalid", "value.converter.basic.auth.user.info": "me:hunter2"}' || key_side)
FROM unnest(ARRAY['{"key.converter.schema.registry.url": "http://unused.invalid"}', '{}']::jsonb[]) AS key_side;
SELECT try('{"key.converter": "io.confluent.connect.avro.AvroConverter", "value.converter": "io.confluent.connect.avro.AvroConverter",
    "key.converter.schema.registry.url": "http://unused.invalid", "value.converter.schema.registry.url": "http://unused.invalid",
    "key.converter.auto.register.schemas": false, "value.converter.auto.register.schemas": true,
    "value.converter.bearer.auth.token": "hunter2", "value.converter.bearer.auth.logical.cluster": "lsrc-1"}');
SELECT try('{"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.use.latest.version": true,
    "value.converter.schema.registry.url": "http://me:hunter2@unused.invalid"}');

-- The producer, and new topics.
SELECT try('{"producer.override.compression.type": "zstd", "producer.override.max.request.size": 5000000,
    "producer.override.acks": 1, "producer.override.linger.ms": 5000, "producer.override.ssl.key.password": "hunter2",
    "topic.creation.default.partitions": 6, "topic.creation.default.replication.factor": -1,
    "topic.creation.groups": "small", "topic.creation.small.include": "p.shop.sales.*",
    "topic.creation.small.cleanup.policy": "compact", "topic.creation.other.partitions": 2}',
    '{"producer.compression.type": "gzip"}');
SELECT try('{"topic.creation.default.partitions": 0}');
SELECT try('{}', '{"topic.creation.big.partitions": 3}');
SELECT try('{}', jsonb_build_object('topic.creation.default.x', repeat('x', 3000)));

-- A transform for every table is the pipeline's; one behind a predicate is its tables'.
\set unwrap '"transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState"'
\set outbox '"transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter", "transforms.outbox.predicate": "o", "predicates": "o", "predicates.o.type": "org.apache.kafka.connect.transforms.predicates.TopicNameMatches", "predicates.o.pattern": "p.shop.outbox"'
\set merge '"transforms.merge.type": "io.debezium.transforms.ByLogicalTableRouter", "transforms.merge.topic.regex": "(.*)sales_.*", "transforms.merge.topic.replacement": "$1sales"'
\set rename '"transforms.rename.type": "org.apache.kafka.connect.transforms.RegexRouter", "transforms.rename.regex": ".*[.](.*)", "transforms.rename.replacement": "cdc-$1"'
CREATE FUNCTION chain(names text, VARIADIC parts text[]) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(line, E'\n')
    FROM string_to_table(try(format('{"transforms": "%s", %s}', names, array_to_string(parts, ','))::jsonb), E'\n') AS line
    WHERE line !~ '^(predicates|transforms: |transforms.*: applied. (As option |It decides))'
$$;
SELECT chain('outbox,merge,unwrap,rename', :'outbox', :'merge', :'unwrap', :'rename',
             '"heartbeat.interval.ms": 1000, "provide.transaction.metadata": true');
SELECT chain('unwrap', :'unwrap', :'outbox', '"transforms.unwrap.predicate": "o"');
SELECT chain('unwrap', :'unwrap', :'outbox', '"transforms.unwrap.predicate": "o", "transforms.unwrap.negate": true');
SELECT chain('unwrap', :'unwrap', '"transforms.unwrap.drop.tombstones": false, "transforms.unwrap.delete.handling.mode": "rewrite"');
SELECT chain('rename,again', :'rename', '"table.include.list": "shop.(customers|prices)"',
             replace(replace(:'rename', 'transforms.rename', 'transforms.again'), '.*[.](.*)', 'cdc-(c).*'));

-- BinaryDataConverter passes only bytes through.
ALTER TABLE shop.outbox ADD raw bytea;
SELECT regexp_match(chain('outbox', :'outbox', format('"transforms.outbox.table.field.event.payload": "%s"', payload),
    '"value.converter": "io.debezium.converters.BinaryDataConverter", "value.converter.delegate.converter.type": "json"'),
    '=> outbox.*"value.converter": "(\w+)"')
FROM unnest('{payload, raw}'::text[]) payload;

-- Orders and predicates that no options match.
SELECT chain('unwrap,merge', :'unwrap', :'merge');
SELECT chain('rename,merge', replace(:'rename', '.*[.](.*)', '.*[.](sales.*)'), :'merge');
SELECT chain('unwrap,outbox', :'unwrap', :'outbox');
SELECT chain('outbox,rename', :'outbox', :'rename',
             '"transforms.rename.predicate": "r", "predicates.r.pattern": "outbox.event.Order"',
             '"predicates.r.type": "org.apache.kafka.connect.transforms.predicates.TopicNameMatches"');
SELECT chain('unwrap', :'unwrap', '"transforms.unwrap.predicate": "t", "transforms.unwrap.route.by.field": "id"',
             '"predicates.t.type": "org.apache.kafka.connect.transforms.predicates.RecordIsTombstone"');
SELECT chain('rename,absent', replace(:'rename', '$1', '$2'));

-- The connector's publication is used if it exists, and a takeover needs it and the slot.
SELECT try('{"publication.autocreate.mode": "disabled"}');
SELECT 'created' FROM pg_create_logical_replication_slot('debezium', 'pgoutput');
SELECT try('{}', take_over => true);
SELECT try('{}');
SELECT pg_drop_replication_slot('debezium');
CREATE PUBLICATION dbz_publication FOR ALL TABLES WITH (publish_via_partition_root);
SELECT try('{"publication.autocreate.mode": "disabled", "publish.via.partition.root": false}');
SELECT try('{"schema.include.list": null, "table.exclude.list": "public.*"}');
SELECT try('{"column.exclude.list": "customers.email"}');
SELECT try('{"column.exclude.list": "customers.email"}', '{"column.exclude.list": "shop.customers.email"}');
SELECT try('{}', take_over => true);
SELECT try('{"plugin.name": "decoderbufs", "publication.autocreate.mode": "disabled", "skipped.operations": "u"}');
SELECT try('{}', '{"topic.shadow.prefix": "shadow."}', take_over => true);
SELECT 'created' FROM pg_create_physical_replication_slot('standby');
SELECT try('{"slot.name": "standby"}', take_over => true);
SELECT pg_drop_replication_slot('standby');

-- Debezium's lists know a partition only by the name that it is published under.
CREATE TABLE shop.visits (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE shop.visits_1 PARTITION OF shop.visits FOR VALUES IN (1);
SELECT try('{"table.exclude.list": "shop.visits_.*"}');
SELECT try('{"table.exclude.list": "shop.visits_.*"}', '{"table.exclude.list": "shop.visits_.*"}');
SELECT try('{"table.exclude.list": "shop.visits"}');
ALTER PUBLICATION dbz_publication SET (publish_via_partition_root = false);
SELECT try('{"table.exclude.list": "shop.visits"}');
SELECT try('{"table.whitelist": "shop.visits", "topic.prefix": null, "database.server.name": "p"}');
SELECT try('{"table.include.list": "shop.(visits|prices).*", "snapshot.include.collection.list": "shop.visits_1"}');
DROP TABLE shop.visits;
DROP PUBLICATION dbz_publication;

DROP FUNCTION try, chain;
SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
