CREATE EXTENSION vector;
CREATE TABLE embeddings (id int PRIMARY KEY, dense vector(3), half halfvec(3), sparse sparsevec(25), free vector);
INSERT INTO embeddings VALUES
  (1, '[1,2.5,-3]', '[1,2.5,-3]', '{1:1.5,25:-2}/25', '[0.1]'),
  (2, '[0.1,1e-7,1e10]', '[0.1,0.0001,65504]', '{}/25', '[0,-0]'),
  (3, NULL, NULL, '{2:0.1,17:1e-7,3:4}/25', NULL),
  (4, NULL, NULL, NULL, NULL);
-- stream
INSERT INTO embeddings SELECT id + 100, dense, half, sparse, free FROM embeddings;
UPDATE embeddings SET id = 0 WHERE id = 1;
