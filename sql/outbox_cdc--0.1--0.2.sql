\echo Use "ALTER EXTENSION outbox_cdc UPDATE TO '0.2'" to load this file. \quit

-- Others may be able to create objects in the extension's schema, so no name is looked up there.
SET LOCAL search_path TO pg_catalog, pg_temp;

-- The application's DDL and cdc_emit() read this table before any other of ours. Locking it first
-- waits for those under way and holds back the rest, so none can deadlock with this script.
LOCK TABLE outbox_cdc.pipeline;

-- No publication may cover the tables. This comes before a row is written to any of them.
CREATE FUNCTION outbox_cdc.check_consumers() RETURNS void
    AS 'MODULE_PATHNAME', 'cdc_check_consumers' LANGUAGE c;
REVOKE ALL ON FUNCTION outbox_cdc.check_consumers() FROM PUBLIC;
SELECT outbox_cdc.check_consumers();

-- The grants that users have made on our functions. The end of this script needs them.
SELECT set_config('outbox_cdc_update.grants', coalesce(jsonb_agg(g), '[]')::text, true)
  FROM pg_extension e
  JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
  JOIN pg_proc p ON (p.tableoid, p.oid) = (d.classid, d.objid)
  JOIN pg_init_privs i ON (i.classoid, i.objoid) = (p.tableoid, p.oid),
       LATERAL (SELECT proname, grantee, is_grantable FROM aclexplode(proacl) EXCEPT
                SELECT proname, grantee, is_grantable FROM aclexplode(initprivs)) AS g
 WHERE e.extname = 'outbox_cdc';

-- What has been found wrong with a table. The row stays until it is mended or acknowledged.
CREATE TABLE outbox_cdc.problem (
    pipeline     uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tbl          regclass,
    reason       text,
    detail       text,
    table_name   text,
    hint         text NOT NULL,
    since        timestamptz NOT NULL,
    -- When and in which commit it was last found, and up to where it may have gone on.
    seen_at      timestamptz NOT NULL,
    found_at_lsn pg_lsn NOT NULL,
    seen_at_lsn  pg_lsn NOT NULL,
    -- The rest is about drift, which is a problem that a job can mend.
    mend         text NOT NULL CHECK (mend IN ('none', 'snapshot', 'comparison')),
    repair       text NOT NULL CHECK (repair IN ('by_action', 'on_request', 'requested')),
    rows_are_new boolean NOT NULL,
    -- Whatever happened before owed_from has had its job. The obstacle is why that did not mend it.
    owed_from    pg_lsn NOT NULL,
    owed_since   timestamptz NOT NULL,
    obstacle     text,
    PRIMARY KEY (pipeline, tbl, reason, detail)
);
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.problem',
    'WHERE tbl::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.problem
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- What the latest comparison of a table with its topic has found, before it mended anything.
-- It says nothing of the topics of a restored pipeline, so it is not dumped.
CREATE TABLE outbox_cdc.verification (
    pipeline          uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tbl               oid,
    verified_at       timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    missing           bigint NOT NULL,
    different         bigint NOT NULL,
    extra             bigint NOT NULL,
    kept_keys         bigint NOT NULL,
    foreign_keys      bigint NOT NULL,
    lacks_old_records boolean NOT NULL,
    PRIMARY KEY (pipeline, tbl)
);
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.verification
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- What shows that a topic of a pipeline's tables has been deleted: one of its partitions had reached
-- this offset, and had its first record before this time. A restored pipeline finds its own.
CREATE TABLE outbox_cdc.topic_mark (
    pipeline        uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    topic           text COLLATE pg_catalog."C",
    cluster_hash    bigint NOT NULL, -- 0 if it is not known
    partition       integer NOT NULL,
    end_offset      bigint NOT NULL,
    began_before_ms bigint NOT NULL, -- likewise
    PRIMARY KEY (pipeline, topic)
);
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.topic_mark
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- From when on a table's records in Kafka are sure to show only what its records do today, so that
-- cdc_tail() may show them. Table 0 stands for all. A restored pipeline begins anew.
CREATE TABLE outbox_cdc.horizon (
    pipeline   uuid NOT NULL REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tbl        oid NOT NULL,
    revision   bigint NOT NULL,
    at         timestamptz, -- null until a worker of that revision has started
    -- Changes from before this position do not count either. All had been sent by that time.
    lsn        pg_lsn,
    passed_at  timestamptz
);
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.horizon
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

