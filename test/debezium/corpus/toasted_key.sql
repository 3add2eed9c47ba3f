-- The WAL has an unchanged TOASTed key only in the old row.
CREATE TABLE documents (name text PRIMARY KEY, version int NOT NULL, body text) WITH (toast_tuple_target = 128);
ALTER TABLE documents ALTER name SET STORAGE EXTERNAL;
INSERT INTO documents VALUES (repeat('n', 2300), 1, 'short');
-- stream
UPDATE documents SET version = 2;
UPDATE documents SET name = repeat('m', 2300);
DELETE FROM documents;
