"""Which predictions lack labels because those stalled."""

from collections.abc import Iterable, Iterator, Sequence

from monitor.scoring.lookback import Stall
from monitor.signals.series import HOUR, STEP_MINUTES
from monitor.signals.signal import Signal
from monitor.signals.volume import LabelVolume
from monitor.times import Span

_FOR_EVER = 2**31
_ODD_SILENCE = 10  # Labels that would have come in it on average.
_MEAN_DELAYS = 4  # Nearly all labels come within so many.
_HARMLESS = 0.1  # Of the mean delay. No prediction loses much more than that share of its labels.


def stalls_of(signals: Iterable[Signal], *, patience: int) -> list[Stall]:
    """While a stall lasts, it is held against all the rows of the `patience` minutes before it.

    A silence that is too short for an alert counts once it has used up half of that time.
    """
    return [stall for signal in signals for stall in _stalls(signal, patience=patience // STEP_MINUTES)]


def lacking_labels(signals: Sequence[Signal], minute: int) -> list[Span]:
    """At this minute: the predictions whose labels can't be taken to be overdue just because they have not come."""
    believed = [
        stall.predicted for stall in stalls_of(signals, patience=0) if stall.known[0] <= minute < stall.known[1]
    ]
    volumes = (signal.measure for signal in signals if isinstance(signal.measure, LabelVolume))
    return [*believed, *(span for volume in volumes for span in _not_landed(volume, minute // STEP_MINUTES))]


def _not_landed(volume: LabelVolume, step: int) -> Iterator[Span]:
    """A silence that the labels' own times never show, as before a nightly load. That needs no weeks of past."""
    series = volume.series
    if series.first is None or (onset := series.silent_since(step + 1)) <= series.first:
        return
    silence, delay = step - onset, volume.mean_delay(onset)
    missing = silence * series.total(series.first, onset) / (onset - series.first)
    if missing >= _ODD_SILENCE and silence > max(_HARMLESS * delay, series.usual_pause(onset) * (1 + _HARMLESS)):
        yield (onset - _MEAN_DELAYS * (delay + 1)) * STEP_MINUTES, _FOR_EVER


def _stalls(signal: Signal, *, patience: int) -> Iterator[Stall]:
    measure, memory = signal.measure, signal.memory
    if not isinstance(measure, LabelVolume):
        return
    for episode in memory.episodes:
        onset, ended, delay = episode.onset, episode.ended or _FOR_EVER, measure.mean_delay(episode.onset)
        first = onset - _MEAN_DELAYS * delay - HOUR
        yield _in_minutes((min(first, onset - patience), _FOR_EVER), known=(episode.fired, ended))
        if episode.ended and ended - onset >= _HARMLESS * delay:
            yield _in_minutes((first, ended), known=(ended, measure.made_up_at(episode) or _FOR_EVER))
    for onset, noticed, until in memory.silences:
        delay = measure.mean_delay(onset)
        known = (
            max(noticed, onset + int(_HARMLESS * delay), onset + patience // 2),
            _FOR_EVER if until > memory.judged else until,
        )
        yield _in_minutes((onset - _MEAN_DELAYS * delay - HOUR, _FOR_EVER), known=known)


def _in_minutes(predicted: tuple[int, int], *, known: tuple[int, int]) -> Stall:
    (first, last), (since, until) = predicted, known
    return Stall((first * STEP_MINUTES, last * STEP_MINUTES), (since * STEP_MINUTES, until * STEP_MINUTES))