ALTER TABLE outbox_cdc.pipeline
    ADD spool_after_size bigint NOT NULL DEFAULT -1,
    ADD spool_max_size bigint NOT NULL DEFAULT -1,
    ADD goal_since timestamptz,
    ADD owner regrole;

-- What a pipeline has decoded while it could not deliver: every transaction that ends after start_lsn
-- and by end_lsn. Its slot has let go of those. It means nothing after a restore, so it is not dumped.
CREATE TABLE outbox_cdc.spool (
    pipeline          uuid PRIMARY KEY REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    start_lsn         pg_lsn NOT NULL,
    end_lsn           pg_lsn NOT NULL,
    last_commit_lsn   pg_lsn,
    last_ordinal      bigint NOT NULL,
    first_segment     bigint NOT NULL,
    next_segment      bigint NOT NULL,
    bytes             bigint NOT NULL,
    epoch             integer NOT NULL
);

-- The spool's records. Rows are added without SQL, by code that relies on the order of the columns
-- and on there being one index. They outlast their spool, until their space is returned.
CREATE TABLE outbox_cdc.spool_segment (
    pipeline          uuid,
    number            bigint,
    first_lsn         pg_lsn NOT NULL,
    last_lsn          pg_lsn NOT NULL,
    first_commit_time timestamptz NOT NULL,
    frame             bytea NOT NULL,
    revision          bigint NOT NULL, -- of the pipeline, whose options its records have
    PRIMARY KEY (pipeline, number)
) USING heap;
ALTER TABLE outbox_cdc.spool_segment ALTER frame SET STORAGE EXTERNAL, ALTER frame SET STATISTICS 0;

-- What calls have hidden that a spool's records from before that revision may show, and how it was
-- hidden until then. "source" has the column, and "tbl" is it or an ancestor, as records name it. A
-- row with no table stands for all that have been dropped. It is not dumped.
CREATE TABLE outbox_cdc.newly_hidden (
    pipeline    uuid NOT NULL REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    revision    bigint NOT NULL,
    tbl         oid NOT NULL,
    source      oid NOT NULL,
    column_name text, -- null for a whole table
    before      text,
    dropped_at  pg_lsn
);
CREATE INDEX newly_hidden_of_table ON outbox_cdc.newly_hidden (pipeline, tbl);

-- The tables whose spooled records from before a revision have been given up. It is not dumped.
CREATE TABLE outbox_cdc.spool_omission (
    pipeline uuid NOT NULL REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    revision bigint NOT NULL,
    tbl      oid NOT NULL
);
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.spool
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.spool_segment
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.newly_hidden
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.spool_omission
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- Version 0.1 kept a failure after the pipeline had recovered from it.
UPDATE outbox_cdc.progress s SET failed_revision = NULL
  FROM outbox_cdc.pipeline p WHERE p.id = s.pipeline AND s.failed_revision <> p.revision;

ALTER TABLE outbox_cdc.snapshot
    DROP CONSTRAINT snapshot_cause_check,
    ADD CHECK (cause IN ('start', 'added', 'restart', 'request', 'verify', 'repair')),
    ADD task text NOT NULL DEFAULT 'send' CHECK (task IN ('send', 'compare', 'mend')),
    ADD is_repeat boolean NOT NULL DEFAULT false;

-- The defaults come second, as it is not known when the existing snapshots began.
ALTER TABLE outbox_cdc.snapshot_cursor ADD began_at_lsn pg_lsn, ADD oldest_running xid8;
ALTER TABLE outbox_cdc.snapshot_cursor
    ALTER began_at_lsn SET DEFAULT pg_catalog.pg_current_wal_insert_lsn(),
    ALTER oldest_running SET DEFAULT pg_catalog.pg_snapshot_xmin(pg_catalog.pg_current_snapshot());
