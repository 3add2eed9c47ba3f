# Queries with which prometheus-postgres-exporter serves what cdc_metrics() returns.
#
# The exporter joins a query's key and a column's name to make a metric's name, so each set of labels
# needs a query of its own. Those marked "master" are about the cluster, and run in one database only.

outbox_cdc:
  query: |
    SELECT current_database() AS database, pipeline, figures.*
    FROM (SELECT m[2] AS pipeline, jsonb_object_agg(m[1], m[3]) AS samples
          FROM regexp_matches(cdc_metrics(),
            '^outbox_cdc_(\w+)\{database=.*",pipeline="(\w+)"\} (\S+)$', 'gn') AS m
          GROUP BY 1) AS pipelines,
      jsonb_to_record(samples) AS figures (
        health float8, refusing_writes float8, active float8, lag_bytes float8, lag_seconds float8,
        retained_wal_bytes float8, wal_headroom_bytes float8, time_to_limit_seconds float8,
        spill_bytes float8, catalog_xmin_age float8, blocked float8,
        spool_bytes float8, spool_age_seconds float8, spool_headroom_bytes float8,
        time_to_drain_seconds float8,
        events_published_total float8, published_bytes_total float8, errors_total float8,
        kafka_transactions_total float8, transaction_splits_total float8,
        rejected_messages_total float8, oversized_placeholders_total float8, dead_letters float8,
        snapshots_pending float8, snapshots_stopped float8,
        stale_tables float8, stale_tables_unattended float8, stale_seconds float8)
  metrics:
    - database: {usage: LABEL}
    - pipeline: {usage: LABEL}
    - health: {usage: GAUGE, description: "0 is ok, 1 warning and 2 critical."}
    - refusing_writes: {usage: GAUGE, description: "Whether the database is read-only."}
    - active: {usage: GAUGE, description: "Whether a process is using the slot."}
    - lag_bytes: {usage: GAUGE, description: "WAL whose changes have not been delivered."}
    - lag_seconds: {usage: GAUGE, description: "Age of the oldest such WAL."}
    - retained_wal_bytes: {usage: GAUGE, description: "WAL that the slot keeps on disk."}
    - wal_headroom_bytes: {usage: GAUGE, description: "WAL left before the nearest limit."}
    - time_to_limit_seconds: {usage: GAUGE, description: "Time left, were nothing delivered."}
    - spill_bytes: {usage: GAUGE, description: "Changes that decoding holds on disk."}
    - catalog_xmin_age: {usage: GAUGE, description: "Transactions since catalog_xmin."}
    - blocked: {usage: GAUGE, description: "Whether an open transaction holds the slot back."}
    - spool_bytes: {usage: GAUGE, description: "Size of the spool."}
    - spool_age_seconds: {usage: GAUGE, description: "Age of the spool's oldest event."}
    - spool_headroom_bytes: {usage: GAUGE, description: "How much more the spool may take."}
    - time_to_drain_seconds: {usage: GAUGE, description: "Time until the spool has been sent."}
    - events_published_total: {usage: COUNTER, description: "Records acknowledged."}
    - published_bytes_total: {usage: COUNTER, description: "Size of those records."}
    - errors_total: {usage: COUNTER, description: "Errors that ended a worker."}
    - rejected_messages_total: {usage: COUNTER, description: "Messages that posed as events."}
    - oversized_placeholders_total: {usage: COUNTER, description: "Large values that no record could hold."}
    - kafka_transactions_total: {usage: COUNTER, description: "Kafka transactions committed."}
    - transaction_splits_total: {usage: COUNTER, description: "Commits within a database transaction."}
    - dead_letters: {usage: GAUGE, description: "Events that have been set aside."}
    - snapshots_pending: {usage: GAUGE, description: "Snapshots that are running or queued."}
    - snapshots_stopped: {usage: GAUGE, description: "Snapshots that are paused or failed."}
    - stale_tables: {usage: GAUGE, description: "Tables whose topics differ from them."}
    - stale_tables_unattended: {usage: GAUGE, description: "Those that wait for someone to act."}
    - stale_seconds: {usage: GAUGE, description: "For how long the oldest has been stale."}

