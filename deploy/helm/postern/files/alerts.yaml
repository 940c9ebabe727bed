groups:
  - name: postern
    rules:
      - alert: PosternAuditLogFailing
        expr: sum by (namespace) (rate(postern_audit_records_total{result="failed"}[2m])) > 0
        labels: { severity: critical }
        annotations:
          summary: The audit log cannot be written, so calls are refused.
      - alert: PosternWriteUnknown
        expr: sum by (namespace) (increase(postern_unknown_writes_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A write may or may not have committed. Search the log for the outcome "unknown".
      - alert: PosternPoolWait
        expr: histogram_quantile(0.9, sum by (namespace, le) (rate(postern_pool_wait_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Calls wait for database connections. Add executors, or find the slow statements.
      - alert: PosternCallsFailing
        expr: sum by (namespace) (rate(postern_calls_total{outcome="failed"}[5m])) / sum by (namespace) (rate(postern_calls_total[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than a quarter of the calls fail.
      - alert: PosternTurningAway
        expr: sum by (namespace, decision) (rate(postern_turned_away_total[5m])) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Many sign-ins fail, or many calls are over a limit.
