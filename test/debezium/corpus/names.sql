-- Names that topics, Avro or JSON cannot take as they are.
CREATE SCHEMA "My-Schema";
CREATE TABLE "My-Schema"."Order Items" ("Item-Id" int PRIMARY KEY, "1st" text, "naïve €" text, under_score int, "a.b" int);
CREATE TABLE "9lives" (id int PRIMARY KEY, "back\slash" text, "😀" text, "$x" int);
CREATE TABLE "café😀" (id int PRIMARY KEY, "select" text);
INSERT INTO "My-Schema"."Order Items" VALUES (1, 'a', 'b', 2, 3);
INSERT INTO "9lives" VALUES (1, 'a', 'b', 2);
INSERT INTO "café😀" VALUES (1, 'a');
-- stream
UPDATE "My-Schema"."Order Items" SET "Item-Id" = 2;
UPDATE "9lives" SET "$x" = 3;
DELETE FROM "café😀";
SELECT pg_logical_emit_message(false, 'audit', 'text');
