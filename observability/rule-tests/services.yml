rule_files: [../rules/records.yml, ../rules/services.yml]
group_eval_order: [lastro-first-line, lastro-availability, lastro-money, lastro-services-alerts]
tests:
  - name: lag alerts past two deviations, and neither within them nor under its floor
    interval: 1m
    input_series:
      - series: lastro_consumer_lag_seconds{context="accounts", consumer="past"}
        values: 4x29 6x30 7.5x9
      - series: lastro_consumer_lag_seconds{context="accounts", consumer="within"}
        values: 4x29 6x30 6.5x9
      - series: lastro_consumer_lag_seconds{context="accounts", consumer="quiet"}
        values: 0.5x60 1.5x9
    promql_expr_test:
      - eval_time: 60m
        expr: count by (consumer) (ALERTS{alertname="LastroFirstLineAnomaly", alertstate="firing"})
        exp_samples: []
      - eval_time: 64m
        expr: count by (consumer) (ALERTS{alertname="LastroFirstLineAnomaly", alertstate="firing"})
        exp_samples: [{labels: '{consumer="past"}', value: 1}]

  - name: rehydration, conflicts and parked facts are first-line series too
    interval: 1m
    input_series:
      - series: lastro_rehydration_seconds_count{context="accounts"}
        values: 0+100x70
      - series: lastro_rehydration_seconds_sum{context="accounts"}
        values: 0+0.1x60 11+5x9
      - series: lastro_commands_total{context="accounts", shard="3"}
        values: 0+1000x70
      - series: lastro_version_conflicts_total{context="accounts", shard="3"}
        values: 0x60 10+10x9
      - series: lastro_parked_facts{context="accounts", consumer="cards"}
        values: 0x60 1x9
    promql_expr_test:
      - eval_time: 60m
        expr: count by (series) (ALERTS{alertname="LastroFirstLineAnomaly", alertstate="firing"})
        exp_samples: []
      - eval_time: 60m
        expr: count by (consumer) (ALERTS{alertname="LastroFactsParked", alertstate="firing"})
        exp_samples: []
      - eval_time: 64m
        expr: count by (series) (ALERTS{alertname="LastroFirstLineAnomaly", alertstate="firing"})
        exp_samples: [{labels: '{series="rehydration_seconds"}', value: 1}, {labels: '{series="conflict_ratio"}', value: 1}, {labels: '{series="parked_facts"}', value: 1}]
      - eval_time: 61m
        expr: count by (consumer) (ALERTS{alertname="LastroFactsParked", alertstate="firing"})
        exp_samples: [{labels: '{consumer="cards"}', value: 1}]

  - name: only the shard above 0.5% of conflicts is named
    interval: 1m
    input_series:
      - series: lastro_commands_total{context="accounts", shard="1"}
        values: 0+994x15
      - series: lastro_version_conflicts_total{context="accounts", shard="1"}
        values: 0+6x15
      - series: lastro_commands_total{context="accounts", shard="2"}
        values: 0+996x15
      - series: lastro_version_conflicts_total{context="accounts", shard="2"}
        values: 0+4x15
      - series: lastro_commands_total{context="accounts", shard="3"}
        values: 0x15
      - series: lastro_version_conflicts_total{context="accounts", shard="3"}
        values: 0x15
    promql_expr_test:
      - eval_time: 10m
        expr: count by (shard) (ALERTS{alertname="LastroShardConflicts", alertstate="firing"})
        exp_samples: [{labels: '{shard="1"}', value: 1}]

  - name: a consumer that stays behind, or halts
    interval: 1m
    input_series:
      - series: lastro_consumer_lag_seconds{context="accounts", consumer="cards"}
        values: 31x5
      - series: lastro_consumer_lag_seconds{context="accounts", consumer="courier"}
        values: 29x5
      - series: lastro_consumer_halted{context="accounts", consumer="cards"}
        values: 0 0 1 1
    promql_expr_test:
      - eval_time: 3m
        expr: count by (consumer) (ALERTS{alertname="LastroConsumerBehind", alertstate="firing"})
        exp_samples: [{labels: '{consumer="cards"}', value: 1}]
      - eval_time: 1m
        expr: count by (consumer) (ALERTS{alertname="LastroConsumerHalted", alertstate="firing"})
        exp_samples: []
      - eval_time: 2m
        expr: count by (consumer) (ALERTS{alertname="LastroConsumerHalted", alertstate="firing"})
        exp_samples: [{labels: '{consumer="cards"}', value: 1}]

  - name: a service with no replica
    interval: 1m
    input_series:
      - series: lastro_serving{context="accounts"}
        values: 1x5
      - series: lastro_serving{context="payments"}
        values: 1x5
      - series: lastro_serving{context="cards"}
        values: 1 1 stale
      - series: lastro_serving{context="reconciler"}
        values: 1x5
      - series: lastro_serving{context="audit"}
        values: 1x5
    promql_expr_test:
      - eval_time: 1m
        expr: count by (context) (ALERTS{alertname="LastroServiceDown", alertstate="firing"})
        exp_samples: []
      - eval_time: 4m
        expr: count by (context) (ALERTS{alertname="LastroServiceDown", alertstate="firing"})
        exp_samples: [{labels: '{context="cards"}', value: 1}]

  - name: faults spend the error budget, and refusals do not
    interval: 1m
    input_series:
      - series: lastro_rpc_requests_total{context="accounts", method="S/M", code="OK"}
        values: 0+980x30
      - series: lastro_rpc_requests_total{context="accounts", method="S/M", code="UNAVAILABLE"}
        values: 0+20x30
      - series: lastro_rpc_requests_total{context="cards", method="S/M", code="OK"}
        values: 0+990x30
      - series: lastro_rpc_requests_total{context="cards", method="S/M", code="INTERNAL"}
        values: 0+10x30
      - series: lastro_rpc_requests_total{context="payments", method="S/M", code="OK"}
        values: 0+500x30
      - series: lastro_rpc_requests_total{context="payments", method="S/M", code="FAILED_PRECONDITION"}
        values: 0+500x30
    promql_expr_test:
      - eval_time: 20m
        expr: count by (context) (ALERTS{alertname="LastroErrorBudgetFastBurn", alertstate="firing"})
        exp_samples: [{labels: '{context="accounts"}', value: 1}]
      - eval_time: 20m
        expr: count by (context) (ALERTS{alertname="LastroErrorBudgetSlowBurn", alertstate="firing"})
        exp_samples: [{labels: '{context="accounts"}', value: 1}, {labels: '{context="cards"}', value: 1}]

  - name: one fenced replica pages at once, and only for its own service
    interval: 1m
    input_series:
      - series: lastro_log_fenced{context="payments", instance="one"}
        values: 0x2 1x2 0x2
      - series: lastro_log_fenced{context="payments", instance="two"}
        values: 0x8
      - series: lastro_log_fenced{context="cards"}
        values: 0x8
    promql_expr_test:
      - eval_time: 2m
        expr: count by (context) (ALERTS{alertname="LastroLogFenced", alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: count by (context, severity) (ALERTS{alertname="LastroLogFenced", alertstate="firing"})
        exp_samples: [{labels: '{context="payments", severity="page"}', value: 1}]
      - eval_time: 7m
        expr: count by (context) (ALERTS{alertname="LastroLogFenced", alertstate="firing"})
        exp_samples: []

  - name: lost log lines alert while they are being lost
    interval: 1m
    input_series:
      - series: lastro_log_lines_lost_total{context="cards"}
        values: 0x2 7x12
    promql_expr_test:
      - eval_time: 4m
        expr: count by (context) (ALERTS{alertname="LastroLogLinesLost", alertstate="firing"})
        exp_samples: [{labels: '{context="cards"}', value: 1}]
      - eval_time: 12m
        expr: count by (context) (ALERTS{alertname="LastroLogLinesLost", alertstate="firing"})
        exp_samples: []

  - name: a partition pages when no replica has it, and not while it is handed over
    interval: 1m
    input_series:
      - series: lastro_partition_owned{context="cards", partition="3", instance="leaves"}
        values: 1 1 stale
      - series: lastro_partition_owned{context="cards", partition="3", instance="takes-over"}
        values: 0 0 0 1x5
      - series: lastro_partition_owned{context="payments", partition="3", instance="dies"}
        values: 1 1 stale
      - series: lastro_partition_owned{context="payments", partition="3", instance="stuck"}
        values: 0x8
      - series: lastro_partition_owned{context="payments", partition="4", instance="stuck"}
        values: 1x8
    promql_expr_test:
      - eval_time: 2m
        expr: count by (context) (ALERTS{alertname="LastroPartitionUnowned", alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: count by (context) (ALERTS{alertname="LastroPartitionUnowned", alertstate="firing"})
        exp_samples: [{labels: '{context="payments"}', value: 1}]

  - name: ownership that flaps alerts, and a rollout does not
    interval: 1m
    input_series:
      - series: lastro_partition_owned{context="cards", partition="3"}
        values: 1 0 1 0 1 0 1 0 1 0 1 0 1
      - series: lastro_partition_owned{context="payments", partition="3"}
        values: 1 0 0 1 1 1 0 0 1 1 1 1 1
    promql_expr_test:
      - eval_time: 12m
        expr: count by (context) (ALERTS{alertname="LastroOwnershipUnstable", alertstate="firing"})
        exp_samples: [{labels: '{context="cards"}', value: 1}]

  - name: each replica's parked facts are added up, and the replica furthest behind gives the lag
    interval: 1m
    input_series:
      - series: lastro_parked_facts{context="accounts", consumer="cards", instance="one"}
        values: 2x3
      - series: lastro_parked_facts{context="accounts", consumer="cards", instance="two"}
        values: 3x3
      - series: lastro_consumer_lag_seconds{context="accounts", consumer="cards", instance="one"}
        values: 1x3
      - series: lastro_consumer_lag_seconds{context="accounts", consumer="cards", instance="two"}
        values: 9x3
    promql_expr_test:
      - eval_time: 2m
        expr: sum by (series) (lastro:first_line)
        exp_samples: [{labels: '{series="parked_facts"}', value: 5}, {labels: '{series="lag_seconds"}', value: 9}]
