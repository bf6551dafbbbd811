"""Prometheus text. Each model's is rendered when its cycle ends, so that a scrape only joins bytes.

From one cycle to the next only the values change, so the text around them is kept.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from prometheus_client import Metric, generate_latest

from monitor.web.gauges import Family

type Rendered = dict[bytes, bytes]
"""For each family, its HELP and TYPE lines and then its samples."""

_KEPT_LABEL_SETS = 20_000


@dataclass
class _Collector:
    metric: Metric

    def collect(self) -> list[Metric]:
        return [self.metric]


@cache
def _header(family: Family) -> bytes:
    return generate_latest(_Collector(Metric(family.name.removesuffix("_total"), family.help, family.type)))


@lru_cache(_KEPT_LABEL_SETS)
def _in_braces(labels: tuple[tuple[str, str], ...]) -> str:
    metric = Metric("_", "", "gauge")
    metric.add_sample("_", dict(labels), 0)
    _, _, sample = generate_latest(_Collector(metric)).decode().split("\n", 2)
    return sample.removeprefix("_").removesuffix(" 0.0\n")


class Exposition:
    def __init__(self) -> None:
        self._samples: defaultdict[Family, list[str]] = defaultdict(list)

    def add(self, family: Family, labels: dict[str, str], value: float | None) -> None:
        self.add_all(labels, [(family, value)])

    def add_all(self, labels: dict[str, str], values: Iterable[tuple[Family, float | None]]) -> None:
        """An undefined value is left out, since a NaN would spoil every sum over its family."""
        braces = _in_braces(tuple(labels.items()))
        for family, value in values:
            if value is not None:
                self._samples[family].append(f"{family.name}{braces} {float(value)!r}\n")

    def render(self) -> Rendered:
        return {_header(family): "".join(samples).encode() for family, samples in self._samples.items()}


def join(parts: Iterable[Rendered]) -> bytes:
    families: dict[bytes, list[bytes]] = {}
    for part in parts:
        for header, samples in part.items():
            families.setdefault(header, [header]).append(samples)
    return b"".join(chunk for chunks in families.values() for chunk in chunks)
