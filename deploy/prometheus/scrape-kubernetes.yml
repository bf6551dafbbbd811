# Add this job to a Prometheus in the cluster. It finds every pod, ready or not, through the headless Service.
scrape_configs:
  - job_name: classifier-monitor
    scrape_interval: 30s
    authorization:
      credentials_file: /etc/prometheus/secrets/classifier-monitor/token
    dns_sd_configs:
      - names: [classifier-monitor-pods.classifier-monitor.svc.cluster.local]
        type: A
        port: 9750
