"""Signs that a column does not mean what the config says, though every value can be read."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from monitor.checking.remarks import Remark, problem
from monitor.config.model import Model
from monitor.scoring.catalog import Needs
from monitor.scoring.counts import Outcome, Outcomes
from monitor.scoring.curves import Histogram
from monitor.scoring.intervals import wilson
from monitor.source import probes
from monitor.source.schema import Schema
from monitor.times import MINUTE, format_age, minute_of

_ENOUGH = 20
_BEYOND_CHANCE = 3  # Standard errors.
_CLOCK_SLACK = timedelta(minutes=10)
_WIDEST_OFFSET = timedelta(hours=15)


def of_times(schema: Schema, *, newest: datetime | None, now: datetime) -> Iterator[Remark]:
    model = schema.model
    if newest is None:
        yield problem("There is no prediction with a readable time. Check `table` and `where`.")
        return
    if now - newest > max(model.window_minutes.values()) * MINUTE + model.lag:
        age = format_age(now - newest)
        yield problem(f"The newest prediction is {age} old, so every window is empty. --now looks at the past.")
    present = datetime.now(UTC)  # Rows after a `now` in the past are no fault.
    ahead = (minute_of(present + _CLOCK_SLACK), minute_of(present + _WIDEST_OFFSET))
    if newest > present and probes.has_rows(schema, ahead, at_least=_ENOUGH):
        yield problem("Many predictions are dated in the next hours. If their times are local, set `timezone`.")


def of_decisions(model: Model, traffic: Outcomes, scores: Histogram | None) -> Iterator[Remark]:
    flagged, unflagged = traffic.valid
    if model.classes or bool(flagged) == bool(unflagged):
        return
    if not model.threshold or model.columns.decision:
        return
    text = f"{'Every' if flagged else 'No'} row in the lookback is flagged."
    if scores is not None and len(scores):
        low, high = sorted(model.oriented(float(end)) for end in (scores.low.min(), scores.high.max()))
        text += f" Scores run from {low:.4g} to {high:.4g}."
    text += " Is `threshold` on their scale?"
    if not flagged:
        yield problem(text)
        return
    watches_recall = not model.floors or any(floor.definition.needs is Needs.ALL_LABELS for floor in model.floors)
    yield Remark(f"{text} If only flagged rows are logged, recall reads 1: watch precision alone.", watches_recall)


def of_labels(model: Model, rows: Outcomes, *, are_one_sided: bool) -> Iterator[Remark]:
    """`rows` are the whole lookback's."""
    tp, fp, fn, tn = (rows[outcome] for outcome in (Outcome.TP, Outcome.FP, Outcome.FN, Outcome.TN))
    has_both = tp >= _ENOUGH and (model.classes or tn >= _ENOUGH)
    if has_both and not fp and not fn:
        yield problem(
            f"All {tp + tn:,.0f} labels equal the model's decision. Is the label column a copy of its output? Name the "
            "true outcome in `columns.label`, or its table in `labels`."
        )
    elif model.assume_negative_after and has_both and not fn:
        yield problem(
            f"{tp:,.0f} flagged rows are labeled positive and no unflagged one is, so recall reads 1. If only flagged "
            "rows are reviewed, remove `assume_negative_after`: it takes every miss for a negative."
        )
    if not model.classes and not are_one_sided and wilson(tp, fn)[1] < wilson(fp, tn)[0]:
        key = "`flagged` and `unflagged`" if model.columns.decision else "`scores`"
        yield problem(f"Negatives are flagged more often than positives. Check {key}, and `positive` and `negative`.")


def of_scores(model: Model, scores: Histogram) -> Iterator[Remark]:
    nothing_flagged = scores.sweep(days=1)[0].counts.rows
    positives, negatives, area = float(nothing_flagged.positives), float(nothing_flagged.negatives), scores.roc_auc()
    if not positives or not negatives:
        return
    error_by_chance = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    if area < 0.5 - _BEYOND_CHANCE * error_by_chance:
        remedy = "set `scores: low_is_positive`" if model.scores == "high_is_positive" else "check `scores`"
        confidence = " If it is the confidence in the predicted class, set `scores: confidence`."
        yield problem(
            f"The score runs backwards: its ROC AUC is {area:.2f}. Name the positive class's score in `columns.score`, "
            f"or {remedy}.{confidence if model.columns.decision else ''}"
        )
