-- Each query lists the exceptions to a rule, so that a new function or table cannot be forgotten.
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/api.psql

CREATE TEMP VIEW member AS
    SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE refclassid = 'pg_extension'::regclass AND extname = 'outbox_cdc' AND deptype = 'e';
CREATE TEMP TABLE function AS
    SELECT p.oid, proname, pronargs, prosecdef, pronamespace <> 'outbox_cdc'::regnamespace AS is_api
    FROM member JOIN pg_proc p ON classid = 'pg_proc'::regclass AND p.oid = objid;
CREATE TEMP TABLE catalog_table AS
    SELECT oid, relname FROM pg_class WHERE relnamespace = 'outbox_cdc'::regnamespace AND relkind = 'r';

CREATE FUNCTION pg_temp.is_denied(name name, arguments int) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT %I(%s)', name, rtrim(repeat('NULL,', arguments), ','));
    RETURN false;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE = '42501';
END $$;

-- A role with no grant and no pipeline can call only what is harmless, and nothing runs with its owner's rights.
BEGIN;
CREATE ROLE regress_stranger;
GRANT SELECT ON function TO regress_stranger;
SET LOCAL ROLE regress_stranger;
SELECT proname FROM function
WHERE prosecdef OR CASE WHEN is_api THEN NOT pg_temp.is_denied(proname, pronargs) ELSE has_function_privilege(oid, 'EXECUTE') END
ORDER BY 1;
ROLLBACK;

-- Anyone can look up names in the schema and read its sequences, as pg_dump does.
SELECT has_schema_privilege('public', 'outbox_cdc', 'USAGE');
SELECT sequencename FROM pg_sequences
WHERE schemaname = 'outbox_cdc' AND NOT has_table_privilege('public', schemaname || '.' || sequencename, 'SELECT');

-- Not even pg_monitor can reach the catalog.
SELECT has_schema_privilege('pg_monitor', 'outbox_cdc', 'CREATE');
SELECT relname FROM catalog_table
WHERE has_table_privilege('pg_monitor', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER') ORDER BY 1;

-- A trigger keeps pg_write_all_data from each table. The key has its own.
SELECT relname FROM catalog_table t
WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgname = 'require_superuser') ORDER BY 1;

-- What pg_monitor cannot call needs a superuser, unless it is meant to be granted.
BEGIN;
DELETE FROM function WHERE NOT is_api OR 'pg_monitor'::regrole IN (SELECT grantee FROM pg_proc p, aclexplode(proacl) WHERE p.oid = function.oid);
CREATE ROLE regress_granted;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO regress_granted;
GRANT SELECT ON function TO regress_granted;
SET LOCAL ROLE regress_granted;
SELECT proname FROM function WHERE NOT pg_temp.is_denied(proname, pronargs) ORDER BY 1;
ROLLBACK;

-- The install script's search_path ends with the script.
BEGIN;
CREATE SCHEMA elsewhere;
DROP EXTENSION outbox_cdc;
CREATE EXTENSION outbox_cdc SCHEMA elsewhere;
SHOW search_path;
ROLLBACK;

\i :source/sql/include/api_end.psql
DROP ROUTINE create_paused, refusal;
