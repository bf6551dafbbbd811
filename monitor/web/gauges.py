"""Every family of series in /metrics. docs/gauges.md lists them with their labels."""

from enum import StrEnum
from functools import cache
from typing import Literal, NamedTuple

from monitor.scoring.catalog import metric_named


class Family(NamedTuple):
    name: str
    help: str
    type: Literal["gauge", "counter"] = "gauge"


class Breakdown(StrEnum):
    """The prefix of its families. Each has its own, so that a sum never counts a row twice."""

    WHOLE_MODEL = "classifier"
    SEGMENT = "classifier_segment"
    CLASS = "classifier_class"
    RULE = "classifier_rule"


class MetricFamilies(NamedTuple):
    value: Family
    bounds: tuple[Family, Family] | None


_BOUNDED_EVERYWHERE = ("precision", "recall", "f1")


@cache
def of_metric(breakdown: Breakdown, name: str) -> MetricFamilies:
    """For any metric of `scoring.catalog`. In a breakdown only the lead ones have bounds, to keep the series few."""
    metric, family = metric_named(name), f"{breakdown}_{name.replace('.', '_')}"
    lower = Family(f"{family}_lower", f"The lower end of the 95% interval of {name}.")
    upper = Family(f"{family}_upper", f"The upper end of the 95% interval of {name}.")
    has_bounds = breakdown is Breakdown.WHOLE_MODEL or (metric.averaged or name) in _BOUNDED_EVERYWHERE
    value = Family(family, f"{metric.meaning} Absent while undefined.")
    return MetricFamilies(value, bounds=(lower, upper) if has_bounds else None)


@cache
def of_estimate(breakdown: Breakdown, name: str) -> MetricFamilies:
    family = f"{breakdown}_estimated_{name.replace('.', '_')}"
    lower = Family(f"{family}_lower", f"The lower end of the 95% interval of the estimate of {name}.")
    upper = Family(f"{family}_upper", f"The upper end of the 95% interval of the estimate of {name}.")
    value = Family(family, f"What {name} of a window that ends now will read once its labels are in. No measurement.")
    return MetricFamilies(value, bounds=of_metric(breakdown, name).bounds and (lower, upper))


@cache
def rows_of(breakdown: Breakdown) -> Family:
    help_ = "Rows in the window by outcome. Under weights, the labeled outcomes are sums of weights."
    return Family(f"{breakdown}_rows", help_)


PROVISIONAL = Family("classifier_provisional", "1 while the window's labels have not settled.")
INVALID_ROWS = Family("classifier_invalid_rows", "Invalid rows in the window, by what they lack.")
CURVES_TIMESTAMP = Family(
    "classifier_curves_timestamp_seconds", "When average precision, ROC AUC and rule productivity were computed."
)
UNIQUE_POSITIVES = Family("classifier_rule_unique_positives", "Positives that no other rule catches.")
F1_WITHOUT = Family("classifier_rule_f1_without", "F1 of the rule set without this rule.")
FLOOR = Family("classifier_floor", "The configured minimum of a metric.")
CEILING = Family("classifier_ceiling", "The configured maximum of a metric.")
THRESHOLD = Family("classifier_threshold", "The threshold in force, if it is the same for every row.")
NEWEST_LABEL_AGE = Family("classifier_newest_label_age_seconds", "The age of the newest label at the last cycle.")
UNREADABLE_TIME_ROWS = Family("classifier_unreadable_time_rows", "Rows of the source whose time can't be read.")
LABELED_SO_FAR = Family("classifier_estimate_label_coverage", "The share of an estimate's rows that are labeled.")
SIGNAL_UNUSUAL = Family("classifier_signal_unusual", "1 while it is far from usual. Absent without a verdict.")
SIGNAL_VALUE = Family("classifier_signal_value", "What a signal watches, over the last 24 hours.")
SIGNAL_USUAL = Family("classifier_signal_usual_value", "What is usual for those hours.")
ALERT = Family("classifier_alert", "1 for each pending or firing alert.")
ALERTS_FIRING = Family("classifier_alerts_firing", "How many of the model's alerts are firing.")

SOURCE_UP = Family("monitor_source_up", "1 if the last cycle could read the source.")
LAST_SUCCESS = Family("monitor_last_success_timestamp_seconds", "The time of the last cycle that gave results.")
CYCLE_DURATION = Family("monitor_cycle_duration_seconds", "How long that cycle took.")
INTERVAL = Family("monitor_interval_seconds", "The time between cycles.")
BACKFILL_PROGRESS = Family("monitor_backfill_progress_ratio", "The share of the lookback that is counted.")
CYCLES = Family("monitor_cycles_total", "Cycles by result. One is skipped while the one before it runs.", "counter")
AUDIT_REPAIRS = Family("monitor_audit_repairs_total", "Minutes that only the audit found to have changed.", "counter")

STORE_UP = Family("monitor_store_up", "0 since the store last failed, until it is written again.")
CONFIG_IS_GOOD = Family("monitor_config_last_reload_successful", "0 while a refused config waits.")
REPLICAS = Family("monitor_replicas", "Daemons that share the store.")
NOTIFICATIONS = Family("monitor_notifications_total", "Attempts to deliver.", "counter")
NOTIFICATIONS_WAITING = Family("monitor_notifications_waiting", "Messages in the outbox.")
NOTIFICATION_WAIT = Family("monitor_notification_wait_seconds", "The age of the oldest of them.")
NOTIFICATIONS_REJECTED = Family(
    "monitor_notifications_rejected", "Messages of the last week that the receiver will never accept."
)
