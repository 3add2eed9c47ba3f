-- Defaults that are not constants. No row takes them, so that every run has the same values.
CREATE TABLE computed (
  id bigserial PRIMARY KEY,
  small smallserial,
  chance float8 DEFAULT random(),
  ratio float4 DEFAULT random(),
  amount numeric(6,2) DEFAULT random(),
  flag bool DEFAULT (random() > 0.5),
  who text DEFAULT current_user,
  digest varchar(40) DEFAULT md5('x'),
  joined text DEFAULT 'a' || 'b',
  token uuid DEFAULT gen_random_uuid(),
  body jsonb DEFAULT to_jsonb(1),
  today date DEFAULT current_date,
  day_of_now date DEFAULT now(),
  clock time DEFAULT localtime,
  zoned_clock timetz DEFAULT current_time,
  stamp timestamp DEFAULT now(),
  keyword_stamp timestamp(3) DEFAULT current_timestamp,
  utc_stamp timestamp DEFAULT (now() AT TIME ZONE 'utc'),
  zoned timestamptz DEFAULT now(),
  keyword_zoned timestamptz DEFAULT current_timestamp,
  later timestamptz DEFAULT now() + '1 day',
  span interval DEFAULT make_interval(1),
  cast_number bigint DEFAULT '12'::int,
  cast_null varchar(5) DEFAULT NULL::varchar,
  list int[] DEFAULT ARRAY[1, 2]
);
CREATE TABLE stamped (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), at timestamptz NOT NULL DEFAULT now());
INSERT INTO computed SELECT * FROM json_populate_record(NULL::computed, '{"id": 1, "small": 1}');
INSERT INTO stamped VALUES (md5('1')::uuid, '2020-01-01Z');
-- stream
INSERT INTO computed SELECT * FROM json_populate_record(NULL::computed, '{"id": 2, "small": 2}');
DELETE FROM computed WHERE id = 1;
DELETE FROM stamped;
