-- A transaction that only deletes outbox rows has no event, and still counts as the last commit.
CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text, aggregateid text, payload text);
INSERT INTO outbox VALUES (1, :'marker', 'k', 'old');
-- stream
DELETE FROM outbox;
