-- Transactions of every shape, and the positions in their events.
CREATE TABLE accounts (id int PRIMARY KEY, balance int);
CREATE TABLE transfers (id int PRIMARY KEY, amount int);
CREATE TABLE notes (id int PRIMARY KEY, ts_ms bigint, source text);
CREATE TABLE ignored (id int PRIMARY KEY);
INSERT INTO accounts VALUES (1, 100), (2, 200);
SELECT pg_replication_origin_create(:'marker');
-- stream
INSERT INTO accounts VALUES (3, 300);

BEGIN;
UPDATE accounts SET balance = balance - 5 WHERE id = 1;
INSERT INTO transfers VALUES (1, 5);
INSERT INTO ignored VALUES (1);
UPDATE accounts SET balance = balance + 5 WHERE id = 2;
INSERT INTO notes VALUES (1, 12345, 'a column that is named like a masked field');
UPDATE accounts SET id = 4 WHERE id = 3;
DELETE FROM transfers;
COMMIT;

INSERT INTO ignored VALUES (2);

BEGIN;
INSERT INTO accounts VALUES (5, 0);
ROLLBACK;

BEGIN;
SAVEPOINT kept;
INSERT INTO accounts VALUES (6, 0);
RELEASE kept;
SAVEPOINT undone;
INSERT INTO accounts VALUES (7, 0);
ROLLBACK TO undone;
INSERT INTO accounts VALUES (8, 0);
COMMIT;

BEGIN;
INSERT INTO ignored VALUES (3);
INSERT INTO accounts VALUES (8, 1) ON CONFLICT (id) DO UPDATE SET balance = 1;
INSERT INTO accounts VALUES (9, 1) ON CONFLICT (id) DO NOTHING;
COMMIT;

-- These rows share one LSN.
COPY transfers FROM stdin;
10	1
11	2
12	3
\.

-- The transaction that began first commits last.
BEGIN;
INSERT INTO accounts VALUES (20, 0);
\setenv PGDATABASE :marker
\! psql -Xqc 'INSERT INTO accounts VALUES (21, 0)'
INSERT INTO accounts VALUES (22, 0);
COMMIT;

SELECT pg_replication_origin_session_setup(:'marker');
BEGIN;
SELECT pg_replication_origin_xact_setup('1/ABCDEF', '2020-01-02 03:04:05.678901Z');
INSERT INTO accounts VALUES (30, 0);
COMMIT;
SELECT pg_replication_origin_session_reset();
INSERT INTO accounts VALUES (31, 0);
