"""ClassifierAtRisk: a floor that an estimate says will be missed, while its measurement can't say."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from monitor.alerting.floors import JudgedFloor, waits_of_risk
from monitor.alerting.lifecycle import Description, Finding
from monitor.alerting.outlook import Outlook, Risk
from monitor.alerting.snapshot import Snapshot
from monitor.alerting.verdicts import breaches
from monitor.alerting.watches import Watch, watches
from monitor.config.floors import Floor
from monitor.config.model import Model
from monitor.estimating.window import EstimatedWindow, estimated_metrics
from monitor.results.alerts import AlertLabels, AlertName
from monitor.results.status import PAST_THE_LIMIT, Obstacle, Verdict
from monitor.text import format_estimate
from monitor.times import HOUR_MINUTES

_BEYOND_CHANCE = 1.5  # Times the reach of a 95% interval, so about three standard errors.


def is_estimated(model: Model, watch: Watch) -> bool:
    is_wanted = model.estimates and AlertName.AT_RISK in model.signals and not watch.floor.rule
    return is_wanted and watch.floor.metric in estimated_metrics(model.scoring, of_class=watch.of_class)


def assess(model: Model, name: str, window: EstimatedWindow) -> dict[Floor, Risk]:
    """The floors of one window."""
    own = (watch for watch in watches(model) if watch.window == name and is_estimated(model, watch))
    return {watch.floor: _risk(watch, window) for watch in own}


def _risk(watch: Watch, window: EstimatedWindow) -> Risk:
    floor, scores = watch.floor, window.score(watch.floor.metric, watch.of_class)
    is_judged = ~np.isnan(scores.value) & (scores.support >= floor.fewest_rows)
    is_breached = is_judged & breaches(floor, scores.low if floor.is_ceiling else scores.high)
    if is_breached.any() and floor.allows_for_chance:
        # As labels come in, the interval closes on the measurement, which dips by chance.
        measured = window.as_if_measured(floor.metric, watch.of_class)
        reach = (measured.low if floor.is_ceiling else measured.high) - measured.value
        is_breached &= breaches(floor, scores.value + _BEYOND_CHANCE * reach)
    is_met = is_judged & ~breaches(floor, scores.value)
    return Risk(
        np.select([is_breached, is_met], [Verdict.BREACHED, Verdict.MET], Verdict.NONE), scores, window.coverage
    )


def at_risk(judged: JudgedFloor, snapshot: Snapshot, outlook: Outlook) -> Iterator[Finding]:
    model, floor, measured = snapshot.model, judged.watch.floor, judged.verdicts
    if not is_estimated(model, judged.watch):
        return
    lags = bool(model.lag) or model.window_by == "label"
    is_needed = (measured.warning != Verdict.GONE) & (lags | (measured.obstacle != Obstacle.NONE))
    # Where the measurement has its say, it takes over.
    verdict = np.where(np.isin(measured.warning, (*PAST_THE_LIMIT, Verdict.GONE)), Verdict.GONE, Verdict.MET)
    hours, risk = snapshot.times // (HOUR_MINUTES * 60), None
    for hour in np.unique(hours[is_needed.any(-1)]).tolist():
        risk = outlook.risks(hour * HOUR_MINUTES * 60).get(floor)
        verdict = np.where(is_needed & (hours == hour)[..., None], risk.verdict if risk else Verdict.NONE, verdict)
    # Without its labels an estimate goes back to what the scores say, which is no recovery.
    is_blind = is_needed & outlook.labels_have_stalled(snapshot.times)[..., None]
    verdict = np.where(is_blind & (verdict == Verdict.MET), Verdict.NONE, verdict)

    def describe(index: int) -> Description:
        labels = judged.slices[index]
        if risk and is_needed[index]:
            return Description(_estimated(floor, labels, risk, index))
        if verdict[index] == Verdict.GONE:
            return Description("its measurement has a verdict now, or its value has left the lookback")
        return Description(f"{labels.subject} is now measured, and meets its limit.")

    for index, labels in judged.slices.items():
        yield Finding(
            AlertName.AT_RISK,
            labels,
            verdict[..., index],
            partial(describe, index),
            waits_of_risk(floor),
            says_why_gone=True,
        )


def _estimated(floor: Floor, labels: AlertLabels, risk: Risk, index: int) -> str:
    value, low, high, _ = (float(array[index]) for array in risk.scores)
    standing = floor.in_words(is_breached=bool(breaches(floor, value)))
    return (
        f"{labels.subject} is estimated at {format_estimate(value, (low, high))}, {standing}. That is for the rows up "
        f"to now, of which {np.nan_to_num(risk.label_coverage[index]):.0%} are labeled. It is not a measurement."
    )
