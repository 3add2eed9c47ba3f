-- What is past a limit is refused at the call.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/plugin.psql
\i :source/sql/include/api.psql

CREATE TABLE items (id int PRIMARY KEY, note text);
CREATE FUNCTION masks(first int, last int, columns text) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_object_agg(format('column.truncate.to.%s.chars', n), columns)
    FROM generate_series(first, last) n
$$;

SELECT refusal($$CALL create_paused('shop', array_fill('items'::regclass, '{5001}'))$$);
SELECT refusal($$CALL create_paused('shop', options => masks(1, 1000, 'a.b.c'))$$);
SELECT refusal($$CALL create_paused('shop', options => jsonb_build_object('flatten', repeat(' ', 2000000)))$$);
SELECT refusal($$CALL create_paused('shop', options => jsonb_build_object('topic.prefix', repeat('x', 201)))$$);

-- What is stored counts with what is added.
CALL create_paused('shop', '{items}', masks(1, 999, 't.items.note'));
SELECT refusal($$SELECT cdc_alter('shop', '{"flatten": true}')$$);
SELECT refusal($$SELECT cdc_alter('shop', '{"flatten": true, "column.truncate.to.1.chars": null}')$$);
SELECT refusal($$SELECT cdc_alter('shop', masks(1, 50000, 't.items.note'))$$);
SELECT refusal($$SELECT cdc_add_table('shop', 'items', masks(1, 1001, 't.items.note'))$$);

DROP TABLE items;
DROP FUNCTION masks;
\i :source/sql/include/api_end.psql
\i :source/sql/include/plugin_end.psql
