-- The official image runs this once, when it creates the data directory.
\getenv brokers KAFKA_BROKERS

CREATE EXTENSION outbox_cdc;
CREATE TABLE customers (id int PRIMARY KEY, name text);
SELECT cdc_create('shop', '{customers}', jsonb_build_object('kafka.bootstrap.servers', :'brokers'));
SELECT cdc_wait('shop');
INSERT INTO customers VALUES (1, 'Ada');
