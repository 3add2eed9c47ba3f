\echo Use "ALTER EXTENSION outbox_cdc UPDATE TO '0.2'" to load this file. \quit

-- Others may be able to create objects in the extension's schema, so no name is looked up there.
SET LOCAL search_path TO pg_catalog, pg_temp;

-- What a worker has found wrong with a table. The row stays until it is mended or acknowledged.
CREATE TABLE outbox_cdc.problem (
    pipeline       uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tbl            regclass,
    reason         text,
    detail         text,
    hint           text NOT NULL,
    snapshot_mends boolean NOT NULL,
    since          timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    -- When and where it last happened.
    seen_at        timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    epoch          integer NOT NULL,
    seen_at_lsn    pg_lsn NOT NULL,
    PRIMARY KEY (pipeline, tbl, reason, detail)
);
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.problem',
    'WHERE tbl::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.problem
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- The transactions whose outbox rows Kafka has acknowledged: bit n stands for xid block * 1024 + n.
-- It means nothing in another cluster, so it is not dumped.
CREATE TABLE outbox_cdc.receipt (
    pipeline uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tbl      oid,
    block    bigint,
    xids     bit(1024) NOT NULL,
    PRIMARY KEY (tbl, pipeline, block)
);
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.receipt
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- Version 0.1 kept a failure after the pipeline had recovered from it.
UPDATE outbox_cdc.progress s SET failed_revision = NULL
  FROM outbox_cdc.pipeline p WHERE p.id = s.pipeline AND s.failed_revision <> p.revision;

-- The defaults come second, as it is not known when the existing snapshots began.
ALTER TABLE outbox_cdc.snapshot_cursor ADD began_at_lsn pg_lsn, ADD oldest_running xid8;
ALTER TABLE outbox_cdc.snapshot_cursor
    ALTER began_at_lsn SET DEFAULT pg_catalog.pg_current_wal_insert_lsn(),
    ALTER oldest_running SET DEFAULT pg_catalog.pg_snapshot_xmin(pg_catalog.pg_current_snapshot());

CREATE FUNCTION @extschema@.cdc_problems()
    RETURNS TABLE (name text, health text, reason text, tbl regclass, since timestamptz,
                   detail text, hint text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;

CREATE FUNCTION @extschema@.cdc_acknowledge(name text, reason text,
                                            tbl regclass DEFAULT NULL) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;

REVOKE ALL ON FUNCTION @extschema@.cdc_problems(), @extschema@.cdc_acknowledge(text, text, regclass)
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @extschema@.cdc_problems() TO pg_monitor;
