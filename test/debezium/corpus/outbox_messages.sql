-- An outbox without a table.
CREATE FUNCTION emit(number int, key text, payload json) RETURNS pg_lsn LANGUAGE sql AS $$
  SELECT pg_logical_emit_message(true, 'events', json_build_object(
    'id', md5(number::text)::uuid, 'aggregatetype', current_database(), 'aggregateid', key,
    'type', 'Event', 'payload', payload)::text)
$$;
-- stream
SELECT emit(1, '1', to_json('{"total": 19.5}'::text));
SELECT emit(2, 'key "é"', to_json('plain text'::text));
\if :with_object
SELECT emit(3, '1', '{"total": 19.5, "lines": [{"sku": "é"}], "gone": null}');
\endif
