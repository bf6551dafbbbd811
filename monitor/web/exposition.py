"""Prometheus text. Each model's is rendered when its cycle ends, so that a scrape only joins bytes."""

from collections.abc import Iterable
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.samples import Sample

from monitor.web.gauges import Family

Rendered = dict[bytes, bytes]
"""For each family, its HELP and TYPE lines and then its samples."""


@dataclass
class _Collector:
    metric: Metric

    def collect(self) -> list[Metric]:
        return [self.metric]


class Exposition:
    def __init__(self) -> None:
        self._metrics: dict[str, Metric] = {}

    def add(self, family: Family, labels: dict[str, str], value: float | None) -> None:
        """An undefined value is left out, since a NaN would spoil every sum over its family."""
        if value is not None:
            if family.name not in self._metrics:
                self._metrics[family.name] = Metric(family.name.removesuffix("_total"), family.help, family.type)
            self._metrics[family.name].samples.append(Sample(family.name, labels, value))

    def render(self) -> Rendered:
        parts = (generate_latest(_Collector(metric)).split(b"\n", 2) for metric in self._metrics.values())
        return {b"%b\n%b\n" % (help_, type_): samples for help_, type_, samples in parts}


def join(parts: Iterable[Rendered]) -> bytes:
    families: dict[bytes, list[bytes]] = {}
    for part in parts:
        for header, samples in part.items():
            families.setdefault(header, [header]).append(samples)
    return b"".join(chunk for chunks in families.values() for chunk in chunks)
