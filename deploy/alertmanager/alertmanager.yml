route:
  receiver: chat
  group_by: [alertname, model]
  group_wait: 30s
  routes:
    - receiver: pager
      matchers: ['severity="critical"']

# These deliver nowhere until you add slack_configs, pagerduty_configs or the like.
receivers:
  - name: chat
  - name: pager

inhibit_rules:
  # A floor's critical alert says all that its warning does. This goes by name and not by severity, since
  # ClassifierUnmeasured has the same labels and is news: the critical alert can't resolve while it fires.
  - source_matchers: ['alertname="ClassifierDegraded"']
    target_matchers: ['alertname="ClassifierBelowFloor"']
    equal: [model, metric, window, segment, value, class, rule]

  # The cause mutes its symptom.
  - source_matchers: ['alertname="ClassifierSourceDown"']
    target_matchers: ['alertname=~"MonitorResultsStale|MonitorNoResults"']
    equal: [model]
