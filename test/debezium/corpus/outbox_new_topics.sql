-- Bursts to topics that do not exist yet, whose partitions may refuse the first batches.
CREATE TABLE outbox (id serial PRIMARY KEY, aggregatetype text, aggregateid text, payload text);
-- stream
SELECT format($$INSERT INTO outbox (aggregatetype, aggregateid, payload)
                SELECT %L, n, n FROM generate_series(1, 30) n$$, :'marker' || '_' || route)
FROM generate_series(1, 15) route
\gexec
