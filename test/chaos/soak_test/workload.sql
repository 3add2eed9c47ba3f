CREATE TYPE mood AS ENUM ('calm', 'busy');
CREATE TYPE pair AS (label text, amount numeric);
CREATE TABLE typed (
	id int PRIMARY KEY, name text, amount numeric, ratio float8, at timestamptz, span interval,
	document jsonb, tags text[], bytes bytea, token uuid, mood mood, pair pair, during int4range);
ALTER TABLE typed REPLICA IDENTITY FULL;
CREATE TABLE toasted (id int PRIMARY KEY, version int, body text);
ALTER TABLE toasted ALTER body SET STORAGE EXTERNAL;
CREATE TABLE parted (id int PRIMARY KEY, version int) PARTITION BY HASH (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE reshaped (id int PRIMARY KEY);
SELECT cdc_create_outbox_table('outbox');

-- About 10,000 records, in some 1,000 transactions. It leaves the tables as it found them.
CREATE PROCEDURE mixed_batch() LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO typed
	SELECT n, md5(n::text), n / 7.0, n / 3.0, now(), n * interval '1 s', jsonb_build_object('n', n),
		ARRAY[n::text, 'é'], sha256(n::text::bytea), gen_random_uuid(), 'calm', ROW('a', n)::pair,
		int4range(0, n)
	FROM generate_series(1, 1000) AS n;
	COMMIT;

	FOR n IN 1..1000 LOOP
		UPDATE typed SET amount = amount + 1, mood = 'busy' WHERE id = n;
		INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
		VALUES ('route' || n % 5, gen_random_uuid(), 'Written', jsonb_build_object('n', n));
		BEGIN
			PERFORM cdc_emit('route' || n % 5, n::text, 'Emitted', jsonb_build_object('n', n));
			IF n % 10 = 0 THEN
				RAISE division_by_zero;
			END IF;
		EXCEPTION WHEN division_by_zero THEN
		END;
		IF n % 20 = 1 THEN
			ROLLBACK;
		ELSE
			COMMIT;
		END IF;
	END LOOP;

	INSERT INTO toasted SELECT n, 0, repeat(md5(n::text), 300) FROM generate_series(1, 50) AS n;
	UPDATE toasted SET version = 1;
	INSERT INTO parted SELECT n, 0 FROM generate_series(1, 1000) AS n;
	UPDATE parted SET id = -id;
	DELETE FROM typed;
	COMMIT;

	-- Each change of shape makes the worker rebuild what it has prepared for the table.
	ALTER TABLE reshaped ADD COLUMN IF NOT EXISTS extra int;
	ALTER TABLE reshaped ALTER extra TYPE text;
	INSERT INTO reshaped VALUES (1, '1');
	ALTER TABLE reshaped ALTER extra TYPE int USING extra::int;
	INSERT INTO reshaped VALUES (2, 2);
	TRUNCATE typed, toasted, parted, reshaped;
	COMMIT;
END
$$;
