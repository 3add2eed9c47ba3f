-- The edges of reading JSON payloads. One that comes out as a string was left alone.
\getenv source PG_ABS_SRCDIR
\set home :DBNAME
\i :source/sql/include/payloads.psql

-- Escapes that PostgreSQL's own text cannot hold, big numbers, duplicate members, and near misses.
INSERT INTO events (payload) VALUES
    ('{"a": "x\u0000y"}'), ('{"\u0000": 1}'), ('{"a": "\ud83d"}'), ('{"a": "\ude00"}'),
    ('{"a": "\ud83d\u0041"}'), ('{"a": "\ud83d\ud83d"}'), ('{"a\/": "\ud83d\uDE00\u20ac\b\f\r\t\\"}'),
    ('{"a": -0, "b": 1e999999, "c": 1.500, "d": -1E-400}'), ('{"a": 123456789012345678901234567890}'),
    ('{"a": 1, "b": 2, "a": 3}'), (E'{\r\n\t"a" : [ ] , "b" : { } }\n'),
    ('{"a": "\u12"}'), ('{"a": 1x}'), ('{"a": truer}'), ('{"a": 1}{}'), (E'{"a": 1}\f'), ('{"a": "');
SELECT expanded('{}');
SELECT expanded('{"datatype.handling.mode": "debezium"}');
SELECT count(*) FROM records();

-- Only members are dropped, wherever they stand, and an object that this empties stays.
INSERT INTO events (payload) VALUES
    ('{"a": null, "b": [], "c": 1, "d": null, "e": 2, "f": [ ]}'), ('{"a": {"b": null}, "c": []}'),
    ('[null, [], {"a": [null], "b": [[]], "c": "null", "d": "[]"}, null, []]'), ('[]');
SELECT expanded('{"datatype.handling.mode": "lossless", "table.json.payload.null.behavior": "ignore",
                  "table.json.payload.empty.array.behavior": "ignore"}');
SELECT count(*) FROM records();

-- A thousand levels are expanded. Any more, closed or not, are left alone and raise no error.
INSERT INTO events (payload)
SELECT '{"a":' || repeat(opener, depth - 1) || '1' || repeat(closer, depth - 1) || '}'
FROM unnest('{1000, 1001, 100000}'::int[]) depth,
     (VALUES ('[', ']'), ('{"a":', '}'), ('[', '')) nesting (opener, closer)
ORDER BY depth, closer DESC;
SELECT string_agg(left(value, 1), ' ') FROM expanded('{}') value;
SELECT string_agg(left(value, 1), ' ') FROM expanded('{"datatype.handling.mode": "debezium"}') value;
\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
\set ECHO all

-- An escape may stand for a character that the database's encoding lacks.
CREATE DATABASE regress_payloads ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0;
\c regress_payloads
\i :source/sql/include/payloads.psql
INSERT INTO events (payload) VALUES ('{"é": "\u00e9é", "b": "\ud83d\ude00"}');
SELECT expanded('{}');
SELECT expanded('{"datatype.handling.mode": "debezium"}');
\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
\c :home
DROP DATABASE regress_payloads;
