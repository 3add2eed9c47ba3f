-- The JSON for every built-in type, at its edges.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;

-- Only some minor releases have this setting.
SELECT count(set_config(name, setting || ', outbox_cdc', false)) >= 0 AS allowed
FROM pg_settings WHERE name = 'output_plugin_libraries';

CREATE SCHEMA types;
SET search_path = types;
CREATE PUBLICATION types FOR TABLES IN SCHEMA types;
SELECT slot_name FROM pg_create_logical_replication_slot('types', 'outbox_cdc');

SET DateStyle = ISO;
SET IntervalStyle = postgres;
SET TimeZone = 'UTC';
SET lc_monetary = 'C';

-- Inserts each input as a value of the type, both alone and within an array.
CREATE PROCEDURE put(type text, VARIADIC inputs text[]) LANGUAGE plpgsql AS $$
DECLARE
    tbl text := 'sample_' || pg_current_xact_id();
BEGIN
    EXECUTE format('CREATE TABLE %I (type text, input text, value %s, list %2$s[])', tbl, type);
    EXECUTE format('INSERT INTO %I SELECT $1, i, i::%s, array_fill(i::%2$s, ''{2}'')
                    FROM unnest($2) i', tbl, type)
    USING type, inputs;
END $$;

CREATE VIEW captured AS
SELECT data::json->'value'->'after' AS after
FROM pg_logical_slot_get_changes('types', NULL, NULL, 'publication.name', 'types');

CREATE VIEW samples AS
SELECT format('%s %s => %s', after->>'type', after->>'input', after->'value')
       || CASE WHEN (after->'list')::text = format('[%s,%1$s]', after->'value') THEN ''
               ELSE format(', but in an array %s', after->'list') END
FROM captured;

-- Booleans and integers are exact, also beyond 2^53.
CALL put('bool', 'true', 'false', NULL);
CALL put('int2', '0', '-32768', '32767');
CALL put('int4', '-2147483648', '2147483647');
CALL put('int8', '-9223372036854775808', '9223372036854775807', '9007199254740993');
CALL put('oid', '0', '4294967295');
TABLE samples;

CALL put('float4', '0', '-0', '0.1', '1e6', '3.4028235e38', '1e-45', 'NaN', 'inf', '-inf');
CALL put('float8', '-0', '3', '0.30000000000000004', '1e15', '-1.7976931348623157e308', '5e-324',
         'NaN', 'inf', '-inf');
TABLE samples;

CALL put('numeric', '0', '0.000', '-1', '1.50', '10000', '1e20', '-0.00001', '9999.99995',
         '1234567890123456789012345678901234567890.0123456789', 'NaN', 'inf', '-inf');
CALL put('numeric(10,2)', '1', '-0.001');
CALL put('numeric(3,-2)', '12345');
CALL put('numeric(3,5)', '0.00123');
CALL put('money', '0', '0.05', '-0.05', '1234.5', '92233720368547758.07', '-92233720368547758.08');
TABLE samples;

-- The largest and smallest numerics, and both sides of where the short stored form ends.
CREATE TABLE long_numerics (value numeric, printed text);
INSERT INTO long_numerics
SELECT v, v FROM unnest(ARRAY['1e255', '-1e256', '1e-63', '-1e-64', '1e-256', '1e-257', '1e-16383',
                              repeat('9', 131072) || '.' || repeat('9', 16383)]::numeric[]) v;
SELECT length(after->>'value'), after->>'value' = after->>'printed' FROM captured;

-- Money does not record its scale.
CREATE TABLE prices (value money);
INSERT INTO prices VALUES (12.34), (-0.01), (0);
SELECT digits, string_agg(data::json->'value'->'after'->>'value', ' ' ORDER BY lsn)
FROM unnest('{0,1,4,8}'::text[]) digits,
     pg_logical_slot_peek_changes('types', NULL, NULL, 'publication.name', 'types',
                                  'money.fraction.digits', digits)
GROUP BY digits ORDER BY digits;
TABLE captured;

CALL put('text', '', 'plain', 'a "quote", a \ and a /', 'é € 😀', 'null');
CALL put('varchar(5)', 'ab ');
CALL put('char(5)', 'ab');
CALL put('name', 'a "name"');
CALL put('"char"', 'a', '', '\351');
CALL put('json', '{"b": 1,  "b": 1e400}', 'null', '"\u0000"');
CALL put('jsonb', '{"b": 1.10, "a": ["é\n"]}', 'null');
CALL put('uuid', '00112233-4455-6677-8899-AABBCCDDEEFF');
CALL put('bytea', '', '\x00', '\xfbff', '\xfbffbf', repeat('x', 60));
TABLE samples;

-- Every control character is escaped; DEL need not be.
CREATE TABLE controls (low text, del text);
INSERT INTO controls SELECT string_agg(chr(c), ''), chr(127) FROM generate_series(1, 32) c;
SELECT after->'low', (after->'del')::text = E'"\x7f"' FROM captured;

CALL put('date', '2024-01-02', '2000-02-29', '0001-01-01', '0001-12-31 BC', '0044-03-15 BC',
         '9999-12-31', '15000-01-01', '4714-11-24 BC', '5874897-12-31', 'infinity', '-infinity');
CALL put('time', '00:00', '03:04:05.789', '00:00:10.000001', '23:59:59.999999', '24:00');
CALL put('timetz', '03:04:05.5+00', '12:00+05:30', '12:00-00:30', '24:00-15:59:59');
CALL put('timestamp', '2024-01-02 03:04:05.789', '2000-01-01', '1999-12-31 23:59:59.999999',
         '1970-01-01', '0044-03-15 12:00 BC', '4714-11-24 BC', '294276-12-31 23:59:59.999999',
         'infinity', '-infinity');
CALL put('timestamptz', '2024-01-02 03:04:05.789+05:30', '0001-01-01 00:00+01',
         '9999-12-31 23:00-02', 'infinity', '-infinity');
CALL put('interval', '0', '1 year 2 months 3 days 04:05:06.78', '-14 months 40 days -100 hours',
         '1 minute', '1 month', '-0.000001 seconds',
         '-2147483639 months -2147483648 days -9223372036799999999 microseconds');
TABLE samples;

-- Version 17 took the two extreme intervals to mean infinity.
CREATE TABLE extremes (value interval, expected text);
SELECT current_setting('server_version_num')::int >= 170000 AS has_infinite_intervals \gset
\set ECHO none
\if :has_infinite_intervals
INSERT INTO extremes VALUES ('infinity', 'infinity'), ('-infinity', '-infinity');
\else
INSERT INTO extremes VALUES
    ('2147483647 months 2147483647 days 9223372036854775807 microseconds',
     'P178956970Y7M2147483647DT2562047788H54.775807S'),
    ('-2147483648 months -2147483648 days -9223372036854775808 microseconds',
     'P-178956970Y-8M-2147483648DT-2562047788H-54.775808S');
\endif
\set ECHO all
SELECT after->>'value' = after->>'expected' FROM captured;

-- The other types are written in their text form.
CALL put('int4range', '[1,5]', 'empty', '(,)');
CALL put('int8range', '[1,)');
CALL put('numrange', '(1.50,2]');
CALL put('daterange', '[0044-03-15 BC,infinity]');
CALL put('tsrange', '[2024-01-02 03:04:05.6,)');
CALL put('tstzrange', '[2024-01-02 03:00+02,)');
CALL put('int4multirange', '{}', '{[1,2),[5,6)}');
CALL put('int8multirange', '{[1,2)}');
CALL put('nummultirange', '{[1.0,2)}');
CALL put('datemultirange', '{[2024-01-02,)}');
CALL put('tsmultirange', '{[2024-01-02,)}');
CALL put('tstzmultirange', '{[2024-01-02 00:00+02,)}');
CALL put('point', '(0.1,NaN)');
CALL put('line', '{1,2,3}');
CALL put('lseg', '[(0,0),(1,1)]');
CALL put('box', '(1,1),(0,0)');
CALL put('path', '[(0,0),(1,1)]');
CALL put('polygon', '((0,0),(1,1),(1,0))');
CALL put('circle', '<(0,0),2>');
CALL put('bit(4)', '0010');
CALL put('varbit', '', '001');
CALL put('inet', '192.0.2.1', '2001:db8::1/64');
CALL put('cidr', '192.0.2.0/24');
CALL put('macaddr', '08:00:2b:01:02:03');
CALL put('macaddr8', '08:00:2b:01:02:03:04:05');
CALL put('tsvector', 'cat:2 a:1');
CALL put('tsquery', 'a & !b');
CALL put('jsonpath', '$.a[*] ? (@ > 1)');
CALL put('int2vector', '1 2');
CALL put('oidvector', '1 2');
CALL put('tid', '(1,2)');
CALL put('xid', '4294967295');
CALL put('xid8', '18446744073709551615');
CALL put('cid', '7');
CALL put('pg_lsn', '16/B374D848');
CALL put('pg_snapshot', '10:20:14');
CALL put('txid_snapshot', '10:20:14');
CALL put('refcursor', 'cursor');
CALL put('aclitem', 'pg_monitor=r/pg_monitor');
CALL put('regclass', 'pg_class', 'prices');
CALL put('regcollation', '"C"');
CALL put('regconfig', 'english');
CALL put('regdictionary', 'simple');
CALL put('regnamespace', 'types');
CALL put('regoper', '||/');
CALL put('regoperator', '+(int4,int4)');
CALL put('regproc', 'now');
CALL put('regprocedure', 'put(text,text[])');
CALL put('regrole', 'pg_monitor');
CALL put('regtype', 'int4', 'prices');
TABLE samples;

-- Only a server built with libxml can parse XML, but any can hold it.
CREATE CAST (bytea AS xml) WITHOUT FUNCTION;
CREATE TABLE documents (value xml);
INSERT INTO documents VALUES (convert_to('<a b="é">&amp;</a>', 'UTF8')::xml);
DROP CAST (bytea AS xml);
TABLE captured;

-- These have no input function, but can be copied from the catalogs.
CREATE TEMP TABLE analyzed AS SELECT 1 AS a, 2 AS b FROM generate_series(1, 10);
CREATE STATISTICS analyzed ON a, b FROM analyzed;
ANALYZE analyzed;
CREATE TABLE internal (tree pg_node_tree, ndistinct pg_ndistinct, dependencies pg_dependencies,
                       mcv pg_mcv_list, printed text[]);
INSERT INTO internal
SELECT ev_action, stxdndistinct, stxddependencies, stxdmcv,
       ARRAY[ev_action::text, stxdndistinct::text, stxddependencies::text, stxdmcv::text]
FROM pg_rewrite, pg_statistic_ext_data JOIN pg_statistic_ext s ON s.oid = stxoid
WHERE ev_class = 'samples'::regclass AND stxrelid = 'analyzed'::regclass;
SELECT after->>'tree' = after->'printed'->>0, after->>'ndistinct' = after->'printed'->>1,
       after->>'dependencies' = after->'printed'->>2, after->>'mcv' = after->'printed'->>3
FROM captured;

-- These have values only within indexes.
CREATE TABLE index_only (a gtsvector, b pg_brin_bloom_summary, c pg_brin_minmax_multi_summary);
INSERT INTO index_only DEFAULT VALUES;
TABLE captured;

-- No built-in type is missing from this file.
SELECT count(*) > 70 AS found_types, array_agg(typname) FILTER (WHERE NOT covered) AS missing
FROM pg_type t,
     LATERAL (SELECT EXISTS (SELECT FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
                             WHERE atttypid = t.oid AND attname NOT IN ('type', 'input')
                               AND attnum > 0 AND relkind = 'r'
                               AND relnamespace = 'types'::regnamespace)) AS c (covered)
WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype NOT IN ('c', 'p')
  AND NOT EXISTS (SELECT FROM pg_type WHERE typarray = t.oid);

SELECT pg_drop_replication_slot('types');
DROP PUBLICATION types;
DROP SCHEMA types CASCADE;
