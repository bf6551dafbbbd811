"""Whether the floors would get verdicts, and which of the windows' notices stand in their way."""

from collections.abc import Iterator, Mapping

import numpy as np

from monitor.alerting.facts import why_no_verdict
from monitor.alerting.snapshot import Snapshot
from monitor.alerting.verdicts import obstacles
from monitor.alerting.watches import Watch, watches
from monitor.checking.remarks import Remark, problem
from monitor.results.status import Obstacle
from monitor.results.windows import NoticeKind, WindowResult
from monitor.scoring.counts import WHOLE_MODEL
from monitor.scoring.lookback import Ages
from monitor.scoring.window import WindowScores

_SAMPLED_WINDOWS = 21
_FACTS_OF_LIFE = (NoticeKind.ONE_SIDED_LABELS, NoticeKind.UNSETTLED_LABELS)
"""A review queue has no recall, and the last hour is seldom labeled. These are problems only if in the way."""


def of_windows(snapshot: Snapshot, windows: Mapping[str, WindowResult]) -> Iterator[Remark]:
    by_text: dict[str, list[str]] = {}
    problems = set()
    for name, window in windows.items():
        for notice in window.whole_model.notices:
            by_text.setdefault(notice.text, []).append(name)
            if notice.kind not in _FACTS_OF_LIFE or _is_in_the_way(snapshot, name):
                problems.add(notice.text)
    return (Remark(f"{', '.join(names)}: {text}", is_problem=text in problems) for text, names in by_text.items())


def _is_in_the_way(snapshot: Snapshot, name: str) -> bool:
    model, guards = snapshot.model, snapshot.window(name).guards
    if model.columns.weight and guards.one_sided.lopsided[WHOLE_MODEL]:
        return True
    is_longest = model.window_minutes[name] == max(model.window_minutes.values())
    floored = [floor.metric for floor in model.floors if model.window_of(floor) == name]
    wanted = floored if model.floors or not is_longest else ["precision"]
    return any((guards.hidden(metric) | guards.provisional(metric))[WHOLE_MODEL] for metric in wanted)


def of_floors(snapshot: Snapshot) -> Iterator[Remark]:
    for watch in watches(snapshot.model):
        floor, window = watch.floor, snapshot.window(watch.window, watch.of_class)
        if not (slices := list(watch.slices(snapshot.segments))):
            continue
        in_the_way = obstacles(window, floor, window.score(floor.metric, intervals=False))[slices]
        if (in_the_way == Obstacle.YOUNG_TABLE).all():
            reason = why_no_verdict(window, floor, slices[0], Obstacle.YOUNG_TABLE)
            yield problem(f"{watch.labels.subject} has no verdict. {reason}")
        elif (in_the_way != Obstacle.UNUSABLE_LABELS).any() and (
            usual := _usual_support(window, watch, slices)
        ) < floor.fewest_rows:
            yield problem(
                f"{watch.labels.subject} usually rests on {usual:.0f} rows, and needs {floor.fewest_rows} for a "
                "verdict. Give its floor a longer `window`."
            )


def _usual_support(window: WindowScores, watch: Watch, slices: list[int]) -> float:
    """The median over windows spread through the lookback, of the slice that has the most."""
    lookback, supports = window.lookback, []
    for age in np.unique(
        np.linspace(0, max(lookback.depth - window.minutes, 0), _SAMPLED_WINDOWS).astype(int)
    ).tolist():
        earlier = WindowScores(
            window.options, lookback, Ages(newest=age, oldest=age + window.minutes), of_class=watch.of_class
        )
        supports.append(earlier.score(watch.floor.metric, intervals=False).support[slices].max())
    return float(np.sort(supports)[len(supports) // 2])
