"""What an on-call engineer needs to know about a signal."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerting.watches import SegmentNames
from monitor.config.model import Model
from monitor.results.alerts import AlertName
from monitor.results.outlook import Quantity, SignalState, SignalStatus
from monitor.scoring.arrays import Array, number, ratio
from monitor.scoring.counts import WHOLE_MODEL
from monitor.signals.episodes import PAST_NEEDED
from monitor.signals.memory import Episode
from monitor.signals.mix import Mix
from monitor.signals.series import DAY, STEP_MINUTES, USUAL_WEEKS, WEEK
from monitor.signals.signal import Signal
from monitor.signals.volume import Volume
from monitor.text import printable
from monitor.times import MINUTE, Span, format_age, readable_time, start_of

_MOST = 0.6
_CONCENTRATED = 1.25
_ROWS_FOR_A_RATE = 100

_ROWS = {
    Quantity.PREDICTIONS: "predictions",
    Quantity.LABELS: "labels",
    Quantity.FLAGGED_LABELS: "labels of flagged rows",
    Quantity.UNFLAGGED_LABELS: "labels of unflagged rows",
}
_SHARES = {Quantity.FLAG_RATE: "The flag rate", Quantity.INVALID_RATE: "The share of invalid rows"}
_USUAL_AGAIN = {
    AlertName.TRAFFIC_DROPPED: "Predictions are coming again.",
    AlertName.OUTPUT_SHIFTED: "The model's output is as usual again.",
    AlertName.LABELS_STALLED: "Labels are coming again.",
}


class Breakdown(NamedTuple):
    segments: SegmentNames
    rows: Callable[[Quantity, Span], Array]
    """As [slice, cell], with the cells of that quantity's measure."""


def status_of(signal: Signal) -> SignalStatus:
    notice, value, usual = signal.obstacle or _lack_of_past(signal), None, None
    if not notice and isinstance(signal.measure, Volume):
        value, usual = _volume(signal, signal.measure, DAY)
    elif not notice and isinstance(signal.measure, Mix):
        seen, expected = _shares(signal, signal.measure, DAY)
        value, usual = (
            (seen[-1], expected[-1]) if signal.quantity in _SHARES else (abs(seen - expected).sum() / 2, None)
        )
    state = SignalState.NO_VERDICT if notice else SignalState.USUAL
    return SignalStatus(
        alert=signal.alert,
        quantity=signal.quantity,
        source=signal.source,
        state=SignalState.UNUSUAL if signal.memory.open_episode else state,
        value=None if value is None else number(value),
        usual=None if usual is None else number(usual),
        notice=notice,
    )


def _lack_of_past(signal: Signal) -> str | None:
    missing = PAST_NEEDED if signal.ready_at is None else signal.ready_at - signal.memory.judged
    if missing <= 0:
        return None
    lacking = _age(min(missing, PAST_NEEDED))
    return f"No verdict yet. It needs {_age(PAST_NEEDED)} of past rows to know what is usual, and lacks {lacking}."


def summary(signals: Sequence[Signal], model: Model, breakdown: Breakdown | None) -> str:
    """Of one alert's signals."""
    sentences, where = [], ""
    for signal in signals:
        if not (episode := signal.memory.open_episode):
            continue
        if isinstance(signal.measure, Volume):
            return printable(_fewer_rows(signal, signal.measure, episode))  # Of a source, the first says it all.
        sentences.append(_shift(signal, signal.measure, episode, model))
        where = where or (_where(signal, episode, breakdown) if breakdown and model.segments else "")
    return printable(" ".join(filter(None, [*sentences, where]))) or _USUAL_AGAIN[signals[0].alert]


def _volume(signal: Signal, measure: Volume, steps: int) -> tuple[float, float]:
    end = signal.memory.judged
    usual = measure.typical(np.array([end]), signal.normal, np.array([steps]))
    return float(measure.series.total(end - steps, end)), float(usual.item())


