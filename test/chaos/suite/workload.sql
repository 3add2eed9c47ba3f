-- Writers touch only odd ids, so the rows with even ones reach Kafka by snapshot alone.
CREATE TABLE account (id int PRIMARY KEY, stamp bigint NOT NULL, note text);
ALTER TABLE account REPLICA IDENTITY FULL;
CREATE TABLE stock (id int PRIMARY KEY, stamp bigint NOT NULL, note text);
ALTER TABLE stock ALTER note SET STORAGE EXTERNAL;
INSERT INTO account SELECT id, 0, md5(id::text) FROM generate_series(1, 2000) AS id;
INSERT INTO stock
SELECT id, 0, repeat(md5(id::text), CASE WHEN id % 5 = 0 THEN 100 ELSE 1 END)
FROM generate_series(1, 2000) AS id;
SELECT cdc_create_outbox_table('outbox');
-- As in an outbox that the application made, nothing refuses an illegal route or a large event.
ALTER TABLE outbox DROP CONSTRAINT outbox_aggregatetype_check, DROP CONSTRAINT event_fits_in_a_record;

-- Not captured. A transaction whose connection was lost has committed if its row is here.
CREATE TABLE receipt (transaction bigint PRIMARY KEY);
CREATE TABLE snapshot_request (number int PRIMARY KEY);

-- A stamp is drawn under a lock on its key that lasts until the commit. So the stamps of one key
-- rise in commit order, and that is known without asking the pipeline or the WAL.
CREATE SEQUENCE stamps;

-- Returns the events that Kafka must get if the work commits. The op "x" is a tombstone.
CREATE FUNCTION work(stream text, ids int[], deletes bool)
RETURNS TABLE (key int, op text, new_stamp bigint) LANGUAGE plpgsql AS $$
BEGIN
	FOREACH key IN ARRAY ids LOOP
		PERFORM pg_advisory_xact_lock(hashtext(stream), key);
		new_stamp := nextval('stamps');
		op := 'u';
		CASE stream
		WHEN 'account' THEN
			UPDATE account SET stamp = new_stamp WHERE id = key;
			IF NOT FOUND THEN
				INSERT INTO account VALUES (key, new_stamp, md5(new_stamp::text));
				op := 'c';
			END IF;
			-- The write above has given the delete a stamp of its own.
			IF deletes THEN
				DELETE FROM account WHERE id = key;
				RETURN NEXT;
				op := 'd';
				RETURN NEXT;
				op := 'x';
			END IF;
		WHEN 'stock' THEN
			UPDATE stock SET stamp = new_stamp WHERE id = key;
		WHEN 'outbox' THEN
			INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
			VALUES (stream, key, 'Written', jsonb_build_object('stamp', new_stamp));
			op := 'e';
		WHEN 'emit' THEN
			PERFORM cdc_emit(stream, key::text, 'Emitted', jsonb_build_object('stamp', new_stamp));
			op := 'e';
		END CASE;
		RETURN NEXT;
	END LOOP;
END
$$;

-- Writes one event that can never reach Kafka. The topic "picky" takes only small records.
CREATE FUNCTION poison(kind text) RETURNS void LANGUAGE sql AS $$
	INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
	SELECT route, 0, 'Poison', (SELECT jsonb_agg(md5(n::text)) FROM generate_series(1, hashes) AS n)
	FROM (VALUES ('too large', 'outbox', 30000), ('refused', 'picky', 200), ('illegal route', '?', 1))
		AS poisons (name, route, hashes)
	WHERE name = kind;
$$;

CREATE TABLE filler (padding text);
CREATE FUNCTION write_unrelated_kilobytes(kilobytes int) RETURNS void LANGUAGE sql AS $$
	TRUNCATE filler;
	INSERT INTO filler SELECT repeat('x', 1024) FROM generate_series(1, kilobytes);
$$;

-- Each column has a name of its own. One under a dropped column's name would call for a repair,
-- whose rows could not be told from repeats.
CREATE FUNCTION alter_account(step int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF step % 2 = 0 THEN
		EXECUTE format('ALTER TABLE account ADD COLUMN IF NOT EXISTS extra_%s int', step / 2);
	ELSE
		EXECUTE format('ALTER TABLE account DROP COLUMN IF EXISTS extra_%s', step / 2);
	END IF;
END
$$;
