-- An outbox with less usual types and with defaults, beside an ordinary table.
CREATE TYPE priority AS ENUM ('low', 'high');
CREATE TABLE orders (id int PRIMARY KEY);
CREATE TABLE outbox (
  id bigserial PRIMARY KEY,
  aggregatetype text NOT NULL DEFAULT :'marker',
  aggregateid uuid NOT NULL,
  payload jsonb DEFAULT '{"by": "default"}',
  tenant text DEFAULT 'nobody',
  amount numeric(8,2),
  ratio float8,
  context jsonb,
  signature bytea,
  tags text[],
  priority priority,
  day date,
  sent timestamptz,
  created timestamp
);
CREATE PROCEDURE emit() LANGUAGE sql AS $$
  INSERT INTO outbox VALUES
    (DEFAULT, DEFAULT, md5('1')::uuid, '{"a": 1}', 'acme', 12.5, 1e-5, '{"b": "é"}', '\xfbff',
     '{x,"y \"z\"",NULL}', 'high', '2020-01-02', '2020-01-02 03:04:05.6Z', '2020-01-02 03:04:05.6'),
    (DEFAULT, DEFAULT, md5('2')::uuid, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
     '2021-01-01')
$$;
CALL emit();
-- stream
BEGIN;
INSERT INTO orders VALUES (1);
CALL emit();
INSERT INTO orders VALUES (2);
COMMIT;