ALTER TABLE outbox_cdc.snapshot_cursor ADD cursor_id bigint NOT NULL DEFAULT 0;

-- Under exactly_once: where a snapshot goes on if Kafka commits certain of its rows. The offset names
-- one of these cursors by its id. Each row packs several, and goes once snapshot_cursor.cursor_id
-- has reached the last. They hold keys and mean nothing in another cluster, so they are not dumped.
CREATE TABLE outbox_cdc.staged_cursors (
    snapshot bigint REFERENCES outbox_cdc.snapshot_cursor ON DELETE CASCADE,
    last_id  bigint,
    cursors  bytea NOT NULL,
    PRIMARY KEY (snapshot, last_id)
);
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.staged_cursors
    EXECUTE FUNCTION outbox_cdc.require_superuser();

CREATE FUNCTION @extschema@.cdc_problems()
    RETURNS TABLE (name text, health text, reason text, tbl regclass, since timestamptz,
                   detail text, hint text, table_name text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;

CREATE FUNCTION @extschema@.cdc_acknowledge(name text, reason text,
                                            tbl regclass DEFAULT NULL) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;

REVOKE ALL ON FUNCTION @extschema@.cdc_problems(), @extschema@.cdc_acknowledge(text, text, regclass)
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @extschema@.cdc_problems() TO pg_monitor;

-- The columns and tables that options have hidden. They stay so until cdc_unhide() lifts the row.
-- A row with an OID holds for that table under any name, and one without for any table of that
-- name. Decoding reads this table as of the WAL, and relies on the order of its first nine columns.
CREATE TABLE outbox_cdc.hidden (
    id           bigserial PRIMARY KEY,
    option       text NOT NULL,
    table_name   text NOT NULL,
    column_name  text, -- null for a whole table
    table_oid    oid,
    attnum       smallint NOT NULL,
    in_keys      boolean NOT NULL,
    pipeline     uuid NOT NULL REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    cause        text NOT NULL CHECK (cause IN ('found', 'call', 'ddl')),
    at           timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    lifted       boolean NOT NULL DEFAULT false,
    forget_after pg_lsn
) WITH (user_catalog_table = true);
CREATE INDEX hidden_by_oid ON outbox_cdc.hidden (table_oid) WHERE table_oid IS NOT NULL;
CREATE INDEX hidden_by_name ON outbox_cdc.hidden (table_name);
CREATE INDEX hidden_whole_table ON outbox_cdc.hidden (pipeline) WHERE column_name IS NULL;

SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.hidden',
    'WHERE table_oid IS NULL AND NOT lifted');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.hidden_id_seq', '');
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.hidden
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- False for a pipeline of version 0.1, until a worker has found every name that it is to hide.
ALTER TABLE outbox_cdc.dead_letter ADD predates_filter boolean NOT NULL DEFAULT false;
ALTER TABLE outbox_cdc.progress ADD names_checked boolean NOT NULL DEFAULT false;
ALTER TABLE outbox_cdc.progress ADD slot_replaced_for text;
ALTER TABLE outbox_cdc.progress ADD has_spool boolean NOT NULL DEFAULT false;
ALTER TABLE outbox_cdc.progress ADD offset_limit pg_lsn;
ALTER TABLE outbox_cdc.progress ADD dry_run_in oid;
ALTER TABLE outbox_cdc.progress ADD is_moving boolean NOT NULL DEFAULT false;
ALTER TABLE outbox_cdc.progress ADD failure_key bytea;

-- DDL since the restart has left its rows among the closed dead letters.
INSERT INTO outbox_cdc.hidden
       (pipeline, cause, option, table_name, column_name, table_oid, attnum, in_keys)
SELECT l.pipeline, 'found', m.*
  FROM outbox_cdc.dead_letter l, pg_catalog.jsonb_to_record(l.error::pg_catalog.jsonb) AS m
       (option text, table_name text, column_name text, table_oid oid, attnum int2, in_keys bool)
 WHERE l.event_id OPERATOR(pg_catalog.~~) 'hidden %' ORDER BY l.id;
DELETE FROM outbox_cdc.dead_letter WHERE event_id OPERATOR(pg_catalog.~~) 'hidden %';

