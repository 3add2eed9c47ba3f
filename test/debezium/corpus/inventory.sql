CREATE SCHEMA inventory;
CREATE TABLE inventory.customers (
    id serial PRIMARY KEY, first_name varchar(255) NOT NULL, last_name varchar(255) NOT NULL,
    email varchar(255), notes text DEFAULT 'none');
CREATE TABLE inventory.orders (
    id serial PRIMARY KEY, customer int NOT NULL, total numeric(10, 2), ordered date,
    updated timestamp, details jsonb);
ALTER TABLE inventory.orders REPLICA IDENTITY FULL;
CREATE TABLE inventory.sales (id serial, region text, units int, PRIMARY KEY (id, region))
    PARTITION BY LIST (region);
CREATE TABLE inventory.sales_eu PARTITION OF inventory.sales FOR VALUES IN ('eu');
CREATE TABLE inventory.sales_us PARTITION OF inventory.sales FOR VALUES IN ('us');
CREATE TABLE outbox (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(), aggregatetype varchar(255) NOT NULL,
    aggregateid varchar(255) NOT NULL, type varchar(255) NOT NULL, payload jsonb);

INSERT INTO inventory.customers (first_name, last_name, email)
SELECT 'First ' || n, 'Last ' || n, n || '@example.com' FROM generate_series(1, 20) AS n;
INSERT INTO inventory.orders (customer, total, ordered, updated)
SELECT n, n * 1.25, '2026-01-01'::date + n, '2026-01-01 12:00' FROM generate_series(1, 20) AS n;
INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
VALUES (:'marker', '0', 'Created', '{"id": 0}');
