-- The usual outbox, with columns for the router's options.
-- Its payload's type is :payload_type, and its routes end in _Order or :second_route.
CREATE TABLE outbox (
  id uuid PRIMARY KEY,
  aggregatetype varchar(255) NOT NULL,
  aggregateid varchar(255),
  type varchar(255) NOT NULL,
  payload :payload_type,
  tenant text,
  shard int NOT NULL,
  serial_number bigint NOT NULL,
  urgent bool,
  created timestamp NOT NULL,
  created_ms timestamp(3) NOT NULL,
  version int NOT NULL
);
CREATE PROCEDURE emit(number int, route text, key text, payload :payload_type) LANGUAGE sql AS $$
  INSERT INTO outbox
  VALUES (md5(number::text)::uuid, current_database() || route, key, 'Event' || number, payload,
          CASE WHEN number % 2 = 1 THEN 'tenant "é"' END, number % 3, number, number % 2 = 0,
          '2020-01-02 03:04:05.678901', '2021-01-02 03:04:05.678', 2)
$$;
CALL emit(1, '_Order', '1', '{"left": "in the table"}');
-- stream
CALL emit(2, '_Order', '1', '{"total": 19.5, "lines": [{"sku": "é"}, {"sku": "b"}],  "paid": true}');
CALL emit(3, '_Order', 'key "é"', '{"big": 5000000000, "nested": {"tags": ["a", "b"]}}');
CALL emit(4, :'second_route', '7', '{}');
CALL emit(5, :'second_route', '7', NULL);
CALL emit(6, :'second_route', NULL, '{"gone": null, "none": [], "kept": 1}');
BEGIN;
CALL emit(7, '_Order', '2', '{"deleted": "at once"}');
DELETE FROM outbox WHERE serial_number = 7;
COMMIT;
UPDATE outbox SET type = 'Changed' WHERE serial_number = 2;
CALL emit(8, '_Order', '1', '"only a string"');
