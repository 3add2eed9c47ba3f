-- What the catalog says of a column beyond its type, and settings that change how values print.
ALTER DATABASE :marker SET timezone = 'Asia/Kolkata';
ALTER DATABASE :marker SET datestyle = 'ISO, DMY';
CREATE SCHEMA kinds;
CREATE TYPE kinds."Odd Labels" AS ENUM ('a,b', '', ' c', 'back\slash');
CREATE DOMAIN required_number AS int NOT NULL;
CREATE DOMAIN defaulted_number AS int DEFAULT 7;
CREATE DOMAIN number_list AS int[];
CREATE DOMAIN kinds.zoned AS timestamptz(2);
CREATE TABLE described (
  id int PRIMARY KEY,
  dropped int,
  label kinds."Odd Labels" DEFAULT 'a,b',
  labels kinds."Odd Labels"[],
  required required_number,
  defaulted defaulted_number,
  list number_list,
  zoned kinds.zoned,
  span tstzrange,
  third float8,
  months interval year to month,
  collated text COLLATE "C"
);
ALTER TABLE described DROP dropped;
COMMENT ON COLUMN described.third IS 'not in the schema';
CREATE PROCEDURE fill(id int) LANGUAGE sql AS $$
  INSERT INTO described VALUES (id, NULL, '{"a,b",""}', 1, NULL, '{1,2}', '2020-01-02 03:04:05.6Z',
                                '[2020-01-02Z,)', 1 / 3::float8, '1-2', 'x')
$$;
CALL fill(1);
-- stream
CALL fill(2);
DELETE FROM described WHERE id = 1;
