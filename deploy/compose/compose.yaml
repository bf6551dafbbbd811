# The monitor on simulated predictions, with all that surrounds it. Run ./make-env, then docker compose up --build.
name: classifier-monitor

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]

services:
  monitor:
    <<: *service
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: ${EXTRAS:-}
    environment:
      READER_PASSWORD: ${READER_PASSWORD:?run ./make-env}
      STORE_PASSWORD: ${STORE_PASSWORD:?run ./make-env}
      MONITOR_TOKEN: ${MONITOR_TOKEN:?run ./make-env}
    volumes:
      - ./monitor.yaml:/data/monitor.yaml:ro
    ports: ["127.0.0.1:9750:9750"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9750/healthz', timeout=4)"]
      interval: 15s
      timeout: 5s
      start_period: 1m
    depends_on:
      postgres: {condition: service_healthy}
      alertmanager: {condition: service_started}

  postgres:
    <<: *service
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./make-env}
      READER_PASSWORD: ${READER_PASSWORD:?run ./make-env}
      STORE_PASSWORD: ${STORE_PASSWORD:?run ./make-env}
    volumes:
      - ./seed.sql:/docker-entrypoint-initdb.d/seed.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which opens only once the seed has run.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 3s
      start_period: 2m

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    secrets: [monitor-token]
    ports: ["127.0.0.1:9090:9090"]
    cap_drop: [ALL]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    volumes:
      - ../alertmanager/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]
    cap_drop: [ALL]

  grafana:
    <<: *service
    image: grafana/grafana:13.2.3
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./make-env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/classifier-monitor.json
    volumes:
      - ./grafana-datasources.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/classifier-monitor.yml:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/classifier-monitor.json:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    cap_drop: [ALL]

secrets:
  monitor-token:
    environment: MONITOR_TOKEN

volumes:
  postgres:
  prometheus:
  alertmanager:
  grafana:
