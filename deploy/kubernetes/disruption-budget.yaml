apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: classifier-monitor
spec:
  maxUnavailable: 1
  # Every pod is unready while the store is down, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: classifier-monitor
