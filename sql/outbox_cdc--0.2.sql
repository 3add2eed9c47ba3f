\echo Use "CREATE EXTENSION outbox_cdc" to load this file. \quit

-- Others may be able to create objects in the extension's schema, so no name is looked up there.
SET LOCAL search_path TO pg_catalog, pg_temp;

-- The functions go into the extension's schema. The tables are private and have one of their own.
CREATE SCHEMA outbox_cdc;

-- No publication may cover the tables. This comes before a row is written to any of them.
CREATE FUNCTION outbox_cdc.check_consumers() RETURNS void
    AS 'MODULE_PATHNAME', 'cdc_check_consumers' LANGUAGE c;
REVOKE ALL ON FUNCTION outbox_cdc.check_consumers() FROM PUBLIC;
SELECT outbox_cdc.check_consumers();

-- What users have asked for.
CREATE TABLE outbox_cdc.pipeline (
    id               uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
    name             text NOT NULL UNIQUE,
    goal             text NOT NULL DEFAULT 'running'
                     CHECK (goal IN ('running', 'paused', 'finished', 'dropped')),
    revision         bigint NOT NULL DEFAULT 1,
    changed_by       name NOT NULL,
    slot_name        name NOT NULL UNIQUE,
    publication_name name NOT NULL,
    owns_publication boolean NOT NULL,
    options          jsonb NOT NULL DEFAULT '{}',
    -- From the options, so that the WAL guard works even if another of them is bad. 0 is none.
    wal_warn_size    bigint NOT NULL DEFAULT 0,
    wal_limit_size   bigint NOT NULL DEFAULT 0,
    wal_limit_action smallint NOT NULL DEFAULT 0,
    spool_after_size bigint NOT NULL DEFAULT -1, -- which is auto
    spool_max_size   bigint NOT NULL DEFAULT -1,
    goal_since       timestamptz, -- null until the goal has changed
    owner            regrole -- null if only superusers manage it
);

-- What workers have found, and what an operator has asked the next one to do about it.
-- A failure stops the pipeline only while its revision is the pipeline's. After that it stays in
-- the status until a worker starts, which clears failed_revision.
CREATE TABLE outbox_cdc.progress (
    pipeline         uuid PRIMARY KEY REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    start_lsn        pg_lsn,
    known_lsn        pg_lsn,
    epoch            integer NOT NULL DEFAULT 1,
    offset_topic     text,
    request_revision bigint NOT NULL DEFAULT 0,
    set_offset       pg_lsn,
    resolution       text,
    failed_revision  bigint,
    failure_reason   text,
    failure_message  text,
    failure_hint     text,
    failure_event    text,
    failure_row_xid  xid,
    failure_table    regclass,
    failure_topic    text,
    failure_size     bigint,
    failure_limit    bigint,
    -- False for a pipeline of version 0.1, until a worker has found every name that it is to hide.
    names_checked    boolean NOT NULL DEFAULT false,
    -- How the last slot was lost, from the creation of the next until the gap is accepted.
    slot_replaced_for text,
    -- Shows the loss of the pipeline's row in outbox_cdc.spool.
    has_spool        boolean NOT NULL DEFAULT false,
    -- While the offset is unchecked or there is a spool: no offset of this server is beyond this.
    offset_limit     pg_lsn,
    -- The database in which a dry run has left the pipeline with no slot, until the gap is recorded.
    dry_run_in       oid,
    -- From cdc_move() until a worker has reached the new cluster.
    is_moving        boolean NOT NULL DEFAULT false,
    -- The key of the blocked record, or the id of its outbox row. Only cdc_blocked_key() shows it.
    failure_key      bytea
);

CREATE TABLE outbox_cdc.history (
    pipeline uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    id       bigserial,
    at       timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    kind     text NOT NULL,
    role     name NOT NULL,
    from_lsn pg_lsn,
    to_lsn   pg_lsn,
    detail   text NOT NULL,
    PRIMARY KEY (pipeline, id)
);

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

-- The publication says which tables are captured; this only holds their options.
CREATE TABLE outbox_cdc.table_options (
    pipeline      uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tbl           regclass,
    is_outbox     boolean NOT NULL,
    options       jsonb NOT NULL,
    -- An outbox row from an earlier transaction may never be delivered, and is not cleaned up.
    captured_from xid8,
    removed_at    pg_lsn,
    forget_after  pg_lsn,
    PRIMARY KEY (pipeline, tbl)
);