-- The names of the columns that captured tables have dropped, whose values may still be in a topic.
-- It is not dumped.
CREATE TABLE outbox_cdc.dropped_column (
    tbl  regclass NOT NULL,
    name text NOT NULL,
    lsn  pg_lsn NOT NULL DEFAULT pg_catalog.pg_current_wal_insert_lsn()
);
CREATE INDEX dropped_column_of_table ON outbox_cdc.dropped_column (tbl);
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.dropped_column
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- The partitions and children that have left a table, and whose rows stay in its topic. The condition
-- is SQL that their rows met, and "columns" has the types of the columns that it names.
CREATE TABLE outbox_cdc.expired_partition (
    pipeline       uuid NOT NULL REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tbl            regclass NOT NULL,
    partition      regclass,
    partition_name text, -- null for all that left unseen, as under version 0.1
    condition      text,
    columns        jsonb,
    at             timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    -- A position after the commit of the DDL, and a time by which the slot had passed that.
    committed_by   pg_lsn,
    delivered_at   timestamptz
);
CREATE INDEX expired_partition_of_table ON outbox_cdc.expired_partition (tbl, partition);
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.expired_partition',
    'WHERE tbl::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.expired_partition
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- Any table may have lost partitions so far. Under a primary key, their keys can be told from others.
INSERT INTO outbox_cdc.expired_partition (pipeline, tbl)
SELECT p.id, t.partrelid
  FROM outbox_cdc.pipeline p, pg_catalog.pg_partitioned_table t
  JOIN pg_catalog.pg_index i ON i.indrelid = t.partrelid AND i.indisprimary
 WHERE t.partstrat <> 'h';

-- The names that captured tables have given up. The next table to have one is captured with these
-- options. A taken name stays for as long as its predecessor can be reported as leaving capture.
CREATE TABLE outbox_cdc.vacated_name (
    pipeline            uuid NOT NULL REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    schema_name         name NOT NULL,
    table_name          name NOT NULL,
    predecessor         regclass,
    owner               name NOT NULL, -- of the predecessor, when it gave the name up
    was_listed          boolean NOT NULL,
    filter              text,
    is_outbox           boolean NOT NULL,
    options             jsonb NOT NULL,
    follows_predecessor boolean NOT NULL DEFAULT true,
    vacated_by          xid8 NOT NULL DEFAULT pg_catalog.pg_current_xact_id(),
    at                  timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    is_taken            boolean NOT NULL DEFAULT false,
    forget_after        pg_lsn
);
CREATE INDEX vacated_name_by_name ON outbox_cdc.vacated_name (table_name);
CREATE INDEX vacated_name_by_predecessor ON outbox_cdc.vacated_name (predecessor);
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.vacated_name', '');
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.vacated_name
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- The options that a table had until DDL gave it others. They apply to its changes from before that
-- transaction. A row with was_chosen has no options, and says that only an include list captured the
-- table until then. It means nothing in another cluster, so it is not dumped.
CREATE TABLE outbox_cdc.former_options (
    pipeline     uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tbl          oid,
    until_xid    xid8 DEFAULT pg_catalog.pg_current_xact_id(),
    is_outbox    boolean NOT NULL,
    options      jsonb NOT NULL,
    at           timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    forget_after pg_lsn,
    was_chosen   boolean DEFAULT false,
    PRIMARY KEY (pipeline, tbl, until_xid, was_chosen)
);
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.former_options
    EXECUTE FUNCTION outbox_cdc.require_superuser();

