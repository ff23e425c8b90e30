# Alerts for tensord tasks. docs/monitoring.md explains them, and alerts_test.yaml tests them.
# The rules join a task's series by all of their target's labels, so they suit any scrape config.
groups:
  - name: tensord
    rules:
      # One alert for a task, whichever of its roles the step has. Steps wait for a ps that is
      # restarting, and fail by themselves if it does not come back.
      - alert: TensordStepStuck
        expr: |
          max without (role) (tensord_oldest_running_step_seconds) > 600
          unless ignoring (peer) tensord_peer_awaited_seconds
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "A step on {{ $labels.instance }} has run for {{ $value | humanizeDuration }}."
          description: "The task's status page says what the step waits for."

      # A task without work calls no one, so what it last learned of a peer may no longer be true.
      - alert: TensordPeerDown
        expr: |
          (tensord_peer_up == 0 unless tensord_peer_awaited_seconds)
          and ignoring (peer, role) (tensord_sessions > 0 or tensord_running_steps > 0)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.peer }}."
          description: "The task's log says why."

      # The task gives up its reusable memory before it refuses any.
      - alert: TensordMemoryNearLimit
        expr: |
          (tensord_memory_used_bytes - tensord_reusable_memory_bytes)
          / (tensord_memory_limit_bytes > 0) > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory limit."
          description: "Steps fail at the limit. Raise --max_memory_mb, or add tasks."

      # A ps has no age while it takes no snapshots, or has no job.
      - alert: TensordSnapshotOld
        expr: tensord_snapshot_age_seconds > 600
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "A kill of {{ $labels.instance }} would lose {{ $value | humanizeDuration }} of updates."
          description: "Look for a full or slow --state_dir in the task's log."

      # The rule above is blind to a ps that has never written one.
      - alert: TensordSnapshotMissing
        expr: |
          increase(tensord_snapshot_failures_total[15m]) > 0
          and tensord_sessions > 0
          unless tensord_snapshot_age_seconds
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has no snapshot, and fails to write one."
          description: "Look for a full or read-only --state_dir in the task's log."
