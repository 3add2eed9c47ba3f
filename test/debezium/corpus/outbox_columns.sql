-- An outbox with names and types of its own.
CREATE TABLE outbox_events (number bigint PRIMARY KEY, channel text NOT NULL, entity int NOT NULL, body text);
INSERT INTO outbox_events VALUES (1, :'marker' || '-sales', 10, 'not JSON');
-- stream
INSERT INTO outbox_events VALUES
  (2, :'marker' || '-sales', 10, E'two\nlines "é"'),
  (3, :'marker' || '-stock', -11, ''),
  (4, :'marker' || '-stock', 12, '  '),
  (5, :'marker' || '-stock', 13, NULL);
