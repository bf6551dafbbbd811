apiVersion: apps/v1
kind: Deployment
metadata:
  name: classifier-monitor
spec:
  replicas: 2
  # A pod is ready only after its first cycles, which include any backfill.
  progressDeadlineSeconds: 3600
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: classifier-monitor
      containers:
        - name: monitor
          image: classifier-monitor
          args: [run]
          workingDir: /etc/classifier-monitor
          env:
            - {name: MONITOR_LOG_FORMAT, value: json}
          ports:
            - {name: http, containerPort: 9750}
          # The port opens after the store's migrations. Only readiness waits for a backfill, so none is cut short.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          # One pod must be able to hold every model.
          resources:
            requests: {cpu: 100m, memory: 384Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/classifier-monitor, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/classifier-monitor, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: classifier-monitor}
        - name: secrets
          secret:
            secretName: classifier-monitor
            defaultMode: 288  # 0440
        - name: tmp
          emptyDir: {sizeLimit: 5Gi}
