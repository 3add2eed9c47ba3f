-- Values at the edges of their types.
CREATE TABLE numbers (id int PRIMARY KEY, cash money, tiny numeric(2,5), single float4, wide float8, spot point,
                      fixed numeric(5,2), free numeric);
CREATE TABLE times (id int PRIMARY KEY, day date, clock time, clock_ms time(3), zoned_clock timetz,
                    stamp timestamp, stamp_ms timestamp(3), zoned timestamptz, span interval);
CREATE TABLE others (id int PRIMARY KEY, shifted int[], bits varbit, stamps timestamp[], days date[]);
CREATE PROCEDURE fill(base int) LANGUAGE sql AS $$
  INSERT INTO numbers VALUES
    (base + 1, '92233720368547758.07', 0.00012, '1e-45', '5e-324', '(NaN,Infinity)', 'NaN', 'Infinity'),
    (base + 2, '-92233720368547758.08', 0, '1e10', '1e22', NULL, NULL, '-Infinity');
  INSERT INTO times VALUES
    (base + 1, 'infinity', '24:00', '24:00', '24:00Z', 'infinity', 'infinity', 'infinity', NULL),
    (base + 2, '-infinity', '23:59:59.999999', NULL, '24:00+02', '-infinity', '-infinity', '-infinity',
     '300 years 00:00:00.000001'),
    (base + 3, '0044-03-15 BC', NULL, NULL, NULL, '0044-03-15 BC', '0044-03-15 BC', '0044-03-15Z BC',
     '2000000:00:54'),
    (base + 4, '0001-01-01', NULL, NULL, NULL, '0001-01-01', '0001-01-01', '0001-01-01Z', NULL),
    (base + 5, '1582-10-10', NULL, NULL, NULL, '1582-10-10', '1582-10-10', '1582-10-10Z', NULL),
    (base + 6, '12345-06-07', NULL, NULL, NULL, '12345-06-07', '12345-06-07', '12345-06-07Z', NULL),
    (base + 7, '5874897-12-31', NULL, NULL, NULL, '294276-12-31', '294276-12-31', '294276-12-31Z',
     '178000000 years');
  INSERT INTO others VALUES
    (base + 1, '[5:6]={1,2}', '', '{infinity}', '{infinity}'),
    (base + 2, NULL, '1', NULL, NULL),
    (base + 3, NULL, '0', NULL, NULL);
$$;
CALL fill(0);
-- stream
CALL fill(100);