# outbox_cdc_state. The key outbox_cdc is taken.
outbox:
  query: |
    SELECT current_database() AS database, m[1] AS pipeline, m[2] AS state, m[3] AS cdc_state
    FROM regexp_matches(cdc_metrics(),
      '^outbox_cdc_state\{.*",pipeline="(\w+)",state="(\w+)"\} (\S+)$', 'gn') AS m
  metrics:
    - database: {usage: LABEL}
    - pipeline: {usage: LABEL}
    - state: {usage: LABEL}
    - cdc_state: {usage: GAUGE, description: "1 for the state that the pipeline is in."}

outbox_cdc_reason:
  query: |
    SELECT current_database() AS database, m[1] AS pipeline, m[2] AS reason, 1 AS info
    FROM regexp_matches(cdc_metrics(),
      '^outbox_cdc_reason_info\{.*",pipeline="(\w+)",reason="(\w+)"\} 1$', 'gn') AS m
  metrics:
    - database: {usage: LABEL}
    - pipeline: {usage: LABEL}
    - reason: {usage: LABEL}
    - info: {usage: GAUGE, description: "Present while there is a reason to show."}

# A name's backslashes and quotes stand as \b and \q until it has been cut out.
outbox_cdc_table_events:
  query: |
    SELECT current_database() AS database, m[1] AS pipeline,
      replace(replace(m[2], '\q', '"'), '\b', '\') AS schema,
      replace(replace(m[3], '\q', '"'), '\b', '\') AS table, m[4] AS op, m[5] AS total
    FROM regexp_matches(
      replace(replace(replace(cdc_metrics(), '\\', '\b'), '\"', '\q'), '\n', E'\n'),
      'outbox_cdc_table_events_total\{database="[^"]*",pipeline="(\w+)",'
      'schema="([^"]*)",table="([^"]*)",op="(\w)"\} (\S+)', 'g') AS m
  metrics:
    - database: {usage: LABEL}
    - pipeline: {usage: LABEL}
    - schema: {usage: LABEL}
    - table: {usage: LABEL}
    - op: {usage: LABEL}
    - total: {usage: COUNTER, description: "Events handed to the publisher, replays included."}

outbox_cdc_problem:
  query: |
    SELECT current_database() AS database, m[1] AS pipeline, m[2] AS reason,
      replace(replace(m[3], '\q', '"'), '\b', '\') AS schema,
      replace(replace(m[4], '\q', '"'), '\b', '\') AS table, 1 AS info
    FROM regexp_matches(
      replace(replace(replace(cdc_metrics(), '\\', '\b'), '\"', '\q'), '\n', E'\n'),
      'outbox_cdc_problem_info\{database="[^"]*",pipeline="(\w+)",reason="(\w+)",'
      'schema="([^"]*)",table="([^"]*)"\} 1', 'g') AS m
  metrics:
    - database: {usage: LABEL}
    - pipeline: {usage: LABEL}
    - reason: {usage: LABEL}
    - schema: {usage: LABEL}
    - table: {usage: LABEL}
    - info: {usage: GAUGE, description: "Present while the pipeline has this problem."}

outbox_cdc_table_bytes:
  query: |
    SELECT current_database() AS database, m[1] AS pipeline,
      replace(replace(m[2], '\q', '"'), '\b', '\') AS schema,
      replace(replace(m[3], '\q', '"'), '\b', '\') AS table, m[4] AS total
    FROM regexp_matches(
      replace(replace(replace(cdc_metrics(), '\\', '\b'), '\"', '\q'), '\n', E'\n'),
      'outbox_cdc_table_bytes_total\{database="[^"]*",pipeline="(\w+)",'
      'schema="([^"]*)",table="([^"]*)"\} (\S+)', 'g') AS m
  metrics:
    - database: {usage: LABEL}
    - pipeline: {usage: LABEL}
    - schema: {usage: LABEL}
    - table: {usage: LABEL}
    - total: {usage: COUNTER, description: "Keys and values handed to the publisher."}

outbox_cdc_broker:
  query: |
    SELECT current_database() AS database, pipeline, broker, node, figures.*
    FROM (SELECT m[2] AS pipeline, m[3] AS broker, m[4] AS node,
            jsonb_object_agg(m[1], m[5]) AS samples
          FROM regexp_matches(cdc_metrics(),
            '^outbox_cdc_broker_(\w+)\{.*",pipeline="(\w+)",broker="(.*)",node="(\d+)"\} (\S+)$',
            'gn') AS m
          GROUP BY 1, 2, 3) AS brokers,
      jsonb_to_record(samples) AS figures (
        connected float8, round_trip_seconds float8, requests_total float8, sent_bytes_total float8,
        errors_total float8, retries_total float8, timeouts_total float8)
  metrics:
    - database: {usage: LABEL}
    - pipeline: {usage: LABEL}
    - broker: {usage: LABEL}
    - node: {usage: LABEL}
    - connected: {usage: GAUGE, description: "Whether the publisher is connected."}
    - round_trip_seconds: {usage: GAUGE, description: "Mean time of recent requests."}
    - requests_total: {usage: COUNTER, description: "Requests sent."}
    - sent_bytes_total: {usage: COUNTER, description: "Bytes sent, after compression."}
    - errors_total: {usage: COUNTER, description: "Errors in sending and receiving."}
    - retries_total: {usage: COUNTER, description: "Requests sent again."}
    - timeouts_total: {usage: COUNTER, description: "Requests that timed out."}

outbox_cdc_slot:
  master: true
  query: |
    SELECT slot, pipeline, figures.*
    FROM (SELECT m[2] AS slot, m[3] AS pipeline, jsonb_object_agg(m[1], m[4]) AS samples
          FROM regexp_matches(cdc_metrics(),
            '^outbox_cdc_slot_(\w+)\{slot="(\w+)",pipeline="(\w*)"\} (\S+)$', 'gn') AS m
          GROUP BY 1, 2) AS slots,
      jsonb_to_record(samples) AS figures (
        health float8, active float8, lag_bytes float8, lag_seconds float8,
        retained_wal_bytes float8, wal_headroom_bytes float8, time_to_limit_seconds float8,
        spill_bytes float8, catalog_xmin_age float8, blocked float8)
  metrics:
    - slot: {usage: LABEL}
    - pipeline: {usage: LABEL}
    - health: {usage: GAUGE, description: "0 is ok, 1 warning and 2 critical."}
    - active: {usage: GAUGE, description: "Whether a process is using the slot."}
    - lag_bytes: {usage: GAUGE, description: "WAL that the slot has not confirmed."}
    - lag_seconds: {usage: GAUGE, description: "Age of the oldest unconfirmed WAL."}
    - retained_wal_bytes: {usage: GAUGE, description: "WAL that the slot keeps on disk."}
    - wal_headroom_bytes: {usage: GAUGE, description: "WAL left before the nearest limit."}
    - time_to_limit_seconds: {usage: GAUGE, description: "Time left, were the slot to stand still."}
    - spill_bytes: {usage: GAUGE, description: "Changes that decoding holds on disk."}
    - catalog_xmin_age: {usage: GAUGE, description: "Transactions since catalog_xmin."}
    - blocked: {usage: GAUGE, description: "Whether an open transaction holds the slot back."}

outbox_cdc_slot_reason:
  master: true
  query: |
    SELECT m[1] AS slot, m[2] AS pipeline, m[3] AS reason, 1 AS info
    FROM regexp_matches(cdc_metrics(),
      '^outbox_cdc_slot_reason_info\{slot="(\w+)",pipeline="(\w*)",reason="(\w+)"\} 1$', 'gn') AS m
  metrics:
    - slot: {usage: LABEL}
    - pipeline: {usage: LABEL}
    - reason: {usage: LABEL}
    - info: {usage: GAUGE, description: "Present while there is a reason to show."}

outbox_cdc_wal_bytes:
  master: true
  query: |
    SELECT substring(cdc_metrics() FROM '(?n)^outbox_cdc_wal_bytes_per_second (\S+)$') AS per_second
  metrics:
    - per_second: {usage: GAUGE, description: "WAL written, over the last minute."}