CREATE TABLE outbox_cdc.skipped_event (
    pipeline   uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    epoch      integer,
    commit_lsn pg_lsn, -- 0/0 for the row of a snapshot
    ordinal    bigint,
    row_xid    xid, -- that wrote its outbox row, which clean-up leaves
    PRIMARY KEY (pipeline, epoch, commit_lsn, ordinal)
);

-- What errors.policy=dead_letter has set aside. A closed letter has been sent or discarded, and stays
-- without its contents for as long as its event could come again.
CREATE TABLE outbox_cdc.dead_letter (
    pipeline      uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    event_id      text COLLATE pg_catalog."C",
    id            bigserial,
    epoch         integer NOT NULL,
    commit_lsn    pg_lsn NOT NULL, -- 0/0 for the row of a snapshot
    at            timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    state         text NOT NULL DEFAULT 'held' CHECK (state IN ('held', 'queued', 'closed')),
    error         text NOT NULL,
    tbl           regclass,
    size          bigint NOT NULL,
    topic         text, -- null if the event could not be encoded
    partitions    integer NOT NULL,
    replicas      integer NOT NULL,
    partition     integer NOT NULL,
    timestamp_ms  bigint NOT NULL,
    key           bytea,
    value         bytea,
    key_schema    bytea,
    value_schema  bytea,
    header_names  bytea[],
    header_values bytea[],
    predates_filter boolean NOT NULL DEFAULT false, -- its table has got another row.filter since
    PRIMARY KEY (pipeline, event_id)
);
CREATE INDEX dead_letter_in_line ON outbox_cdc.dead_letter
    (pipeline, state, (CASE WHEN commit_lsn = '0/0' THEN '' ELSE event_id END), id);

-- A table whose existing rows are to be sent. A finished job stays until its table has another.
CREATE TABLE outbox_cdc.snapshot (
    id           bigserial PRIMARY KEY,
    pipeline     uuid NOT NULL REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tbl          regclass NOT NULL,
    cause        text NOT NULL
                 CHECK (cause IN ('start', 'added', 'restart', 'request', 'verify', 'repair')),
    condition    text,
    state        text NOT NULL DEFAULT 'pending'
                 CHECK (state IN ('pending', 'paused', 'failed', 'cancelled', 'done')),
    error        text,
    requested_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    finished_at  timestamptz,
    task         text NOT NULL DEFAULT 'send' CHECK (task IN ('send', 'compare', 'mend')),
    -- Of a repair: its drift came soon after the repair before it.
    is_repeat    boolean NOT NULL DEFAULT false
);
CREATE INDEX snapshot_of_table ON outbox_cdc.snapshot (pipeline, tbl);

-- Where a snapshot goes on: "part" is a leaf table, and "mark" a resume key in it.
-- Only workers write this. It means nothing in another cluster, so it is not dumped.
CREATE TABLE outbox_cdc.snapshot_cursor (
    snapshot      bigint PRIMARY KEY REFERENCES outbox_cdc.snapshot ON DELETE CASCADE,
    streamed_from xid8 NOT NULL,
    part          oid NOT NULL DEFAULT 0,
    mark          bytea,
    read_before   bigint NOT NULL DEFAULT 0,
    sent_before   bigint NOT NULL DEFAULT 0,
    read_within   bigint NOT NULL DEFAULT 0,
    sent_within   bigint NOT NULL DEFAULT 0,
    began_at_lsn  pg_lsn DEFAULT pg_catalog.pg_current_wal_insert_lsn(),
    oldest_running xid8 DEFAULT pg_catalog.pg_snapshot_xmin(pg_catalog.pg_current_snapshot()),
    cursor_id     bigint NOT NULL DEFAULT 0
);

-- Under exactly_once: where a snapshot goes on if Kafka commits certain of its rows. The offset names
-- one of these cursors by its id. Each row packs several, and goes once snapshot_cursor.cursor_id
-- has reached the last. They hold keys and mean nothing in another cluster, so they are not dumped.
CREATE TABLE outbox_cdc.staged_cursors (
    snapshot bigint REFERENCES outbox_cdc.snapshot_cursor ON DELETE CASCADE,
    last_id  bigint,
    cursors  bytea NOT NULL,
    PRIMARY KEY (snapshot, last_id)
);

