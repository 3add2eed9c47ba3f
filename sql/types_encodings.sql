-- Text arrives as valid UTF-8 from a database in any encoding.
\pset format unaligned
\pset tuples_only on
\set home :DBNAME

-- Run in each database. Only some minor releases have output_plugin_libraries. The view avoids
-- the json operators, which would convert the plugin's \u escapes to the database's encoding.
SELECT $setup$
    SET client_encoding = 'UTF8';
    DO $$ BEGIN
        PERFORM set_config(name, setting || ', outbox_cdc', false)
        FROM pg_settings WHERE name = 'output_plugin_libraries';
    END $$;
    CREATE TABLE words (word text);
    CREATE PUBLICATION encodings FOR ALL TABLES;
    CREATE VIEW captured AS
    SELECT substring(data FROM '"after":(.*),"source":') AS after
    FROM pg_logical_slot_get_changes('encodings', NULL, NULL, 'publication.name', 'encodings');
$setup$ AS setup, $start$
    SELECT slot_name FROM pg_create_logical_replication_slot('encodings', 'outbox_cdc')
$start$ AS start \gset

-- Names and labels are converted as well as values.
CREATE DATABASE regress_latin1 ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0;
\c regress_latin1
:setup
:start;
CREATE TYPE drink AS ENUM ('thé');
CREATE TYPE cup AS ("goût" drink);
CREATE TABLE menu ("prénom" name, cup cup, list text[], jsonb jsonb, tsvector tsvector);
INSERT INTO menu VALUES ('Zoé', '(thé)', '{ÿ}', '"é"', 'é');
INSERT INTO words VALUES ('plain'), (E'caf\351 "noir"');
TABLE captured;

-- So is the placeholder, also where it stands for bytes.
CREATE TABLE big (id int PRIMARY KEY, text text, bytea bytea);
ALTER TABLE big ALTER text SET STORAGE EXTERNAL, ALTER bytea SET STORAGE EXTERNAL;
INSERT INTO big VALUES (1, repeat('é', 5000), repeat('x', 5000)::bytea);
SELECT after::json->>'text' = repeat('é', 5000) FROM captured;
UPDATE big SET id = id;
SELECT substring(data FROM '"after":(.*),"source":')
FROM pg_logical_slot_get_changes('encodings', NULL, NULL, 'publication.name', 'encodings',
                                 'unavailable.value.fetch', 'off', 'unavailable.value.placeholder', 'é');
SELECT pg_drop_replication_slot('encodings');

-- Byte 0x80 is the euro sign here, and 0x81 is nothing.
CREATE DATABASE regress_win1252 ENCODING 'WIN1252' LOCALE 'C' TEMPLATE template0;
\c regress_win1252
:setup
:start;
INSERT INTO words VALUES (E'\x80'), (E'\x81'), (E'a\x81\x81\x80z');
TABLE captured;
SELECT pg_drop_replication_slot('encodings');

-- 0xA9A1 is well formed but unassigned; the character after it must not be misread.
CREATE DATABASE regress_euc_jp ENCODING 'EUC_JP' LOCALE 'C' TEMPLATE template0;
\c regress_euc_jp
:setup
:start;
INSERT INTO words VALUES ('日本語'), (E'\xa9\xa1' || '日');
TABLE captured;

-- Long text is converted in pieces, which may end within a character of two or three bytes.
INSERT INTO words SELECT repeat('x', i) || repeat('日a丂', 500) || '本' || repeat('丂', 500)
FROM generate_series(0, 2) i;
SELECT ltrim(after::json->>'word', 'x') = repeat('日a丂', 500) || '本' || repeat('丂', 500)
FROM captured;
SELECT pg_drop_replication_slot('encodings');

-- Valid UTF-8 passes. Not so a lone byte, a cut or overlong sequence, a surrogate, or a code
-- point beyond Unicode.
CREATE DATABASE regress_sql_ascii ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0;
\c regress_sql_ascii
:setup
:start;
INSERT INTO words VALUES ('café € 😀'), (E'caf\351'), (E'\xe9\xc3\xa9\xe9"'), (E'\xe2\x82'),
    (E'\xc0\xaf'), (E'\xed\xa0\x80'), (E'\xf4\x90\x80\x80'), (E'\xff');
TABLE captured;
SELECT pg_drop_replication_slot('encodings');

-- The same holds for bytes that a binary cast lets into a UTF8 database.
CREATE DATABASE regress_utf8 ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0;
\c regress_utf8
:setup
:start;
CREATE CAST (bytea AS text) WITHOUT FUNCTION;
INSERT INTO words VALUES ('\x636166e9'::bytea::text), ('\x610062'::bytea::text);
TABLE captured;
SELECT pg_drop_replication_slot('encodings');

-- The one encoding with no conversion to UTF-8.
CREATE DATABASE regress_mule ENCODING 'MULE_INTERNAL' LOCALE 'C' TEMPLATE template0;
\c "dbname=regress_mule client_encoding=SQL_ASCII"
DO $$ BEGIN
    PERFORM set_config(name, setting || ', outbox_cdc', false)
    FROM pg_settings WHERE name = 'output_plugin_libraries';
END $$;
CREATE PUBLICATION encodings FOR ALL TABLES;
:start;
\set SHOW_CONTEXT never
SELECT data FROM pg_logical_slot_get_changes('encodings', NULL, NULL, 'publication.name', 'encodings');
\echo :LAST_ERROR_SQLSTATE
SELECT pg_drop_replication_slot('encodings');

\c :home
DROP DATABASE regress_latin1;
DROP DATABASE regress_win1252;
DROP DATABASE regress_euc_jp;
DROP DATABASE regress_sql_ascii;
DROP DATABASE regress_utf8;
DROP DATABASE regress_mule;
