# The predictions are simulated by seed.sql. To watch your own, change `source` and `models`.
source: postgresql://reader:${READER_PASSWORD}@postgres:5432/simulated
store: postgresql://monitor:${STORE_PASSWORD}@postgres:5432/monitor
listen: 0.0.0.0:9750
external_url: http://127.0.0.1:9750
auth:
  token: ${MONITOR_TOKEN}
interval: 30s

models:
  simulated_fraud:
    table: predictions
    threshold: 0.7
    segments: [country]
    floors: {precision: 0.75, recall: 0.7}

notify:
  - alertmanager: http://alertmanager:9093