-- Where a Debezium connector had got to. It means nothing in another cluster, so it is not dumped.
CREATE TABLE outbox_cdc.takeover (
    pipeline       uuid PRIMARY KEY REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    old_slot       name,
    resume_lsn     pg_lsn NOT NULL,
    last_commit    pg_lsn,
    xid            xid NOT NULL,
    change_lsn     pg_lsn,
    changes_at_lsn bigint NOT NULL
);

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

-- The transactions whose outbox rows Kafka has acknowledged: bit n stands for xid block * 1024 + n.
-- It means nothing in another cluster, so it is not dumped.
CREATE TABLE outbox_cdc.receipt (
    pipeline uuid REFERENCES outbox_cdc.pipeline ON DELETE CASCADE,
    tbl      oid,
    block    bigint,
    xids     bit(1024) NOT NULL,
    PRIMARY KEY (tbl, pipeline, block)
);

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

-- Clean-up also leaves the rows that an outbox had when it was attached or rewritten.
CREATE TABLE outbox_cdc.uncaptured_rows (
    tbl        oid PRIMARY KEY,
    before_xid xid8 NOT NULL
);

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

-- The names of the columns that captured tables have dropped, whose values may still be in a topic.
-- It is not dumped.
CREATE TABLE outbox_cdc.dropped_column (
    tbl  regclass NOT NULL,
    name text NOT NULL,
    lsn  pg_lsn NOT NULL DEFAULT pg_catalog.pg_current_wal_insert_lsn()
);
CREATE INDEX dropped_column_of_table ON outbox_cdc.dropped_column (tbl);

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

-- cdc_emit()'s key. Its type makes a random value out of any input, and never shows it.
CREATE TYPE outbox_cdc.secret;
CREATE FUNCTION outbox_cdc.secret_in(cstring) RETURNS outbox_cdc.secret
    AS 'MODULE_PATHNAME', 'cdc_secret_in' LANGUAGE c STRICT STABLE;
CREATE FUNCTION outbox_cdc.secret_out(outbox_cdc.secret) RETURNS cstring
    AS 'MODULE_PATHNAME', 'cdc_secret_out' LANGUAGE c STRICT IMMUTABLE;
CREATE TYPE outbox_cdc.secret (
    INPUT = outbox_cdc.secret_in, OUTPUT = outbox_cdc.secret_out, INTERNALLENGTH = 32);

CREATE TABLE outbox_cdc.emit_key (
    only_row boolean PRIMARY KEY CHECK (only_row),
    key      outbox_cdc.secret NOT NULL
);
INSERT INTO outbox_cdc.emit_key VALUES (true, '');
ALTER TABLE outbox_cdc.emit_key ENABLE ROW LEVEL SECURITY;

CREATE FUNCTION outbox_cdc.keep_key() RETURNS trigger
    AS 'MODULE_PATHNAME', 'cdc_keep_key' LANGUAGE c;
CREATE TRIGGER keep_key BEFORE UPDATE OR DELETE OR TRUNCATE ON outbox_cdc.emit_key
    EXECUTE FUNCTION outbox_cdc.keep_key();
CREATE TRIGGER take_no_other BEFORE INSERT ON outbox_cdc.emit_key
    FOR EACH ROW EXECUTE FUNCTION outbox_cdc.keep_key();
ALTER TABLE outbox_cdc.emit_key ENABLE ALWAYS TRIGGER keep_key, ENABLE ALWAYS TRIGGER take_no_other;

SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.pipeline', '');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.progress', '');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.history', '');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.history_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.dead_letter', $$WHERE state <> 'closed'$$);
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.dead_letter_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.table_options',
    'WHERE removed_at IS NULL AND tbl::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.snapshot',
    'WHERE tbl::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.snapshot_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.problem',
    'WHERE tbl::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.hidden',
    'WHERE table_oid IS NULL AND NOT lifted');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.hidden_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.expired_partition',
    'WHERE tbl::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');
SELECT pg_catalog.pg_extension_config_dump('outbox_cdc.vacated_name', '');

-- Workers act on these tables as a superuser, and pg_write_all_data needs no grant to write them.
CREATE FUNCTION outbox_cdc.require_superuser() RETURNS trigger
    AS 'MODULE_PATHNAME', 'cdc_require_superuser' LANGUAGE c;
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.pipeline
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.progress
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.history
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.table_options
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.uncaptured_rows
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.skipped_event
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.dead_letter
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.snapshot
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.snapshot_cursor
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.staged_cursors
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.takeover
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.problem
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.verification
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.topic_mark
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.horizon
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.receipt
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.hidden
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.expired_partition
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.vacated_name
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.dropped_column
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.former_options
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.spool
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.spool_segment
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.newly_hidden
    EXECUTE FUNCTION outbox_cdc.require_superuser();
