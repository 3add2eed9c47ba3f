CREATE TABLE items (id int PRIMARY KEY);
INSERT INTO items VALUES (1);
-- stream
SELECT pg_logical_emit_message(true, 'audit', 'alone in its transaction');
BEGIN;
INSERT INTO items VALUES (2);
SELECT pg_logical_emit_message(true, 'audit.é "x"', '\xfbff00fe'::bytea);
INSERT INTO items VALUES (3);
SELECT pg_logical_emit_message(true, 'noise', '');
COMMIT;
SELECT pg_logical_emit_message(false, 'audit', 'outside any transaction');
BEGIN;
SELECT pg_logical_emit_message(true, 'audit', 'rolled back');
ROLLBACK;
INSERT INTO items VALUES (4);
