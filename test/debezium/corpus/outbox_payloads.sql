-- Payloads for expansion, beyond the usual.
CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text DEFAULT :'marker', aggregateid text, payload text);
-- stream
INSERT INTO outbox (id, aggregateid, payload)
SELECT number, number, payload FROM unnest(ARRAY[
  'not JSON',
  '{"unfinished": ',
  '  {"spaces": "first"}',
  '{"merged": [{"a": 1}, {"b": "x"}]}',
  '{"grid": [[1, 2], [3]]}',
  '{"holes": [1, null]}',
  '{"nulls": [null]}',
  '{"mixed": [1, "a"]}',
  '{"numbers": [1, 2.5]}',
  '{"widths": [1, 5000000000]}',
  '{"escapes": "\u00e9\/\n😀"}',
  '{"twice": 1, "twice": 2}',
  '{"inner": {"gone": null}, "empty": {}}',
  '{"small": 0.0001, "power": 1e3, "zero": 1.10}',
  '{"digits": 0.12345678901234567890123}',
  '{"huge": 12345678901234567890123}',
  '[1, 2]',
  '[{"a": 1}]',
  '42',
  ''
]) WITH ORDINALITY AS payloads (payload, number);
