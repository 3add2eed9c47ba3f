# Prometheus alert rules for outbox_cdc. docs/reference/runbook.md has a section for each reason.
groups:
  - name: outbox_cdc
    rules:
      - alert: OutboxCdcPipelineFailed
        expr: outbox_cdc_reason_info and ignoring (reason, state) outbox_cdc_state{state="failed"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} has stopped with {{ $labels.reason }}. cdc_status() has the way on."

      # By its share of the time, because a worker that keeps failing passes through other states.
      - alert: OutboxCdcPipelineRetrying
        expr: avg_over_time(outbox_cdc_state{state="retrying"}[5m]) > 0.5
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} keeps retrying. cdc_status() says why."

      - alert: OutboxCdcDatabaseReadOnly
        expr: outbox_cdc_refusing_writes == 1
        labels: {severity: critical}
        annotations:
          summary: "Database {{ $labels.database }} refuses writes until pipeline {{ $labels.pipeline }} catches up."

      # A repair that takes long is left to the alert on health.
      - alert: OutboxCdcTableStale
        expr: outbox_cdc_stale_tables_unattended > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} has stale tables that nothing is repairing. cdc_tables() says why."

      # The two health alerts leave out what has an alert of its own. They have no reason label,
      # because a change of reason would start the wait again.
      - alert: OutboxCdcHealthCritical
        expr: |
          outbox_cdc_health == 2
            unless ignoring (state) outbox_cdc_state{state="failed"} == 1
            unless outbox_cdc_refusing_writes == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The health of pipeline {{ $labels.pipeline }} is critical. cdc_status() says why."

      - alert: OutboxCdcHealthWarning
        expr: |
          outbox_cdc_health == 1
            unless ignoring (state) outbox_cdc_state{state="retrying"} == 1
            unless outbox_cdc_reason_info{reason="lagging"} * ignoring (reason) outbox_cdc_lag_seconds > 300
            unless ignoring (reason) outbox_cdc_reason_info{reason="spool_full"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} has a lasting warning. cdc_status() says which."

      - alert: OutboxCdcPipelineLagging
        expr: >-
          outbox_cdc_lag_seconds > 300
            and ignoring (state) outbox_cdc_state{state=~"streaming|snapshotting"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind."

      # The forecast supposes that the slot stands still, so it counts only for one that is held up.
      - alert: OutboxCdcSlotNearLimit
        expr: |
          outbox_cdc_slot_time_to_limit_seconds < 3600
            and (outbox_cdc_slot_lag_seconds > 60 or outbox_cdc_slot_blocked == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Slot {{ $labels.slot }} reaches a limit on WAL in {{ $value | humanizeDuration }}. cdc_slots() says which."

      # A slot that follows a spool is not held up, so the alert above says nothing of it.
      - alert: OutboxCdcSpoolNearLimit
        expr: |
          outbox_cdc_time_to_limit_seconds < 3600
            and outbox_cdc_spool_bytes > 0
            unless outbox_cdc_time_to_drain_seconds >= 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} fills its spool and reaches a limit on WAL in {{ $value | humanizeDuration }}."

      - alert: OutboxCdcSpoolFull
        expr: outbox_cdc_problem_info{reason="spool_full"}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The spool of pipeline {{ $labels.pipeline }} is full, so its slot retains WAL. cdc_problems() has the remedy."

      - alert: OutboxCdcForeignSlotForgotten
        expr: outbox_cdc_slot_retained_wal_bytes{pipeline=""} > 256 * 1024 * 1024 and outbox_cdc_slot_active == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Nothing reads slot {{ $labels.slot }}, which retains {{ $value | humanize1024 }}B of WAL."

      - alert: OutboxCdcForeignSlotUnhealthy
        expr: outbox_cdc_slot_health{pipeline=""} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Slot {{ $labels.slot }}, which is no pipeline's, needs attention. cdc_slots() says why."

      # This metric is there with no pipeline too. The second line finds one server among several.
      - alert: OutboxCdcMetricsAbsent
        expr: |
          absent(outbox_cdc_wal_bytes_per_second)
            or (max_over_time(outbox_cdc_wal_bytes_per_second[1d]) unless outbox_cdc_wal_bytes_per_second
                and on () outbox_cdc_wal_bytes_per_second)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'No outbox_cdc metrics come from {{ or $labels.instance "any server" }}, so its other alerts cannot fire.'

      - alert: OutboxCdcMetricsIncomplete
        expr: pg_exporter_last_scrape_error == 1 and on (job, instance) outbox_cdc_wal_bytes_per_second
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some queries of the exporter at {{ $labels.instance }} fail. Its log says which."
