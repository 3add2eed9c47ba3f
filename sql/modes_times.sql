-- Dates, times and intervals under each time.precision.mode and interval.handling.mode.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/values.psql

CREATE TABLE times (date date, time3 time(3), time time, stamp3 timestamp(3), stamp timestamp);
INSERT INTO times VALUES
    ('2017-09-15', '04:05:11.789', '04:05:11.789001', '2017-09-15 04:05:11.7', '2017-09-15 04:05:11.789001'),
    ('0044-03-15 BC', '00:00', '24:00', '1969-12-31 23:59:59.999', '1969-12-31 23:59:59.999999'),
    ('infinity', NULL, NULL, 'infinity', 'infinity'),
    ('-infinity', NULL, NULL, '-infinity', '-infinity');
CREATE VIEW modes AS
SELECT mode, jsonb_build_object('time.precision.mode', mode) AS options
FROM unnest('{adaptive,adaptive_time_microseconds,microseconds,nanoseconds,connect,isostring}'::text[]) mode;
SELECT mode, columns(options) FROM modes;
SELECT mode, (SELECT string_agg(concat(f->>'type', ' ', f->>'name'), ', ') FROM fields(options) f)
FROM modes;
SELECT columns('{"defaults": "lossless", "time.precision.mode": "adaptive"}');
CALL consume();

CREATE TABLE far (stamp timestamp);
INSERT INTO far VALUES ('9999-12-31'), ('294276-12-31');
SELECT columns();
SELECT columns('{"time.precision.mode": "nanoseconds"}');
CALL consume();

CREATE DOMAIN centis AS timestamptz(2);
CREATE TABLE zoned (whole timestamptz(0), centis centis, micros timestamptz, timetz timetz);
INSERT INTO zoned VALUES
    ('2017-09-15 04:05:11+02', '2017-09-15 04:05:11.5+02', '2017-09-15 04:05:11+02', '01:00:00.50+05:30'),
    ('infinity', '-infinity', '12345-01-01 00:00+00', '24:00+00'),
    (NULL, NULL, NULL, '23:00-15:59:59');
SELECT columns();
CALL consume();

CREATE TABLE intervals (i interval);
INSERT INTO intervals VALUES ('0'), ('1 year 2 mons 3 days 04:05:06.78'), ('-1 mon 2 days -100:00:00.5'),
                             ('0.000001 s'), ('1.118 s'), ('178000000 years');
SELECT columns();
SELECT columns('{"interval.handling.mode": "string"}');
CALL consume();

-- In a key-change header, Connect's own types are text and a decimal is a number.
CREATE TABLE keyed (d date, t time, s timestamp, n numeric(5,2), PRIMARY KEY (d, t, s, n));
INSERT INTO keyed VALUES ('2017-09-15', '04:05:11.7899', '2017-09-15 04:05:11', 12.5);
UPDATE keyed SET d = '1960-01-01', s = '1969-12-31 23:59:59.123';
SELECT r->'key', r->'headers' FROM peek('{"time.precision.mode": "connect"}') r;

\i :source/sql/include/plugin_end.psql
