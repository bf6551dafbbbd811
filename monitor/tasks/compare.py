"""Whether a challenger is better: another model, or another value of a segment."""

from collections.abc import Sequence
from datetime import datetime

from monitor.comparing.paired import compare_paired
from monitor.comparing.unpaired import Contender, compare_unpaired
from monitor.config.fingerprint import fingerprint_of_rows
from monitor.config.floors import Floor
from monitor.config.model import Model
from monitor.counting.model_counts import ModelCounts
from monitor.counting.slices import NULL, OTHER
from monitor.errors import ConfigError
from monitor.results.comparisons import Comparison
from monitor.scoring.catalog import class_metrics, overall_metrics
from monitor.scoring.counts import WHOLE_MODEL
from monitor.scoring.differences import comparable
from monitor.source.reader import reading
from monitor.tasks.evaluate import snapshot_of
from monitor.text import suggest


def compare_models(a: Model, b: Model, *, window: str | None, now: datetime) -> Comparison:
    """`window` is by default A's longest. It ends where the labels of both have had their time."""
    if a.name == b.name:
        raise ConfigError(f"{a.name} is named twice. Name two models, or a `segment` and two of its values.")
    if set(a.classes) != set(b.classes):
        raise ConfigError(f"{a.name} and {b.name} have different classes, so their metrics can't be compared.")
    window, lag = window or a.longest_window, max(a.lag, b.lag)
    a, b = (one.for_measuring().varied(windows=(window,), floors=(), segments=(), maturity=lag) for one in (a, b))
    with reading(a) as reader:
        of_a = snapshot_of(ModelCounts(reader), now).window(window)
        if fingerprint_of_rows(a) == fingerprint_of_rows(b):
            return compare_paired(reader, of_a, b, window=window, now=now)
    with reading(b) as reader:
        of_b = snapshot_of(ModelCounts(reader), now).window(window)
    contenders = Contender(a.name, of_a, WHOLE_MODEL), Contender(b.name, of_b, WHOLE_MODEL)
    return compare_unpaired(*contenders, window=window, span=a.window_at(window, now))


def compare_values(model: Model, segment: str, a: str, b: str, *, window: str | None, now: datetime) -> Comparison:
    """`segment` may be any column."""
    if a == b:
        raise ConfigError(f"{a} is named twice. Name two values of {segment}.")
    window = window or model.longest_window
    # A value that a floor names is never merged with others.
    pins = tuple(Floor.model_construct(metric="precision", segment=segment, value=value) for value in (a, b))
    with reading(model.for_measuring().varied(windows=(window,), segments=(segment,), floors=pins)) as reader:
        snapshot = snapshot_of(ModelCounts(reader), now)
    slices = {name: index for index, name in snapshot.segments[segment].items()}
    for value in (a, b):
        if value not in slices:
            choices = suggest(value, slices.keys() - {NULL, OTHER})
            raise ConfigError(f"{model.place()}: no row in the lookback has {segment} = {value!r}. {choices}")
    contenders = (Contender(value, snapshot.window(window), slices[value]) for value in (a, b))
    return compare_unpaired(*contenders, window=window, span=model.window_at(window, now), segment=segment)


def require_comparable(model: Model, metrics: Sequence[str]) -> None:
    with_amounts = model.layout.has_amounts
    known = overall_metrics(model.betas) if model.classes else class_metrics(model.betas, with_amounts=with_amounts)
    for metric in metrics:
        if metric not in comparable(known):
            raise ConfigError(f"{model.name} can't be compared by {metric!r}. {suggest(metric, comparable(known))}")
