# The first group is what the daemon can't say of itself. The second stands in for it where it has no receivers.
#
# Models, and their waiting messages, move between replicas. So those rules drop `instance`, and look back 3m to bridge
# a takeover. Their `for` is longer than that, so a model or receiver that was removed is forgotten before it can fire.
# They need a scrape at least once a minute.
groups:
  - name: classifier-monitor
    rules:
      - alert: MonitorDown
        expr: absent(up{job="classifier-monitor"} == 1)
        for: 5m
        labels:
          severity: critical
          job: classifier-monitor
        annotations:
          summary: No replica can be scraped. Check that the monitor runs, and that Prometheus has its token.

      - alert: MonitorReplicaDown
        expr: up{job="classifier-monitor"} == 0 and on (job) up{job="classifier-monitor"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} can't be scraped. If it has stopped, the others run its models."

      # Only a replica that can reach the store knows how many there are.
      - alert: MonitorReplicaNotScraped
        expr: max by (job) (monitor_replicas and monitor_store_up == 1) > count by (job) (monitor_replicas)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: More replicas run than are scraped, so some models have no gauges. Scrape each one directly.

      # The extra minute allows for the age of the last scrape, which can exceed three short intervals.
      - alert: MonitorResultsStale
        expr: |
          time() - max by (job, model) (max_over_time(monitor_last_success_timestamp_seconds[3m]))
            > 60 + 3 * max by (job, model) (max_over_time(monitor_interval_seconds[3m]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} has had no new results for three intervals. The monitor's log says why."

      # A model that has never had results has no timestamp to go stale. A backfill that advances is no fault.
      - alert: MonitorNoResults
        expr: |
          max by (job, model) (max_over_time(monitor_interval_seconds[3m]))
            unless on (job, model) max_over_time(monitor_last_success_timestamp_seconds[3m])
            unless on (job, model) delta(monitor_backfill_progress_ratio[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} has no results, and its backfill is not advancing. Run `monitor check`."

      # Repeats of firing alerts to Alertmanager don't pass through the outbox, so only their failures show.
      - alert: MonitorNotificationsStuck
        expr: |
          max by (job, receiver) (max_over_time(monitor_notification_wait_seconds[3m])) > 300
            or sum by (job, receiver) (increase(monitor_notifications_total{result="failure"}[4m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Notifications are not reaching {{ $labels.receiver }}. Try `monitor notify-test`."

      - alert: MonitorNotificationRejected
        # The gauge keeps a week's rejections, so only a rise is news.
        expr: |
          sum by (job, receiver) (monitor_notifications_rejected) > (
            sum by (job, receiver) (monitor_notifications_rejected offset 1h)
              or 0 * sum by (job, receiver) (monitor_notifications_rejected)
          )
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.receiver }} has rejected a message for good. `monitor status` names the model."

      - alert: MonitorStoreDown
        expr: monitor_store_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} can't write to the store, so it records no results and raises no new alerts."

      - alert: MonitorConfigRefused
        expr: monitor_config_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused a new config and runs the old one. Its log says why."

  # With anything under `notify`, the daemon sends these itself, with far more detail, and this group is silent.
  - name: classifiers
    rules:
      - alert: ClassifierBelowFloor
        expr: |
          max without (instance, alert, state) (max_over_time(classifier_alert{alert="ClassifierBelowFloor", state="firing"}[3m]))
            unless on (job) max_over_time(monitor_notifications_waiting[3m])
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.metric }} is past its limit. `monitor status` has the figures."

      - alert: ClassifierDegraded
        expr: |
          max without (instance, alert, state) (max_over_time(classifier_alert{alert="ClassifierDegraded", state="firing"}[3m]))
            unless on (job) max_over_time(monitor_notifications_waiting[3m])
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.metric }} is past its limit beyond chance. `monitor status` has the figures."

      - alert: ClassifierUnmeasured
        expr: |
          max without (instance, alert, state) (max_over_time(classifier_alert{alert="ClassifierUnmeasured", state="firing"}[3m]))
            unless on (job) max_over_time(monitor_notifications_waiting[3m])
        annotations:
          summary: "{{ $labels.model }}: it can't be measured. `monitor status` has the figures."

      - alert: ClassifierSourceDown
        expr: |
          max without (instance, alert, state) (max_over_time(classifier_alert{alert="ClassifierSourceDown", state="firing"}[3m]))
            unless on (job) max_over_time(monitor_notifications_waiting[3m])
        annotations:
          summary: "{{ $labels.model }}: its source can't be read. `monitor status` has the figures."

      - alert: ClassifierTrafficDropped
        expr: |
          max without (instance, alert, state) (max_over_time(classifier_alert{alert="ClassifierTrafficDropped", state="firing"}[3m]))
            unless on (job) max_over_time(monitor_notifications_waiting[3m])
        annotations:
          summary: "{{ $labels.model }}: far fewer predictions come than usual. `monitor status` has the figures."

      - alert: ClassifierOutputShifted
        expr: |
          max without (instance, alert, state) (max_over_time(classifier_alert{alert="ClassifierOutputShifted", state="firing"}[3m]))
            unless on (job) max_over_time(monitor_notifications_waiting[3m])
        annotations:
          summary: "{{ $labels.model }}: its output is far from usual. `monitor status` has the figures."

      - alert: ClassifierLabelsStalled
        expr: |
          max without (instance, alert, state) (max_over_time(classifier_alert{alert="ClassifierLabelsStalled", state="firing"}[3m]))
            unless on (job) max_over_time(monitor_notifications_waiting[3m])
        annotations:
          summary: "{{ $labels.model }}: labels from {{ $labels.source }} have stalled. `monitor status` has the figures."

      - alert: ClassifierAtRisk
        expr: |
          max without (instance, alert, state) (max_over_time(classifier_alert{alert="ClassifierAtRisk", state="firing"}[3m]))
            unless on (job) max_over_time(monitor_notifications_waiting[3m])
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.metric }} is estimated to be past its limit. `monitor status` has the figures."