def _shares(signal: Signal, measure: Mix, steps: int) -> tuple[Array, Array]:
    """Those that were seen, and the usual ones."""
    found = measure.shares(np.array([signal.memory.judged]), signal.normal, np.array([steps]))
    seen, usual = found.seen[0, 0], found.usual[0, 0]
    return seen, np.where(usual <= measure.rarest, 0, usual)


def _since_onset(signal: Signal, episode: Episode) -> int:
    return int(np.clip(signal.memory.judged - episode.onset, 1, WEEK))


def _fewer_rows(signal: Signal, measure: Volume, episode: Episode) -> str:
    steps, rows = _since_onset(signal, episode), _ROWS[signal.quantity]
    (came, usual), origin = _volume(signal, measure, steps), f" from {signal.source}" if signal.source else ""
    if came:
        what = f"Only {came:,.0f} {rows} came{origin} in the {_age(steps)} to {_time(signal.memory.judged)}."
    else:
        what = f"No {rows} have come{origin} since {_time(episode.onset)}."
    return f"{what} About {usual:,.0f} are usual in those {_age(steps)}." if usual > 0 else what


def _shift(signal: Signal, measure: Mix, episode: Episode, model: Model) -> str:
    steps = _since_onset(signal, episode)
    seen, usual = _shares(signal, measure, steps)
    if subject := _SHARES.get(signal.quantity):
        cell = -1
    elif signal.quantity is Quantity.CLASSES:
        cell = int(abs(seen - usual).argmax())
        subject = f"The share of class {model.class_names[cell]}"
    else:
        moved = (seen - usual).cumsum()
        most = moved[abs(moved).argmax()]
        has_fallen = (most > 0) != (model.scores == "low_is_positive")
        elsewhere = abs(seen - usual).sum() / 2
        return (
            f"Scores have {'fallen' if has_fallen else 'risen'} in the last {_age(steps)}: "
            f"{elsewhere:.0%} of the rows lie elsewhere than usual."
        )
    return f"{subject} is {_percent(seen[cell])} in the last {_age(steps)}, where {_percent(usual[cell])} is usual."


def _where(signal: Signal, episode: Episode, breakdown: Breakdown) -> str:
    """The segment value that holds most of the move, and well over its share of the rows."""
    end = signal.memory.judged * STEP_MINUTES
    onset = episode.onset * STEP_MINUTES
    now, before = (
        breakdown.rows(signal.quantity, span)
        for span in ((onset, end), (onset - USUAL_WEEKS * WEEK * STEP_MINUTES, onset))
    )
    rows, rows_before = now.sum(-1), before.sum(-1)
    usual = ratio(before, rows_before[:, None], otherwise=0)
    usual[rows_before < _ROWS_FOR_A_RATE] = usual[WHOLE_MODEL]  # As for a version that is new.
    surplus = now - rows[:, None] * usual
    share = _of_the_whole(surplus @ (surplus[WHOLE_MODEL] > 0))
    stands_out = share >= _CONCENTRATED * np.minimum(_of_the_whole(rows), _of_the_whole(rows_before))
    values = {
        index: f"{segment} = {name}" for segment, names in breakdown.segments.items() for index, name in names.items()
    }
    culprits = [index for index in values if share[index] >= _MOST and stands_out[index]]
    if not culprits:
        return ""
    smallest = min(culprits, key=lambda index: rows_before[index])
    return f"{min(share[smallest], 1):.0%} of the move is in {values[smallest]}."


def _of_the_whole(by_slice: Array) -> Array:
    return ratio(by_slice, by_slice[WHOLE_MODEL], otherwise=0)


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if 0 < share < 0.1 else f"{share:.0%}"


def _age(steps: int) -> str:
    return format_age(steps * STEP_MINUTES * MINUTE)


def _time(step: int) -> str:
    return readable_time(start_of(step * STEP_MINUTES))
