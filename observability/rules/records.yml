# Series that alerts and dashboards share. A count that each replica gives for its own partitions is
# added up. A gauge of the whole bank may come from one replica or from all, and so takes `max`.
groups:
  - name: lastro-first-line
    rules:
      - record: lastro:first_line
        labels: {series: lag_seconds}
        expr: max by (context, consumer) (lastro_consumer_lag_seconds)
      - record: lastro:first_line
        labels: {series: rehydration_seconds}
        expr: |
          sum by (context) (rate(lastro_rehydration_seconds_sum[5m]))
          / (sum by (context) (rate(lastro_rehydration_seconds_count[5m])) > 0)
      - record: lastro:first_line
        labels: {series: conflict_ratio}
        expr: |
          sum by (context, shard) (rate(lastro_version_conflicts_total[5m]))
          / (sum by (context, shard) (
              rate(lastro_version_conflicts_total[5m]) + rate(lastro_commands_total[5m])) > 0)
      - record: lastro:first_line
        labels: {series: parked_facts}
        expr: sum by (context, consumer) (lastro_parked_facts)

  - name: lastro-availability
    rules:
      # What services and replicas ask of each other would dilute what callers see.
      - record: lastro:requests:rate5m
        expr: sum by (context) (rate(lastro_rpc_requests_total{method!~"(Facts|Peers)Service/.*"}[5m]))
      - record: lastro:faults:rate5m
        expr: |
          sum by (context) (rate(lastro_rpc_requests_total{
            method!~"(Facts|Peers)Service/.*", code=~"CANCELLED|INTERNAL|RESOURCE_EXHAUSTED|UNAVAILABLE"}[5m]))
          or 0 * lastro:requests:rate5m

  - name: lastro-money
    rules:
      - record: lastro:indeterminate
        expr: sum by (rail) (max by (rail, direction) (lastro_waiting_payments{state="INDETERMINATE"}))
