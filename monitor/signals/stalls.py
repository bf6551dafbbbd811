"""Which predictions lack labels because those stalled."""

from collections.abc import Iterable, Iterator

from monitor.scoring.lookback import Stall
from monitor.signals.series import HOUR, STEP_MINUTES
from monitor.signals.signal import Signal
from monitor.signals.volume import LabelVolume

_FOR_EVER = 2**31
_MEAN_DELAYS = 4  # Nearly all labels come within so many.
_HARMLESS = 0.1  # Of the mean delay. No prediction loses much more than that share of its labels.


def stalls_of(signals: Iterable[Signal], *, patience: int = 0) -> list[Stall]:
    """While a stall lasts, it is held against all the rows of the `patience` minutes before it.

    A silence that is too short for an alert counts once it has used up half of that time.
    """
    return [stall for signal in signals for stall in _stalls(signal, patience=patience // STEP_MINUTES)]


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
