# promtool test rules alerts_test.yaml
#
# Each test has one task that must fire, among others that must not. There is a sample a minute.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: A stuck step
    interval: 1m
    input_series:
      - series: tensord_oldest_running_step_seconds{job="a", instance="stuck", role="master"}
        values: 0+60x20
      - series: tensord_oldest_running_step_seconds{job="a", instance="stuck", role="worker"}
        values: 0+59x20
      - series: tensord_oldest_running_step_seconds{job="a", instance="idle", role="master"}
        values: 0x20
      - series: tensord_oldest_running_step_seconds{job="a", instance="slow", role="master"}
        values: 0+60x9 0+60x10
      # Another job's task of the same name waits for a ps that is restarting.
      - series: tensord_oldest_running_step_seconds{job="b", instance="stuck", role="master"}
        values: 0+60x20
      - series: tensord_peer_awaited_seconds{job="b", instance="stuck", peer="ps"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: TensordStepStuck, eval_time: 11m, exp_alerts: []}
      - alertname: TensordStepStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: a, instance: stuck, severity: warning}
            exp_annotations:
              summary: A step on stuck has run for 15m 0s.
              description: The task's status page says what the step waits for.

  - name: A peer that is down
    interval: 1m
    input_series:
      - series: tensord_sessions{instance="training"}
        values: 1x20
      - series: tensord_peer_up{instance="training", peer="well"}
        values: 1x20
      - series: tensord_peer_up{instance="training", peer="back"}
        values: 0x3 1x16
      - series: tensord_peer_up{instance="training", peer="restarting"}
        values: 0x20
      - series: tensord_peer_awaited_seconds{instance="training", peer="restarting"}
        values: 0+60x20
      - series: tensord_peer_up{instance="training", peer="dead"}
        values: 0x20
      - series: tensord_sessions{instance="idle"}
        values: 0x20
      - series: tensord_running_steps{instance="idle", role="master"}
        values: 0x20
      - series: tensord_peer_up{instance="idle", peer="dead"}
        values: 0x20
    alert_rule_test:
      - {alertname: TensordPeerDown, eval_time: 4m, exp_alerts: []}
      - alertname: TensordPeerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: training, peer: dead, severity: critical}
            exp_annotations:
              summary: training cannot reach dead.
              description: The task's log says why.

  - name: A ps that does not come back, while a new session waits for it
    interval: 1m
    input_series:
      - series: tensord_sessions{instance="worker"}
        values: 1x5 0x14
      - series: tensord_running_steps{instance="worker", role="master"}
        values: 1x20
      - series: tensord_peer_up{instance="worker", peer="ps"}
        values: 0x20
      - series: tensord_peer_awaited_seconds{instance="worker", peer="ps"}
        values: 0+60x5 stale
    alert_rule_test:
      - {alertname: TensordPeerDown, eval_time: 10m, exp_alerts: []}
      - alertname: TensordPeerDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: worker, peer: ps, severity: critical}
            exp_annotations:
              summary: worker cannot reach ps.
              description: The task's log says why.

  - name: Memory near its limit
    interval: 1m
    input_series:
      - {series: 'tensord_memory_used_bytes{instance="full"}', values: 960x10}
      - {series: 'tensord_reusable_memory_bytes{instance="full"}', values: 10x10}
      - {series: 'tensord_memory_limit_bytes{instance="full"}', values: 1000x10}
      - {series: 'tensord_memory_used_bytes{instance="reusing"}', values: 960x10}
      - {series: 'tensord_reusable_memory_bytes{instance="reusing"}', values: 100x10}
      - {series: 'tensord_memory_limit_bytes{instance="reusing"}', values: 1000x10}
      - {series: 'tensord_memory_used_bytes{instance="saving"}', values: 500 990x3 500x5}
      - {series: 'tensord_reusable_memory_bytes{instance="saving"}', values: 0x10}
      - {series: 'tensord_memory_limit_bytes{instance="saving"}', values: 1000x10}
      - {series: 'tensord_memory_used_bytes{instance="no limit"}', values: 960x10}
      - {series: 'tensord_reusable_memory_bytes{instance="no limit"}', values: 0x10}
      - {series: 'tensord_memory_limit_bytes{instance="no limit"}', values: 0x10}
      - {series: 'process_resident_memory_bytes{instance="not tensord"}', values: 960x10}
    alert_rule_test:
      - {alertname: TensordMemoryNearLimit, eval_time: 4m, exp_alerts: []}
      - alertname: TensordMemoryNearLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: full, severity: warning}
            exp_annotations:
              summary: full uses 95% of its memory limit.
              description: Steps fail at the limit. Raise --max_memory_mb, or add tasks.

  - name: An old or missing snapshot
    interval: 1m
    input_series:
      - {series: 'tensord_sessions{instance="old"}', values: 1x20}
      - {series: 'tensord_snapshot_age_seconds{instance="old"}', values: 0+60x20}
      - {series: 'tensord_snapshot_failures_total{instance="old"}', values: 0+6x20}
      - {series: 'tensord_sessions{instance="fresh"}', values: 1x20}
      - {series: 'tensord_snapshot_age_seconds{instance="fresh"}', values: 5x20}
      - {series: 'tensord_snapshot_failures_total{instance="fresh"}', values: 0x5 1x14}
      # It begins with its predecessor's snapshot, and soon takes its own.
      - {series: 'tensord_snapshot_age_seconds{instance="resumed"}', values: _x14 900 960 5x4}
      - {series: 'tensord_sessions{instance="takes none"}', values: 1x20}
      - {series: 'tensord_snapshot_failures_total{instance="takes none"}', values: 0x20}
      - {series: 'tensord_sessions{instance="job has ended"}', values: 1x4 0x15}
      - {series: 'tensord_snapshot_failures_total{instance="job has ended"}', values: 0+1x4 4x15}
      - {series: 'tensord_sessions{instance="never"}', values: 1x20}
      - {series: 'tensord_snapshot_failures_total{instance="never"}', values: 0+6x20}
    alert_rule_test:
      - {alertname: TensordSnapshotOld, eval_time: 12m, exp_alerts: []}
      - alertname: TensordSnapshotOld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: old, severity: warning}
            exp_annotations:
              summary: A kill of old would lose 15m 0s of updates.
              description: Look for a full or slow --state_dir in the task's log.
      - {alertname: TensordSnapshotMissing, eval_time: 10m, exp_alerts: []}
      - alertname: TensordSnapshotMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: never, severity: warning}
            exp_annotations:
              summary: never has no snapshot, and fails to write one.
              description: Look for a full or read-only --state_dir in the task's log.
