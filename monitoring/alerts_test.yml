# Run with: promtool test rules alerts_test.yml
# Each test has series that must not fire beside those that must.
rule_files: [alerts.yml]
tests:
  - name: a failed pipeline, until it is resumed
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_state{pipeline="broken",state="failed"}', values: 1x5 0x5}
      - {series: 'outbox_cdc_reason_info{pipeline="broken",reason="slot_missing"}', values: 1x10}
      - {series: 'outbox_cdc_state{pipeline="slow",state="failed"}', values: 0x10}
      - {series: 'outbox_cdc_state{pipeline="slow",state="streaming"}', values: 1x10}
      - {series: 'outbox_cdc_reason_info{pipeline="slow",reason="lagging"}', values: 1x10}
    alert_rule_test:
      - alertname: OutboxCdcPipelineFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: broken, reason: slot_missing}
            exp_annotations:
              summary: Pipeline broken has stopped with slot_missing. cdc_status() has the way on.
      - {alertname: OutboxCdcPipelineFailed, eval_time: 6m, exp_alerts: []}

  - name: a pipeline that mostly retries, but not a short outage
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_state{pipeline="flapping",state="retrying"}', values: 0x5 1 1 0 1 1 0 1 1 0 1}
      - {series: 'outbox_cdc_state{pipeline="recovered",state="retrying"}', values: 0x8 1 1 0x5}
    alert_rule_test:
      - {alertname: OutboxCdcPipelineRetrying, eval_time: 10m, exp_alerts: []}
      - alertname: OutboxCdcPipelineRetrying
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: flapping, state: retrying}
            exp_annotations:
              summary: Pipeline flapping keeps retrying. cdc_status() says why.

  - name: a read-only database, at once
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_refusing_writes{database="shop",pipeline="orders"}', values: 0 0 1}
    alert_rule_test:
      - {alertname: OutboxCdcDatabaseReadOnly, eval_time: 1m, exp_alerts: []}
      - alertname: OutboxCdcDatabaseReadOnly
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, database: shop, pipeline: orders}
            exp_annotations:
              summary: Database shop refuses writes until pipeline orders catches up.

  - name: a stale table that waits for someone, but not one under repair
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_stale_tables{pipeline="keyless"}', values: 1x7 0x3}
      - {series: 'outbox_cdc_stale_tables_unattended{pipeline="keyless"}', values: 1x7 0x3}
      - {series: 'outbox_cdc_stale_tables{pipeline="repairing"}', values: 2x10}
      - {series: 'outbox_cdc_stale_tables_unattended{pipeline="repairing"}', values: 0x10}
    alert_rule_test:
      - {alertname: OutboxCdcTableStale, eval_time: 4m, exp_alerts: []}
      - alertname: OutboxCdcTableStale
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: keyless}
            exp_annotations:
              summary: Pipeline keyless has stale tables that nothing is repairing. cdc_tables() says why.
      - {alertname: OutboxCdcTableStale, eval_time: 9m, exp_alerts: []}

  - name: critical health that no other alert reports
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_health{pipeline="full"}', values: 1 1 2x3}
      - {series: 'outbox_cdc_state{pipeline="full",state="failed"}', values: 0x5}
      - {series: 'outbox_cdc_refusing_writes{pipeline="full"}', values: 0x5}
      - {series: 'outbox_cdc_health{pipeline="broken"}', values: 2x5}
      - {series: 'outbox_cdc_state{pipeline="broken",state="failed"}', values: 1x5}
      - {series: 'outbox_cdc_health{pipeline="guarded"}', values: 2x5}
      - {series: 'outbox_cdc_refusing_writes{pipeline="guarded"}', values: 1x5}
    alert_rule_test:
      - {alertname: OutboxCdcHealthCritical, eval_time: 2m, exp_alerts: []}
      - alertname: OutboxCdcHealthCritical
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: full}
            exp_annotations:
              summary: The health of pipeline full is critical. cdc_status() says why.

  - name: a lasting warning that no other alert reports
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_health{pipeline="stuck"}', values: 1x20}
      - {series: 'outbox_cdc_state{pipeline="stuck",state="retrying"}', values: 0x20}
      - {series: 'outbox_cdc_health{pipeline="fine"}', values: 0x20}
      - {series: 'outbox_cdc_health{pipeline="cut_off"}', values: 1x20}
      - {series: 'outbox_cdc_state{pipeline="cut_off",state="retrying"}', values: 1x20}
      - {series: 'outbox_cdc_health{pipeline="slow"}', values: 1x20}
      - {series: 'outbox_cdc_reason_info{pipeline="slow",reason="lagging"}', values: 1x20}
      - {series: 'outbox_cdc_lag_seconds{pipeline="slow"}', values: 600x20}
    alert_rule_test:
      - {alertname: OutboxCdcHealthWarning, eval_time: 14m, exp_alerts: []}
      - alertname: OutboxCdcHealthWarning
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: stuck}
            exp_annotations:
              summary: Pipeline stuck has a lasting warning. cdc_status() says which.

  - name: lag while streaming, but not while paused
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_lag_seconds{pipeline="slow"}', values: 0+60x15}
      - {series: 'outbox_cdc_state{pipeline="slow",state="streaming"}', values: 1x15}
      - {series: 'outbox_cdc_lag_seconds{pipeline="resting"}', values: 0+60x15}
      - {series: 'outbox_cdc_state{pipeline="resting",state="streaming"}', values: 0x15}
    alert_rule_test:
      - {alertname: OutboxCdcPipelineLagging, eval_time: 10m, exp_alerts: []}
      - alertname: OutboxCdcPipelineLagging
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: slow}
            exp_annotations:
              summary: Pipeline slow is 11m 0s behind.

  - name: little time left, for slots that are held up
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_slot_time_to_limit_seconds{slot="stalled"}', values: 3720-60x10}
      - {series: 'outbox_cdc_slot_lag_seconds{slot="stalled"}', values: 120+60x10}
      - {series: 'outbox_cdc_slot_time_to_limit_seconds{slot="pinned"}', values: 3720-60x10}
      - {series: 'outbox_cdc_slot_lag_seconds{slot="pinned"}', values: 1x10}
      - {series: 'outbox_cdc_slot_blocked{slot="pinned"}', values: 1x10}
      - {series: 'outbox_cdc_slot_time_to_limit_seconds{slot="busy"}', values: 100x10}
      - {series: 'outbox_cdc_slot_lag_seconds{slot="busy"}', values: 1x10}
      - {series: 'outbox_cdc_slot_blocked{slot="busy"}', values: 0x10}
      - {series: 'outbox_cdc_slot_time_to_limit_seconds{slot="unknown"}', values: NaN NaN NaN NaN NaN NaN}
      - {series: 'outbox_cdc_slot_lag_seconds{slot="unknown"}', values: 120+60x10}
    alert_rule_test:
      - {alertname: OutboxCdcSlotNearLimit, eval_time: 4m, exp_alerts: []}
      - alertname: OutboxCdcSlotNearLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, slot: stalled}
            exp_annotations:
              summary: Slot stalled reaches a limit on WAL in 57m 0s. cdc_slots() says which.
          - exp_labels: {severity: critical, slot: pinned}
            exp_annotations:
              summary: Slot pinned reaches a limit on WAL in 57m 0s. cdc_slots() says which.

  - name: a spool that will not last an hour, unless it is shrinking
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_time_to_limit_seconds{pipeline="filling"}', values: 3720-60x10}
      - {series: 'outbox_cdc_spool_bytes{pipeline="filling"}', values: 1000x10}
      - {series: 'outbox_cdc_time_to_drain_seconds{pipeline="filling"}', values: NaN NaN NaN NaN NaN NaN}
      - {series: 'outbox_cdc_time_to_limit_seconds{pipeline="draining"}', values: 60x10}
      - {series: 'outbox_cdc_spool_bytes{pipeline="draining"}', values: 1000x10}
      - {series: 'outbox_cdc_time_to_drain_seconds{pipeline="draining"}', values: 600x10}
      - {series: 'outbox_cdc_time_to_limit_seconds{pipeline="healthy"}', values: 60x10}
      - {series: 'outbox_cdc_spool_bytes{pipeline="healthy"}', values: 0x10}
    alert_rule_test:
      - {alertname: OutboxCdcSpoolNearLimit, eval_time: 4m, exp_alerts: []}
      - alertname: OutboxCdcSpoolNearLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: filling}
            exp_annotations:
              summary: Pipeline filling fills its spool and reaches a limit on WAL in 57m 0s.

  - name: a full spool, behind the outage that has filled it
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_problem_info{pipeline="full",reason="kafka_unreachable"}', values: 1x5}
      - {series: 'outbox_cdc_problem_info{pipeline="full",reason="spool_full"}', values: 1x5}
      - {series: 'outbox_cdc_problem_info{pipeline="roomy",reason="spooling"}', values: 1x5}
    alert_rule_test:
      - {alertname: OutboxCdcSpoolFull, eval_time: 1m, exp_alerts: []}
      - alertname: OutboxCdcSpoolFull
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: full, reason: spool_full}
            exp_annotations:
              summary: The spool of pipeline full is full, so its slot retains WAL. cdc_problems() has the remedy.

  - name: a foreign slot that nothing reads
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_slot_retained_wal_bytes{slot="debezium"}', values: 536870912x70}
      - {series: 'outbox_cdc_slot_active{slot="debezium"}', values: 0x70}
      - {series: 'outbox_cdc_slot_retained_wal_bytes{slot="standby"}', values: 536870912x70}
      - {series: 'outbox_cdc_slot_active{slot="standby"}', values: 1x70}
      - {series: 'outbox_cdc_slot_retained_wal_bytes{slot="polled"}', values: 1048576x70}
      - {series: 'outbox_cdc_slot_active{slot="polled"}', values: 0x70}
      - {series: 'outbox_cdc_slot_retained_wal_bytes{slot="cdc_ours",pipeline="ours"}', values: 536870912x70}
      - {series: 'outbox_cdc_slot_active{slot="cdc_ours",pipeline="ours"}', values: 0x70}
    alert_rule_test:
      - {alertname: OutboxCdcForeignSlotForgotten, eval_time: 59m, exp_alerts: []}
      - alertname: OutboxCdcForeignSlotForgotten
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, slot: debezium}
            exp_annotations:
              summary: Nothing reads slot debezium, which retains 512MiB of WAL.

  - name: an unhealthy foreign slot
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_slot_health{slot="debezium"}', values: 1x10 2x10}
      - {series: 'outbox_cdc_slot_health{slot="standby"}', values: 0x20}
      - {series: 'outbox_cdc_slot_health{slot="cdc_ours",pipeline="ours"}', values: 2x20}
    alert_rule_test:
      - {alertname: OutboxCdcForeignSlotUnhealthy, eval_time: 14m, exp_alerts: []}
      - alertname: OutboxCdcForeignSlotUnhealthy
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, slot: debezium}
            exp_annotations:
              summary: Slot debezium, which is no pipeline's, needs attention. cdc_slots() says why.

  - name: metrics that stop, from one server and then from all
    interval: 1m
    input_series:
      - {series: 'outbox_cdc_wal_bytes_per_second{instance="one"}', values: 0x10 stale}
      - {series: 'outbox_cdc_wal_bytes_per_second{instance="two"}', values: 0x20 stale}
    alert_rule_test:
      - {alertname: OutboxCdcMetricsAbsent, eval_time: 15m, exp_alerts: []}
      - alertname: OutboxCdcMetricsAbsent
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, instance: one}
            exp_annotations:
              summary: No outbox_cdc metrics come from one, so its other alerts cannot fire.
      - alertname: OutboxCdcMetricsAbsent
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No outbox_cdc metrics come from any server, so its other alerts cannot fire.

  - name: failing queries, of our exporter only
    interval: 1m
    input_series:
      - {series: 'pg_exporter_last_scrape_error{instance="ours"}', values: 0x5 1x10}
      - {series: 'outbox_cdc_wal_bytes_per_second{instance="ours",server="db:5432"}', values: 0x15}
      - {series: 'pg_exporter_last_scrape_error{instance="other"}', values: 1x15}
    alert_rule_test:
      - {alertname: OutboxCdcMetricsIncomplete, eval_time: 10m, exp_alerts: []}
      - alertname: OutboxCdcMetricsIncomplete
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ours}
            exp_annotations:
              summary: Some queries of the exporter at ours fail. Its log says which.
