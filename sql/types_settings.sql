-- No setting changes the bytes of a value.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;

-- Only some minor releases have this setting.
SELECT count(set_config(name, setting || ', outbox_cdc', false)) >= 0 AS allowed
FROM pg_settings WHERE name = 'output_plugin_libraries';

CREATE SCHEMA types_settings;
SET search_path = types_settings;
CREATE PUBLICATION types_settings FOR TABLES IN SCHEMA types_settings;
SELECT slot_name FROM pg_create_logical_replication_slot('types_settings', 'outbox_cdc');

CREATE TYPE interval_range AS RANGE (subtype = interval);
CREATE TYPE float_range AS RANGE (subtype = float8);
CREATE TYPE bytea_range AS RANGE (subtype = bytea);
CREATE TYPE money_range AS RANGE (subtype = money);
CREATE TABLE sensitive (date date, timestamptz timestamptz, interval interval, float8 float8,
                        bytea bytea, money money, daterange daterange, tstzrange tstzrange,
                        intervals interval_range, floats float_range, byteas bytea_range,
                        moneys money_range, point point, own regclass, catalog regclass);
SET lc_monetary = 'C';
INSERT INTO sensitive VALUES ('2024-01-02', '2024-01-02 03:04+00', '1 day 2 hours',
    0.30000000000000004, '\x41ff', 1234.5, '[2024-01-02,)', '[2024-01-02 03:04+00,)',
    '[1 day 2 hours,)', '[0.30000000000000004,)', bytea_range('\x41ff', NULL), '[1234.5,)',
    '(0.30000000000000004,1)', 'sensitive', 'pg_class');

CREATE VIEW peeked AS
SELECT data::json->'value'->'after' AS after
FROM pg_logical_slot_peek_changes('types_settings', NULL, NULL,
                                  'publication.name', 'types_settings');

SELECT key, value FROM peeked, json_each(after);
SELECT after AS reference FROM peeked \gset

SET DateStyle = 'German, DMY';
SET IntervalStyle = sql_standard;
SET TimeZone = 'Asia/Kathmandu';
SET extra_float_digits = -10;
SET bytea_output = escape;
SET search_path = types_settings, pg_catalog;
SET quote_all_identifiers = on;
SELECT after::text = :'reference' AS same FROM peeked;

-- The session has its own settings back afterwards.
SELECT daterange, tstzrange, intervals, floats, byteas, own FROM sensitive;

-- Likewise within a transaction.
BEGIN;
SET LOCAL DateStyle = 'SQL, MDY';
SELECT after::text = :'reference' AS same FROM peeked;
SELECT daterange FROM sensitive;
COMMIT;

SELECT pg_drop_replication_slot('types_settings');
DROP PUBLICATION types_settings;
DROP SCHEMA types_settings CASCADE;
