"""The commands' questions, asked from Python."""

import weakref
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from monitor import arguments
from monitor.api import frames
from monitor.api.memory import MemoryTables
from monitor.config.document import Document
from monitor.config.load import pick_model, validate
from monitor.config.model import Model
from monitor.errors import ConfigError
from monitor.results.documents import record_json
from monitor.store.history import Selection, read_history, read_history_as_json
from monitor.tasks import backtest, compare, evaluate, history, restate, tune
from monitor.text import suggest

Time = datetime | date | str
"""Without a zone it is in UTC."""


class Monitor:
    """Asks a config's sources and store. No method stores or sends anything, or leaves a connection open.

    `model` may be left out if the config has only one, and `now` if it is the present.
    """

    def __init__(self, config: str | PathLike[str] | Mapping[str, Any] = "monitor.yaml") -> None:
        """`config` is a file, or a mapping with the same keys."""
        if not isinstance(config, Mapping | str | PathLike):
            raise ConfigError("config: give a file's path or a mapping. For a DataFrame, use Monitor.from_frame.")
        document = Document.from_mapping(config) if isinstance(config, Mapping) else Document.from_file(Path(config))
        self._settings = validate(document)
        self._is_in_memory = False

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, *, name: str = "model", **keys: Any) -> Self:
        """One model over a copy of these rows. `keys` are those of a model in a config.

        A `table` under `labels` may be a DataFrame too.
        """
        if not isinstance(frame, pd.DataFrame):
            raise ConfigError(f"frame: give a pandas DataFrame, not a {type(frame).__name__}.")
        tables = MemoryTables()
        monitor = cls({"source": tables.url, "models": {name: tables.with_names({**keys, "table": frame})}})
        monitor._is_in_memory = True
        weakref.finalize(monitor, tables.close)
        return monitor

    def evaluate(self, model: str | None = None, *, window: str | None = None, now: Time | None = None) -> pd.DataFrame:
        """A row for each model, window and slice, the whole model first. Without `model`, it is all of them."""
        moment = _now(now)
        evaluations = {one.name: evaluate.evaluate(one, moment) for one in self._models(model, window=window)}
        return frames.of_evaluations(evaluations)

    def estimates(
        self, model: str | None = None, *, window: str | None = None, now: Time | None = None
    ) -> pd.DataFrame:
        """What each window that ends at `now` will read once its labels are in, with the rows of `evaluate`."""
        moment = _now(now)
        return frames.of_estimates(
            {one.name: evaluate.estimates(one, moment) for one in self._models(model, window=window)}
        )

    def curves(self, model: str | None = None, *, window: str | None = None, now: Time | None = None) -> pd.DataFrame:
        """Precision, recall and F1 at up to 160 thresholds, for each model, window and class that has a curve."""
        moment = _now(now)
        return frames.of_curves({one.name: evaluate.curves(one, moment) for one in self._models(model, window=window)})

    def history(
        self,
        model: str | None = None,
        *,
        window: str | None = None,
        start: Time | None = None,
        end: Time | None = None,
        limit: int | None = None,
        restated: bool = False,
    ) -> pd.DataFrame:
        """What the daemon has recorded, oldest first. `restated` recomputes it with the labels known today."""
        if self._is_in_memory:
            raise ConfigError("a frame has no recorded history. `backtest` replays its past.")
        name = model or self._model(None).name  # History outlives a model's place in the config.
        selection = Selection(
            window=window,
            start=_read("start", start, arguments.time),
            end=_read("end", end, arguments.time),
            limit=_read("limit", limit, arguments.count),
        )
        ask = partial(history.recorded, self._settings.store, name, selection, configured=list(self._settings.models))
        if restated:
            records = list(
                map(record_json, restate.restate(self._model(name), ask(read=read_history), datetime.now(UTC)))
            )
        else:
            records = ask(read=read_history_as_json)
        if window and not records and name in self._settings.models and window not in self._model(name).windows:
            raise ConfigError(f"window: {window} is not recorded. {suggest(window, self._model(name).windows)}")
        return frames.of_records(name, records)

    def tune(
        self,
        model: str | None = None,
        *,
        window: str | None = None,
        now: Time | None = None,
        maximize: str | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        max_fpr: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_flagged_per_day: float | None = None,
        max_false_alarms_per_day: float | None = None,
        min_precision_by_amount: float | None = None,
        min_recall_by_amount: float | None = None,
        max_missed_amount_per_day: float | None = None,
        max_false_alarm_amount_per_day: float | None = None,
    ) -> pd.DataFrame:
        """A row for each of some thresholds, highest first. One is marked `advised`, and one `deployed`."""
        goal = tune.goal_of(
            maximize=maximize,
            fp_cost=_read("fp_cost", fp_cost, arguments.amount),
            fn_cost=_read("fn_cost", fn_cost, arguments.amount),
            max_fpr=_read("max_fpr", max_fpr, arguments.share),
            min_precision=_read("min_precision", min_precision, arguments.share),
            min_recall=_read("min_recall", min_recall, arguments.share),
            max_flagged_per_day=_read("max_flagged_per_day", max_flagged_per_day, arguments.amount),
            max_false_alarms_per_day=_read("max_false_alarms_per_day", max_false_alarms_per_day, arguments.amount),
            min_precision_by_amount=_read("min_precision_by_amount", min_precision_by_amount, arguments.share),
            min_recall_by_amount=_read("min_recall_by_amount", min_recall_by_amount, arguments.share),
            max_missed_amount_per_day=_read("max_missed_amount_per_day", max_missed_amount_per_day, arguments.amount),
            max_false_alarm_amount_per_day=_read(
                "max_false_alarm_amount_per_day", max_false_alarm_amount_per_day, arguments.amount
            ),
        )
        chosen = self._model(model)
        advice = tune.tune(chosen, goal, window=_read("window", window, arguments.window), now=_now(now))
        return frames.of_advice(chosen.name, advice)

    def compare(
        self,
        a: object,
        b: object,
        *,
        model: str | None = None,
        segment: str | None = None,
        window: str | None = None,
        now: Time | None = None,
    ) -> pd.DataFrame:
        """A row for each metric. A and B are two models, or with `segment` two of that column's values in `model`."""
        window, moment = _read("window", window, arguments.window), _now(now)
        if segment:
            found = compare.compare_values(self._model(model), segment, str(a), str(b), window=window, now=moment)
        elif model:
            raise ConfigError("model: this goes with `segment`. To compare two models, give just their names.")
        else:
            found = compare.compare_models(self._model(str(a)), self._model(str(b)), window=window, now=moment)
        return frames.of_comparison(found)

    def backtest(
        self, model: str | None = None, *, start: Time | None = None, end: Time | None = None, now: Time | None = None
    ) -> pd.DataFrame:
        """A row for each alert that would have fired. By default it covers the 30 days up to `now`."""
        chosen = self._model(model)
        return frames.of_incidents(chosen.name, _backtest(chosen, start, end or now).incidents)

    def track_record(
        self, model: str | None = None, *, start: Time | None = None, end: Time | None = None, now: Time | None = None
    ) -> pd.DataFrame:
        """A row for each estimate that a backtest made, beside what the labels said then and later."""
        chosen = self._model(model)
        return frames.of_trials(
            chosen.name, _backtest(chosen.varied(floors=(), estimates=True), start, end or now, with_trials=True).trials
        )

    def _model(self, name: str | None) -> Model:
        if name is not None:
            return pick_model(self._settings, name)
        only, *others = self._settings.models.values()
        if others:
            raise ConfigError(f"model: the config has several. Name one of: {', '.join(self._settings.models)}.")
        return only

    def _models(self, name: str | None, *, window: str | None) -> list[Model]:
        models = list(self._settings.models.values()) if name is None else [self._model(name)]
        only = _read("window", window, arguments.window)
        return [model.varied(windows=(only,), floors=()) for model in models] if only else models


def _backtest(model: Model, start: Time | None, end: Time | None, *, with_trials: bool = False) -> backtest.Backtest:
    first, last = _read("start", start, arguments.time), _read("end", end, arguments.time)
    return backtest.backtest(model, start=first, end=last, with_trials=with_trials)


def _read[T](name: str, value: object, parse: Callable[[str], T]) -> T | None:
    try:
        return None if value is None else parse(str(value))
    except ValueError as error:
        raise ConfigError(f"{name}: {error}") from None


def _now(now: Time | None) -> datetime:
    return _read("now", now, arguments.time) or datetime.now(UTC)
