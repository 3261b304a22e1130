# For `promtool test rules`: each rule stays silent on a calm node, and fires on the one in trouble.
rule_files: [../../infra/prometheus-rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="minefire", instance="calm"}', values: 1x600}
      - {series: 'up{job="minefire", instance="bad"}', values: 0x600}
      - {series: 'minefire_camera_alarms{instance="calm"}', values: 0x600}
      - {series: 'minefire_camera_alarms{instance="bad"}', values: 1x600}
      - {series: 'minefire_unacknowledged_alarms{instance="calm"}', values: 0x600}
      - {series: 'minefire_unacknowledged_alarms{instance="bad"}', values: 1x600}
      - {series: 'minefire_watching{instance="calm"}', values: 0 1x600}
      - {series: 'minefire_watching{instance="bad"}', values: 0x600}
      - {series: 'minefire_camera_watching{instance="calm"}', values: 0 1x600}
      - {series: 'minefire_camera_watching{instance="bad"}', values: 1x570 0x10 1x20}
      - {series: 'minefire_camera_muted_seconds{instance="calm"}', values: 0x120 60x480}
      - {series: 'minefire_camera_muted_seconds{instance="bad"}', values: 60x600}
      - {series: 'minefire_warnings{instance="calm"}', values: 0x600}
      - {series: 'minefire_warnings{instance="bad"}', values: 1x600}
      - {series: 'minefire_undelivered_events{instance="calm"}', values: 0x598 1x2}
      - {series: 'minefire_undelivered_events{instance="bad"}', values: 3x600}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 10h
        exp_samples: [{labels: '{instance="bad"}', value: 8}]
  - interval: 1m
    input_series: [{series: 'up{job="misspelt"}', values: 1x10}]
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="MinefireNotScraped"}', value: 1}]