CREATE FUNCTION @extschema@.cdc_hidden(name text)
    RETURNS TABLE (table_name text, column_name text, option text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 20;

CREATE FUNCTION @extschema@.cdc_unhide(name text, tbl regclass,
                                       columns text[] DEFAULT '{}') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

REVOKE ALL ON FUNCTION
    @extschema@.cdc_hidden(text),
    @extschema@.cdc_unhide(text, regclass, text[])
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @extschema@.cdc_hidden(text) TO pg_monitor;

CREATE FUNCTION @extschema@.cdc_verify(name text, tbl regclass DEFAULT NULL,
                                       repair boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_tables()
    RETURNS TABLE (
        name text, tbl regclass, topic text, key_columns text[], options jsonb,
        sync_state text, stale_reason text, stale_since timestamptz,
        verified_at timestamptz, missing bigint, different bigint, extra bigint,
        kept_keys bigint, foreign_keys bigint, expired_partitions text[], limits text[])
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 100;

DROP FUNCTION @extschema@.cdc_status();
CREATE FUNCTION @extschema@.cdc_status()
    RETURNS TABLE (
        name text, state text, health text, reason text, hint text, detail text,
        slot_name text, publication_name text, active boolean, epoch integer,
        start_lsn pg_lsn, restart_lsn pg_lsn, confirmed_flush_lsn pg_lsn, offset_lsn pg_lsn,
        lag_bytes bigint, lag_time interval, retained_wal_bytes bigint,
        wal_headroom_bytes bigint, wal_limited_by text, time_to_limit interval,
        refusing_writes boolean, spill_bytes bigint, catalog_xmin_age bigint,
        blocked_by_pid integer, blocked_by text, blocked_event text,
        blocked_table regclass, blocked_topic text, blocked_size bigint, blocked_limit bigint,
        dead_letters bigint,
        events_published bigint, bytes_published bigint, rejected_messages bigint, last_error text,
        worker_pid integer, publisher_pid integer, options jsonb,
        spool_bytes bigint, spool_oldest_event timestamptz, spool_headroom_bytes bigint,
        time_to_drain interval, owner regrole)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 5;

DROP FUNCTION @extschema@.cdc_snapshot_status();
CREATE FUNCTION @extschema@.cdc_snapshot_status()
    RETURNS TABLE (
        name text, tbl regclass, state text, rows_done bigint, rows_estimated bigint,
        percent double precision, rows_per_second double precision, time_left interval,
        cause text, condition text, error text, requested_at timestamptz, finished_at timestamptz,
        task text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;

REVOKE ALL ON FUNCTION
    @extschema@.cdc_verify(text, regclass, boolean),
    @extschema@.cdc_tables(),
    @extschema@.cdc_status(),
    @extschema@.cdc_snapshot_status()
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
    @extschema@.cdc_tables(),
    @extschema@.cdc_status(),
    @extschema@.cdc_snapshot_status()
    TO pg_monitor;

CREATE FUNCTION @extschema@.cdc_apply(name text, definition jsonb)
    RETURNS TABLE (change text, tbl regclass, option text, old_value text, new_value text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;

CREATE FUNCTION @extschema@.cdc_move(name text, options jsonb DEFAULT '{}',
                                     snapshot boolean DEFAULT true) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
REVOKE ALL ON FUNCTION @extschema@.cdc_move(text, jsonb, boolean) FROM PUBLIC;

CREATE FUNCTION @extschema@.cdc_export(name text) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c;

DROP FUNCTION @extschema@.cdc_remove_table(text, regclass);
CREATE FUNCTION @extschema@.cdc_remove_table(name text, tbl regclass,
                                             if_exists boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

DROP FUNCTION @extschema@.cdc_drop(text);
CREATE FUNCTION @extschema@.cdc_drop(name text, if_exists boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

REVOKE ALL ON FUNCTION
    @extschema@.cdc_apply(text, jsonb),
    @extschema@.cdc_export(text),
    @extschema@.cdc_remove_table(text, regclass, boolean),
    @extschema@.cdc_drop(text, boolean)
    FROM PUBLIC;

CREATE FUNCTION @extschema@.cdc_import_debezium(connector text, take_over boolean DEFAULT false,
                                                options jsonb DEFAULT '{}')
    RETURNS TABLE (setting text, status text, detail text)
    AS 'MODULE_PATHNAME', 'cdc_import_debezium_text' LANGUAGE c ROWS 30;
REVOKE ALL ON FUNCTION @extschema@.cdc_import_debezium(text, boolean, jsonb) FROM PUBLIC;

-- Any role may call this, because it reads the table with that role's rights.
CREATE FUNCTION @extschema@.cdc_preview(name text, tbl regclass, rows integer DEFAULT 5)
    RETURNS TABLE (topic text, key text, value text, headers jsonb)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 5;

-- Any role may call this too, because it shows only what that role may read of the table.
CREATE FUNCTION @extschema@.cdc_blocked_key(name text) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c;

-- The function requires the right to call cdc_status(), which it looks up by name. So the view needs
-- no grants of its own, and does not keep an update from creating cdc_status() anew.
CREATE FUNCTION @extschema@.cdc_overview()
    RETURNS TABLE (name text, state text, health text, reason text, since timestamptz, lag text,
                   retained text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 5;
CREATE VIEW @extschema@.cdc_overview AS SELECT * FROM @extschema@.cdc_overview();
GRANT SELECT ON @extschema@.cdc_overview TO PUBLIC;

CREATE FUNCTION @extschema@.cdc_identity_sql(name text) RETURNS SETOF text
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;
REVOKE ALL ON FUNCTION @extschema@.cdc_identity_sql(text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @extschema@.cdc_identity_sql(text) TO pg_monitor;

CREATE FUNCTION @extschema@.cdc_tail(name text, tbl regclass, records integer DEFAULT 10)
    RETURNS TABLE (topic text, key text, value text, headers jsonb)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;
REVOKE ALL ON FUNCTION @extschema@.cdc_tail(text, regclass, integer) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @extschema@.cdc_tail(text, regclass, integer) TO pg_monitor;

-- What is kept of a pipeline that its owner has dropped, so that the owner can create it again.
-- The options are those that only a superuser can set.
CREATE TABLE outbox_cdc.reservation (
    name    text NOT NULL,
    owner   regrole NOT NULL,
    options jsonb NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.reservation', '');
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.reservation
    EXECUTE FUNCTION outbox_cdc.require_superuser();

-- When a pipeline got its owner, and with which tables. It means nothing in another cluster, so it
-- is not dumped.
CREATE TABLE outbox_cdc.gift (
    pipeline uuid PRIMARY KEY REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tables   oid[] NOT NULL,
    xid      xid8 NOT NULL DEFAULT pg_catalog.pg_current_xact_id(),
    at       timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp()
);
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.gift
    EXECUTE FUNCTION outbox_cdc.require_superuser();

CREATE FUNCTION @extschema@.cdc_set_owner(name text, role regrole) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
REVOKE ALL ON FUNCTION @extschema@.cdc_set_owner(text, regrole) FROM PUBLIC;

DROP FUNCTION @extschema@.cdc_options();
CREATE FUNCTION @extschema@.cdc_options()
    RETURNS TABLE (name text, type text, default_value text, allowed_values text, scope text,
                   description text, debezium_default text, set_by text)
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 50;

-- A pipeline's owner needs no grant, so these check the caller themselves: see src/api/rights.c.
-- They disregard this grant, and obey those to roles.
GRANT EXECUTE ON FUNCTION
    @extschema@.cdc_acknowledge(text, text, regclass),
    @extschema@.cdc_add_outbox(text, regclass, jsonb),
    @extschema@.cdc_add_table(text, regclass, jsonb),
    @extschema@.cdc_alter(text, jsonb),
    @extschema@.cdc_apply(text, jsonb),
    @extschema@.cdc_check(text),
    @extschema@.cdc_create(text, regclass[], jsonb),
    @extschema@.cdc_dead_letter(text, text),
    @extschema@.cdc_dead_letters(text),
    @extschema@.cdc_discard(text, text),
    @extschema@.cdc_drop(text, boolean),
    @extschema@.cdc_export(text),
    @extschema@.cdc_hidden(text),
    @extschema@.cdc_history(text),
    @extschema@.cdc_identity_sql(text),
    @extschema@.cdc_pause(text),
    @extschema@.cdc_problems(),
    @extschema@.cdc_remove_table(text, regclass, boolean),
    @extschema@.cdc_resend(text, text),
    @extschema@.cdc_resume(text),
    @extschema@.cdc_schema(text, regclass, text, boolean, boolean),
    @extschema@.cdc_skip(text, text),
    @extschema@.cdc_snapshot(text, regclass, text),
    @extschema@.cdc_snapshot_cancel(text, regclass),
    @extschema@.cdc_snapshot_pause(text, regclass),
    @extschema@.cdc_snapshot_resume(text, regclass),
    @extschema@.cdc_snapshot_status(),
    @extschema@.cdc_status(),
    @extschema@.cdc_tables(),
    @extschema@.cdc_tail(text, regclass, integer),
    @extschema@.cdc_unhide(text, regclass, text[]),
    @extschema@.cdc_verify(text, regclass, boolean),
    @extschema@.cdc_wait(text, interval)
    TO PUBLIC;

-- Gives users' grants back to the functions that were created anew. PostgreSQL has by now taken all
-- of them for the extension's own, which pg_dump leaves out, so that is undone.
DO $$
DECLARE
    g record;
    granted jsonb := '[]';
BEGIN
    FOR g IN
        SELECT p.oid::regprocedure AS function, saved.*
        FROM jsonb_to_recordset(current_setting('outbox_cdc_update.grants')::jsonb)
             AS saved (proname name, grantee oid, is_grantable boolean)
        JOIN pg_proc p USING (proname)
        JOIN pg_extension e ON e.extnamespace = p.pronamespace AND e.extname = 'outbox_cdc'
        JOIN pg_depend d ON (d.classid, d.objid, d.refobjid, d.deptype) = (p.tableoid, p.oid, e.oid, 'e')
    LOOP
        IF g.grantee <> 0 THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s %s', g.function, g.grantee::regrole,
                           CASE WHEN g.is_grantable THEN 'WITH GRANT OPTION' END);
            granted := granted || jsonb_build_object('function', g.function::oid, 'role', g.grantee);
        ELSIF g.proname NOT IN ('cdc_emit', 'cdc_metrics', 'cdc_slots') THEN
            RAISE WARNING 'the grant of % to PUBLIC no longer has an effect', g.proname
                USING HINT = 'Grant it to the roles that need it.';
        END IF;
    END LOOP;
    UPDATE pg_init_privs i SET initprivs = ARRAY(
        SELECT item FROM unnest(initprivs) AS item, aclexplode(ARRAY[item]) a
        WHERE NOT granted @> jsonb_build_array(jsonb_build_object('function', objoid, 'role', grantee)))
    WHERE classoid = 'pg_proc'::regclass
      AND granted @> jsonb_build_array(jsonb_build_object('function', objoid));

    -- From PostgreSQL 17 on, each role in there has a dependency, which would outlast DROP OWNED.
    DELETE FROM pg_shdepend
    WHERE deptype = 'i' AND classid = 'pg_proc'::regclass
      AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND granted @> jsonb_build_array(jsonb_build_object('function', objid, 'role', refobjid));
END $$;

-- This stays last, so that it covers every table and sequence.
-- Any role's pg_dump reads the sequences, and monitoring looks up every table by name, so all may
-- use the schema. That must not bring to life a grant that its absence kept from working, such as
-- one from ALTER DEFAULT PRIVILEGES. No role keeps TRIGGER, as its trigger would run as a superuser.
DO $$
DECLARE
    revocation pg_catalog.text;
BEGIN
    FOR revocation IN
        SELECT DISTINCT pg_catalog.format('REVOKE %s ON outbox_cdc.%I FROM %s CASCADE',
                   privilege_type, relname,
                   CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::pg_catalog.regrole::pg_catalog.text END)
        FROM pg_catalog.pg_class c,
             LATERAL (SELECT relacl UNION ALL
                      SELECT attacl FROM pg_catalog.pg_attribute WHERE attrelid = c.oid) AS a (acl),
             pg_catalog.aclexplode(acl)
        WHERE relnamespace = 'outbox_cdc'::pg_catalog.regnamespace
          AND grantee <> relowner
          AND (privilege_type = 'TRIGGER'
               OR NOT pg_catalog.has_schema_privilege(grantee, relnamespace, 'USAGE'))
    LOOP
        EXECUTE revocation;
    END LOOP;
END $$;
GRANT USAGE ON SCHEMA outbox_cdc TO PUBLIC;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA outbox_cdc TO PUBLIC;
