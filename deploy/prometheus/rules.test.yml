# promtool test rules rules.test.yml
#
# Samples are a minute apart, and time starts at 0. Each test lists all that fires, so any other alert fails it.
rule_files: [rules.yml]

tests:
  - name: two healthy replicas, with a model that is faster than the scrapes and a slow one
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor", instance="a"}', values: 1x60}
      - {series: 'up{job="classifier-monitor", instance="b"}', values: 1x60}
      - {series: 'up{job="another", instance="c"}', values: 0x60}
      - {series: 'monitor_replicas{job="classifier-monitor", instance="a"}', values: 2x60}
      - {series: 'monitor_replicas{job="classifier-monitor", instance="b"}', values: 2x60}
      - {series: 'monitor_store_up{job="classifier-monitor", instance="a"}', values: 1x60}
      - {series: 'monitor_config_last_reload_successful{instance="a"}', values: 1x60}
      - {series: 'monitor_interval_seconds{instance="a", model="fast"}', values: 10x60}
      - {series: 'monitor_last_success_timestamp_seconds{instance="a", model="fast"}', values: -55+60x60}
      - {series: 'monitor_interval_seconds{instance="b", model="slow"}', values: 3600x60}
      - {series: 'monitor_last_success_timestamp_seconds{instance="b", model="slow"}', values: 0x60}
      - {series: 'monitor_notification_wait_seconds{instance="a", receiver="r"}', values: 0x60}
      - {series: 'monitor_notifications_total{instance="a", receiver="r", result="success"}', values: 0+1x60}
      - {series: 'monitor_notifications_total{instance="a", receiver="r", result="failure"}', values: 3x60}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[1h])", eval_time: 60m, exp_samples: []}

  - name: one replica goes down, and then the other
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor", instance="a"}', values: 0x30}
      - {series: 'up{job="classifier-monitor", instance="b"}', values: 1x14 0x15}
    promql_expr_test:
      - {expr: &firing 'sum without (alertstate) (ALERTS{alertstate="firing"})', eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="MonitorReplicaDown", severity="warning", job="classifier-monitor", instance="a"}', value: 1}
      - {expr: *firing, eval_time: 19m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples: &down
          - {labels: '{alertname="MonitorDown", severity="critical", job="classifier-monitor"}', value: 1}

  - name: no target is left
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor", instance="a"}', values: 1x4 stale}
      - {series: 'up{job="another", instance="c"}', values: 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: *down}

  - name: two replicas are scraped through one address
    interval: 1m
    input_series:
      - &up {series: 'up{job="classifier-monitor", instance="a"}', values: 1x60}
      - {series: 'monitor_replicas{instance="a"}', values: 2x20}
      - {series: 'monitor_store_up{instance="a"}', values: 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="MonitorReplicaNotScraped", severity="warning"}', value: 1}

  - name: a healthy model moves, and another is removed
    interval: 1m
    input_series:
      - *up
      - {series: 'monitor_interval_seconds{instance="a", model="moved"}', values: 60x9 stale}
      - {series: 'monitor_last_success_timestamp_seconds{instance="a", model="moved"}', values: 0+60x9 stale}
      - {series: 'monitor_interval_seconds{instance="b", model="moved"}', values: _x12 60x28}
      - {series: 'monitor_last_success_timestamp_seconds{instance="b", model="moved"}', values: _x13 780+60x27}
      - {series: 'monitor_interval_seconds{instance="a", model="removed"}', values: 10x9 stale}
      - {series: 'monitor_last_success_timestamp_seconds{instance="a", model="removed"}', values: 0+60x9 stale}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 40m, exp_samples: []}

  - name: a replica that is cut off still exports a model that the other has taken over
    interval: 1m
    input_series:
      - *up
      - {series: 'monitor_interval_seconds{instance="a", model="m"}', values: 60x30}
      - {series: 'monitor_last_success_timestamp_seconds{instance="a", model="m"}', values: 0x30}
      - {series: 'monitor_replicas{instance="a"}', values: 3x30}
      - {series: 'monitor_store_up{instance="a"}', values: 0x30}
      - {series: 'monitor_interval_seconds{instance="b", model="m"}', values: _x2 60x28}
      - {series: 'monitor_last_success_timestamp_seconds{instance="b", model="m"}', values: _x2 120+60x28}
      - {series: 'monitor_replicas{instance="b"}', values: 1x30}
      - {series: 'monitor_store_up{instance="b"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="MonitorStoreDown", severity="critical", instance="a"}', value: 1}

  - name: a stale model keeps its one alert while it moves, until it has results
    interval: 1m
    input_series:
      - *up
      - {series: 'monitor_interval_seconds{instance="a", model="m"}', values: 60x14 stale}
      - {series: 'monitor_last_success_timestamp_seconds{instance="a", model="m"}', values: 0x14 stale}
      - {series: 'monitor_interval_seconds{instance="b", model="m"}', values: _x17 60x13}
      - {series: 'monitor_last_success_timestamp_seconds{instance="b", model="m"}', values: _x17 0x7 1500+60x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples: &stale
          - {labels: '{alertname="MonitorResultsStale", severity="warning", model="m"}', value: 1}
      - {expr: *firing, eval_time: 16m, exp_samples: *stale}
      - {expr: *firing, eval_time: 18m, exp_samples: *stale}
      - {expr: *firing, eval_time: 25m, exp_samples: []}

  - name: of two new models, one is backfilling and one never works
    interval: 1m
    input_series:
      - *up
      - {series: 'monitor_interval_seconds{instance="a", model="large"}', values: 60x30}
      - {series: 'monitor_backfill_progress_ratio{instance="a", model="large"}', values: 0+0.01x30}
      - {series: 'monitor_interval_seconds{instance="a", model="broken"}', values: 60x30}
      - {series: 'monitor_backfill_progress_ratio{instance="a", model="broken"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="MonitorNoResults", severity="warning", model="broken"}', value: 1}

  - name: a waiting message moves with its model, and is delivered at last
    interval: 1m
    input_series:
      - *up
      - {series: 'monitor_notification_wait_seconds{instance="a", receiver="r"}', values: 0+60x14 stale}
      - {series: 'monitor_notification_wait_seconds{instance="b", receiver="r"}', values: 0x16 1020+60x3 0x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 11m
        exp_samples: &stuck
          - {labels: '{alertname="MonitorNotificationsStuck", severity="critical", receiver="r"}', value: 1}
      - {expr: *firing, eval_time: 16m, exp_samples: *stuck}
      - {expr: *firing, eval_time: 24m, exp_samples: []}

  - name: a receiver rejects a message
    interval: 1m
    input_series:
      - *up
      - {series: 'monitor_notifications_rejected{instance="a", receiver="r"}', values: 0x2 1x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="MonitorNotificationRejected", severity="critical", receiver="r"}', value: 1}
      - {expr: 'ALERTS{alertname="MonitorNotificationRejected"}', eval_time: 65m, exp_samples: []}

  - name: repeats to Alertmanager keep failing, while another receiver fails once
    interval: 1m
    input_series:
      - *up
      - {series: 'monitor_notifications_total{instance="a", receiver="r", result="failure"}', values: 0+1x10}
      - {series: 'monitor_notifications_total{instance="a", receiver="once", result="failure"}', values: 0 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: *stuck}

  - name: one replica refuses a config, and the other's is mended in time
    interval: 1m
    input_series:
      - *up
      - {series: 'monitor_config_last_reload_successful{instance="a"}', values: 0x10}
      - {series: 'monitor_config_last_reload_successful{instance="b"}', values: 0x3 1x6}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="MonitorConfigRefused", severity="warning", instance="a"}', value: 1}

  - name: signals are raised for a daemon without receivers, and only for that
    interval: 1m
    input_series:
      - *up
      - {series: 'classifier_alert{job="a", model="m", alert="ClassifierTrafficDropped", severity="critical", state="firing"}', values: 1x9}
      - {series: 'classifier_alert{job="a", model="m", alert="ClassifierAtRisk", severity="warning", state="pending"}', values: 1x9}
      - {series: 'classifier_alert{job="b", model="m", alert="ClassifierOutputShifted", severity="warning", state="firing"}', values: 1x9}
      - {series: 'monitor_notifications_waiting{job="b", receiver="r"}', values: 0x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="ClassifierTrafficDropped", severity="critical", job="a", model="m"}', value: 1}
