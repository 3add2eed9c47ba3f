CREATE EXTENSION postgis;
CREATE TABLE places (id int PRIMARY KEY, shape geometry, spot geometry(Point, 4326), area geography,
                     shapes geometry[], areas geography[]);
CREATE TABLE required (id int PRIMARY KEY, shape geometry NOT NULL, area geography NOT NULL);
INSERT INTO places VALUES
  (1, 'POINT(1 2)', 'SRID=4326;POINT(174.9 -36.7)', 'POINT(1 2)', ARRAY['POINT(1 2)'::geometry, NULL],
   ARRAY['LINESTRING(0 0, 1 1)'::geography]),
  (2, 'SRID=3187;POLYGON((0 0, 1 0, 1 1, 0 0))', NULL, 'MULTILINESTRING((0 0, 1 1))', '{}', '{}'),
  (3, 'POINT ZM (1 2 3 4)', NULL, 'SRID=4269;POINT(1 2)', NULL, NULL),
  (4, 'GEOMETRYCOLLECTION EMPTY', 'SRID=4326;POINT EMPTY', NULL, NULL, NULL);
INSERT INTO required VALUES (1, 'POINT(1 2)', 'POINT(1 2)');
-- stream
INSERT INTO places SELECT id + 100, shape, spot, area, shapes, areas FROM places;
UPDATE required SET id = 2;
DELETE FROM places WHERE id = 1;
