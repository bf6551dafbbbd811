source: ${file:/run/secrets/classifier-monitor/source-url}
store: ${file:/run/secrets/classifier-monitor/store-url}  # PostgreSQL: the replicas share out the models through it.
listen: 0.0.0.0:9750
external_url: http://classifier-monitor.classifier-monitor.svc:9750  # Where links in notifications point.
auth:
  token: ${file:/run/secrets/classifier-monitor/token}

models:
  fraud:
    table: predictions
    threshold: 0.7
    floors: {precision: 0.8, recall: 0.6}

notify:
  - alertmanager: http://alertmanager.monitoring.svc:9093  # List each member of a cluster.
