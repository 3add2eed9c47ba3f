-- Decimals under each decimal.handling.mode, and floats in Java's format.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/values.psql

CREATE TABLE decimals (fixed numeric(12,2), tiny numeric(12,9), hundreds numeric(5,-2), free numeric,
                       money money);
INSERT INTO decimals VALUES (0, 0, 0, 0.00, 0), (1.27, 1e-7, 100, 1.50, 12.35),
    (1.28, 12e-7, 12300, 1200, -0.05), (-1.28, -1e-9, -100, -1e-20, -0.04),
    (-1.29, 0.5, NULL, 18446744073709551616, '-92233720368547758.08');
SELECT fields();
SELECT columns();
SELECT columns('{"decimal.format": "numeric"}');
SELECT columns('{"decimal.handling.mode": "double"}');
SELECT columns('{"decimal.handling.mode": "string"}');
SELECT columns('{"defaults": "lossless", "decimal.handling.mode": "precise"}');

-- lc_monetary says what the stored count means, and the option how many places to give.
SELECT a->'money' FROM after('{"decimal.format": "numeric", "money.fraction.digits": 1}') a;
SELECT a->'money' FROM after('{"decimal.format": "numeric", "money.fraction.digits": 4}') a;
CALL consume();

-- A precise decimal has no form for these. They are null, never the default, or else an error.
CREATE TABLE special (n numeric(5,2) DEFAULT 1, free numeric);
INSERT INTO special VALUES ('NaN', 'Infinity'), ('NaN', '-Infinity'), (1, 1e400);
SELECT columns('{"decimal.handling.mode": "double"}');
SELECT left(columns('{"decimal.handling.mode": "string"}'), 60);
SELECT left(columns(), 40);
CALL consume();
CREATE TABLE required (n numeric(5,2) NOT NULL);
INSERT INTO required VALUES ('NaN');
SELECT columns();
\echo :LAST_ERROR_SQLSTATE
CALL consume();

-- Random decimals read back exactly, from the fewest bytes.
CREATE FUNCTION unscaled(bytes bytea) RETURNS numeric LANGUAGE sql AS $$
    SELECT sum((get_byte(bytes, i) - CASE WHEN i = 0 AND get_byte(bytes, 0) > 127 THEN 256 ELSE 0 END)
               * round(256::numeric ^ (length(bytes) - 1 - i)))
    FROM generate_series(0, length(bytes) - 1) i
$$;
CREATE TABLE many (exact text, fixed numeric(90,30), free numeric);
SELECT setseed(0.5);
INSERT INTO many SELECT n, n, n FROM (
    SELECT ((floor(random() * 2e15) - 1e15)::numeric || 'e' || floor(random() * 70) - 30)::numeric
    FROM generate_series(1, 500)
    UNION ALL
    SELECT sign * round(2::numeric ^ bits) + step
    FROM unnest('{1,-1}'::int[]) sign, generate_series(6, 130) bits, generate_series(-1, 1) step) v(n);
SELECT count(*),
       count(*) FILTER (WHERE unscaled(fixed) = exact * 1e30) AS fixed,
       count(*) FILTER (WHERE unscaled(free) = exact * round(10::numeric ^ scale)
                          AND scale = min_scale(exact)) AS free,
       count(*) FILTER (WHERE length(free) = 1 OR unscaled(substr(free, 2)) <> unscaled(free)) AS fewest
FROM after() a, CAST(a->>'exact' AS numeric) exact, decode(a->>'fixed', 'base64') fixed,
     decode(a->'free'->>'value', 'base64') free, CAST(a->'free'->>'scale' AS int) scale;
SELECT count(*) FROM after('{"decimal.format": "numeric"}') a
WHERE (a->>'fixed')::numeric = (a->>'exact')::numeric;
CALL consume();

CREATE TABLE floats (single real, double float8);
INSERT INTO floats SELECT v::real, v::float8
FROM unnest('{0,-0,3,0.1,0.001,0.00099,1234567.5,1e7,-1.5e-10,1e23,NaN,Infinity,-Infinity}'::text[]) v;
INSERT INTO floats VALUES ('1e-45', '5e-324'), ('3.4028235e38', '1.7976931348623157e308'),
                          (33554448, 9007199254740992);
SELECT columns();
CALL consume();

CREATE TABLE many_floats (exact text, single real, double float8);
INSERT INTO many_floats SELECT v, v, v
FROM (SELECT (random() - 0.5) * 10 ^ floor(random() * 60 - 25) FROM generate_series(1, 2000)) r(v);
SELECT count(*) FROM after() a
WHERE (a->>'double')::float8 = (a->>'exact')::float8
  AND (a->>'single')::real = (a->>'exact')::float8::real
  AND a->>'double' ~ '^-?\d+\.\d+(E-?[1-9]\d*)?$';

\i :source/sql/include/plugin_end.psql