CREATE TRIGGER require_superuser BEFORE INSERT OR UPDATE OR DELETE ON outbox_cdc.spool_omission
    EXECUTE FUNCTION outbox_cdc.require_superuser();

CREATE FUNCTION outbox_cdc.announce_restore() RETURNS trigger
    AS 'MODULE_PATHNAME', 'cdc_announce_restore' LANGUAGE c;
CREATE TRIGGER announce_restore AFTER INSERT ON outbox_cdc.progress
    FOR EACH ROW EXECUTE FUNCTION outbox_cdc.announce_restore();
ALTER TABLE outbox_cdc.progress ENABLE ALWAYS TRIGGER announce_restore;

CREATE FUNCTION @extschema@.cdc_create(name text, tables regclass[] DEFAULT '{}',
                                       options jsonb DEFAULT '{}') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_import_debezium(connector jsonb, take_over boolean DEFAULT false,
                                                options jsonb DEFAULT '{}')
    RETURNS TABLE (setting text, status text, detail text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 30;

CREATE FUNCTION @extschema@.cdc_import_debezium(connector text, take_over boolean DEFAULT false,
                                                options jsonb DEFAULT '{}')
    RETURNS TABLE (setting text, status text, detail text)
    AS 'MODULE_PATHNAME', 'cdc_import_debezium_text' LANGUAGE c ROWS 30;

CREATE FUNCTION @extschema@.cdc_apply(name text, definition jsonb)
    RETURNS TABLE (change text, tbl regclass, option text, old_value text, new_value text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;

CREATE FUNCTION @extschema@.cdc_export(name text) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_alter(name text, options jsonb) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_add_table(name text, tbl regclass,
                                          options jsonb DEFAULT '{}') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_add_outbox(name text, tbl regclass,
                                           options jsonb DEFAULT '{}') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

-- Runs with the caller's rights and search_path, as CREATE TABLE would.
CREATE FUNCTION @extschema@.cdc_create_outbox_table(name text DEFAULT 'outbox') RETURNS regclass
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_emit(aggregatetype text, aggregateid text, type text,
                                     payload jsonb, headers jsonb DEFAULT NULL) RETURNS uuid
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_skip(name text, event_id text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_dead_letters(name text)
    RETURNS TABLE (event_id text, at timestamptz, state text, tbl regclass, topic text, size bigint,
                   error text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 100;

CREATE FUNCTION @extschema@.cdc_dead_letter(name text, event_id text)
    RETURNS TABLE (key bytea, value bytea, header_names bytea[], header_values bytea[])
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 1;

CREATE FUNCTION @extschema@.cdc_resend(name text, event_id text DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_discard(name text, event_id text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_remove_table(name text, tbl regclass,
                                             if_exists boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_hidden(name text)
    RETURNS TABLE (table_name text, column_name text, option text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 20;

CREATE FUNCTION @extschema@.cdc_unhide(name text, tbl regclass,
                                       columns text[] DEFAULT '{}') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_pause(name text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_resume(name text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_drop(name text, if_exists boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_wait(name text, timeout interval DEFAULT '30s') RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_set_mismatch_strategy(name text, strategy text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_move(name text, options jsonb DEFAULT '{}',
                                     snapshot boolean DEFAULT true) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
REVOKE ALL ON FUNCTION @extschema@.cdc_move(text, jsonb, boolean) FROM PUBLIC;

CREATE FUNCTION @extschema@.cdc_set_offset(name text, lsn pg_lsn) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_resolve(name text, action text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_snapshot(name text, tbl regclass DEFAULT NULL,
                                         condition text DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_snapshot_pause(name text, tbl regclass DEFAULT NULL) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_snapshot_resume(name text, tbl regclass DEFAULT NULL) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_snapshot_cancel(name text, tbl regclass DEFAULT NULL) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_snapshot_status()
    RETURNS TABLE (
        name text, tbl regclass, state text, rows_done bigint, rows_estimated bigint,
        percent double precision, rows_per_second double precision, time_left interval,
        cause text, condition text, error text, requested_at timestamptz, finished_at timestamptz,
        task text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;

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

CREATE FUNCTION @extschema@.cdc_problems()
    RETURNS TABLE (name text, health text, reason text, tbl regclass, since timestamptz,
                   detail text, hint text, table_name text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;

CREATE FUNCTION @extschema@.cdc_acknowledge(name text, reason text,
                                            tbl regclass DEFAULT NULL) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_slots()
    RETURNS TABLE (
        slot_name text, health text, reason text, hint text, detail text,
        slot_type text, plugin text, database text, pipeline text,
        active boolean, active_pid integer, restart_lsn pg_lsn, confirmed_flush_lsn pg_lsn,
        lag_bytes bigint, lag_time interval, retained_wal_bytes bigint,
        wal_headroom_bytes bigint, wal_limited_by text, time_to_limit interval,
        spill_bytes bigint, catalog_xmin_age bigint, blocked_by_pid integer, blocked_by text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;

CREATE FUNCTION @extschema@.cdc_history(name text)
    RETURNS TABLE (at timestamptz, kind text, role text, from_lsn pg_lsn, to_lsn pg_lsn,
                   detail text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;

CREATE FUNCTION @extschema@.cdc_check(name text)
    RETURNS TABLE (item text, ok boolean, detail text, hint text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 20;

CREATE FUNCTION @extschema@.cdc_schema(name text, tbl regclass, format text,
                                       key boolean DEFAULT false,
                                       shared boolean DEFAULT false) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_metrics() RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.cdc_options()
    RETURNS TABLE (name text, type text, default_value text, allowed_values text, scope text,
                   description text, debezium_default text, set_by text)
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 50;

REVOKE ALL ON FUNCTION
    outbox_cdc.secret_in(cstring),
    outbox_cdc.secret_out(outbox_cdc.secret),
    outbox_cdc.keep_key(),
    outbox_cdc.require_superuser(),
    outbox_cdc.announce_restore(),
    @extschema@.cdc_create(text, regclass[], jsonb),
    @extschema@.cdc_import_debezium(jsonb, boolean, jsonb),
    @extschema@.cdc_import_debezium(text, boolean, jsonb),
    @extschema@.cdc_apply(text, jsonb),
    @extschema@.cdc_export(text),
    @extschema@.cdc_alter(text, jsonb),
    @extschema@.cdc_add_table(text, regclass, jsonb),
    @extschema@.cdc_add_outbox(text, regclass, jsonb),
    @extschema@.cdc_emit(text, text, text, jsonb, jsonb),
    @extschema@.cdc_skip(text, text),
    @extschema@.cdc_dead_letters(text),
    @extschema@.cdc_dead_letter(text, text),
    @extschema@.cdc_resend(text, text),
    @extschema@.cdc_discard(text, text),
    @extschema@.cdc_remove_table(text, regclass, boolean),
    @extschema@.cdc_hidden(text),
    @extschema@.cdc_unhide(text, regclass, text[]),
    @extschema@.cdc_pause(text),
    @extschema@.cdc_resume(text),
    @extschema@.cdc_drop(text, boolean),
    @extschema@.cdc_set_mismatch_strategy(text, text),
    @extschema@.cdc_set_offset(text, pg_lsn),
    @extschema@.cdc_resolve(text, text),
    @extschema@.cdc_acknowledge(text, text, regclass),
    @extschema@.cdc_snapshot(text, regclass, text),
    @extschema@.cdc_verify(text, regclass, boolean),
    @extschema@.cdc_snapshot_pause(text, regclass),
    @extschema@.cdc_snapshot_resume(text, regclass),
    @extschema@.cdc_snapshot_cancel(text, regclass),
    @extschema@.cdc_wait(text, interval),
    @extschema@.cdc_status(),
    @extschema@.cdc_problems(),
    @extschema@.cdc_snapshot_status(),
    @extschema@.cdc_tables(),
    @extschema@.cdc_slots(),
    @extschema@.cdc_history(text),
    @extschema@.cdc_check(text),
    @extschema@.cdc_schema(text, regclass, text, boolean, boolean),
    @extschema@.cdc_metrics()
    FROM PUBLIC;

GRANT EXECUTE ON FUNCTION
    @extschema@.cdc_hidden(text),
    @extschema@.cdc_wait(text, interval),
    @extschema@.cdc_status(),
    @extschema@.cdc_problems(),
    @extschema@.cdc_snapshot_status(),
    @extschema@.cdc_tables(),
    @extschema@.cdc_slots(),
    @extschema@.cdc_history(text),
    @extschema@.cdc_check(text),
    @extschema@.cdc_schema(text, regclass, text, boolean, boolean),
    @extschema@.cdc_metrics()
    TO pg_monitor;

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
