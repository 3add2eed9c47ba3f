-- Values at the edges of their types.
CREATE TABLE numbers (id int PRIMARY KEY, fixed numeric(10,2), free numeric, cash money, negative_scale numeric(3,-2), tiny numeric(2,5), single float4, wide float8);
CREATE TABLE times (id int PRIMARY KEY, day date, clock time, clock_ms time(3), zoned_clock timetz, stamp timestamp, stamp_ms timestamp(3), zoned timestamptz, span interval);
CREATE TABLE others (id int PRIMARY KEY, grid int[], shifted int[], bits varbit, spot point, numbers numeric[], stamps timestamp[], days date[]);
INSERT INTO numbers VALUES
  (1, 'NaN', 'NaN', '92233720368547758.07', 12300, 0.00012, '1e-45', '5e-324'),
  (2, NULL, 'Infinity', '-92233720368547758.08', -100, 0, '1.17549435e-38', '2e23'),
  (3, NULL, '-Infinity', NULL, 0, NULL, '1e10', '1e23');
INSERT INTO times VALUES
  (1, 'infinity', '24:00', '24:00', '24:00Z', 'infinity', 'infinity', 'infinity', '178000000 years'),
  (2, '-infinity', '23:59:59.999999', NULL, '24:00+02', '-infinity', '-infinity', '-infinity', '300 years 00:00:00.000001'),
  (3, '0044-03-15 BC', NULL, NULL, '01:00+15:59:59', '0044-03-15 12:00 BC', '0044-03-15 12:00 BC', '0044-03-15 12:00Z BC', '2000000:00:54'),
  (4, '0001-01-01', NULL, NULL, NULL, '0001-01-01', '0001-01-01', '0001-01-01Z', NULL),
  (5, '1582-10-10', NULL, NULL, NULL, '1582-10-10', '1582-10-10', '1582-10-10Z', NULL),
  (6, '12345-06-07', NULL, NULL, NULL, '12345-06-07', '12345-06-07', '12345-06-07Z', NULL),
  (7, '5874897-12-31', NULL, NULL, NULL, '294276-12-31', '294276-12-31', '294276-12-31Z', NULL);
INSERT INTO others VALUES
  (1, '{{1,2},{3,4}}', '[5:6]={1,2}', '', '(NaN,Infinity)', '{NaN,1}', '{infinity}', '{infinity}'),
  (2, NULL, NULL, '1', NULL, NULL, NULL, NULL),
  (3, NULL, NULL, '0', NULL, NULL, NULL, NULL);
-- stream
CREATE TEMP TABLE n AS TABLE numbers; UPDATE n SET id = id + 100; INSERT INTO numbers TABLE n;
CREATE TEMP TABLE t AS TABLE times; UPDATE t SET id = id + 100; INSERT INTO times TABLE t;
CREATE TEMP TABLE o AS TABLE others; UPDATE o SET id = id + 100; INSERT INTO others TABLE o;
