source: postgresql://reader:${DB_PASSWORD}@db.example.com/app
store: sqlite:////var/lib/classifier-monitor/monitor.db  # The default is beside this file, where the unit can't write.

models:
  fraud:
    table: predictions
    threshold: 0.7
    floors: {precision: 0.8, recall: 0.6}

notify:
  - alertmanager: http://127.0.0.1:9093
