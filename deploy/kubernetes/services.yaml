# The page and the API. They read the store, so any ready pod answers for every model. Do not scrape this one.
apiVersion: v1
kind: Service
metadata:
  name: classifier-monitor
spec:
  ports:
    - {name: http, port: 9750, targetPort: http}
---
# For Prometheus. Each pod exports only its own models, and an unready pod's gauges tell why it is unready.
apiVersion: v1
kind: Service
metadata:
  name: classifier-monitor-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 9750, targetPort: http}
