"""A floor's verdict. The daemon, the backtest and every view get theirs from here."""

from typing import NamedTuple

import numpy as np

from monitor.alerting.dips import WARNING_BAR, Dips, standard_error, weigh_dips, weigh_dips_of_average
from monitor.alerting.evidence import CRITICAL_BAR, Evidence, weigh
from monitor.config.floors import Floor
from monitor.results.status import PAST_THE_LIMIT, Obstacle, Verdict
from monitor.scoring.arrays import Array, number
from monitor.scoring.formulas import Scores
from monitor.scoring.window import WindowScores

_ROUNDING = 1e-12


class Verdicts(NamedTuple):
    """Arrays of [..., slice]."""

    obstacle: Array
    warning: Array
    dips: Dips | None
    critical: Array | None
    """None for a floor that can't be critical. It is never DIP or NARROWLY_MET."""
    evidence: Evidence | None

    def usual(self, index: int) -> float | None:
        return number(self.dips.usual[index]) if self.dips and self.warning[index] in PAST_THE_LIMIT else None

    def warning_span(self, floor: Floor, index: int) -> int | None:
        """The minutes in which the value fell from a past that met the floor, if chance can't explain the fall."""
        usual = self.usual(index)
        has_fallen = self.warning[index] == Verdict.BREACHED and usual is not None and not breaches(floor, usual)
        return int(self.dips.evidence.minutes[index]) if self.dips and has_fallen else None

    def is_critical(self, index: int) -> bool:
        return self.critical is not None and bool(self.critical[index] == Verdict.BREACHED)

    def critical_span(self, index: int) -> int | None:
        return int(self.evidence.minutes[index]) if self.evidence and self.is_critical(index) else None


def obstacles(window: WindowScores, floor: Floor, scores: Scores) -> Array:
    """What keeps each slice from having a verdict. The first that applies is given."""
    conditions = {
        Obstacle.UNUSABLE_LABELS: window.guards.hidden(floor.metric),
        Obstacle.PROVISIONAL: window.guards.provisional(floor.metric),
        Obstacle.TOO_FEW_ROWS: scores.support < floor.fewest_rows,
        Obstacle.NO_CURVE if floor.definition.is_area else Obstacle.UNDEFINED: np.isnan(scores.value),
    }
    if floor.definition.per_day:  # Rows that the table lacks could only raise it.
        could_change = breaches(floor, scores.value) != floor.is_ceiling
        conditions[Obstacle.YOUNG_TABLE] = could_change & (window.lookback.table_depths < window.minutes)
    return np.select(list(conditions.values()), list(conditions), Obstacle.NONE)


def verdicts_on(window: WindowScores, floor: Floor, *, watched: Array, dispersion: dict[int, Array]) -> Verdicts:
    """`watched` marks the floor's slices. `dispersion` is by span."""
    scores = window.score(floor.metric, intervals=floor.allows_for_chance)
    obstacle = obstacles(window, floor, scores)
    unjudged = np.where(watched, Verdict.NONE, Verdict.GONE)
    is_judged = watched & (obstacle == Obstacle.NONE)
    under = is_judged & breaches(floor, scores.value)
    # Each bar rises with the number of slices, so that together they are as quiet as one.
    allowance = np.log(watched.sum(-1, keepdims=True).clip(1))

    warning, dips = np.select([under, is_judged], [Verdict.BREACHED, Verdict.MET], unjudged), None
    if floor.allows_for_chance:
        is_narrow = abs(scores.value - floor.limit) < standard_error(scores, upward=floor.is_ceiling)
        warning[(warning == Verdict.MET) & is_narrow] = Verdict.NARROWLY_MET
    if floor.allows_for_chance and under.any():
        if floor.definition.is_binomial:
            dips = weigh_dips(window, floor, under=under, dispersion=dispersion)
        else:
            dips = weigh_dips_of_average(window, floor, scores)
        has_good_past = ~np.isnan(dips.usual) & ~breaches(floor, dips.usual)
        bar = np.where(has_good_past, WARNING_BAR, 0) + allowance
        warning[under & (dips.evidence.strength < bar)] = Verdict.DIP

    critical = evidence = None
    if floor.can_be_critical:
        evidence = weigh(window, floor, dispersion=dispersion)
        is_beyond_chance = is_judged & (evidence.strength > CRITICAL_BAR + allowance)
        critical = np.select([is_beyond_chance, is_judged], [Verdict.BREACHED, Verdict.MET], unjudged)
    return Verdicts(obstacle, warning, dips, critical, evidence)


def breaches(floor: Floor, value: Array | float) -> Array:
    """False where the value is undefined."""
    return np.asarray(value > floor.limit + _ROUNDING if floor.is_ceiling else value < floor.limit - _ROUNDING)
