"""Figures in Prometheus's text format."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from vyre_kernel.contract import Figure, Tally

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def render(figures: Sequence[Figure], tally: Tally) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Figures(figures, tally))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _Figures(Collector):
    def __init__(self, figures: Sequence[Figure], tally: Tally) -> None:
        self._figures, self._tally = figures, tally

    def collect(self) -> Iterator[Metric]:
        yield from map(_family, self._figures)
        steps = [*map(str, self._tally.STEPS), "+Inf"]
        yield HistogramMetricFamily(
            "vyre_commit_seconds",
            "How long each commit took, with its sync.",
            buckets=list(zip(steps, accumulate(self._tally.commits), strict=True)),
            sum_value=self._tally.commit_seconds,
        )


def _family(figure: Figure) -> Metric:
    kind = CounterMetricFamily if figure.name.endswith("_total") else GaugeMetricFamily
    name = f"vyre_{figure.name}"
    if not isinstance(figure.value, Mapping):
        return kind(name, figure.about, figure.value)
    family = kind(name, figure.about, labels=[figure.label])
    for label, value in figure.value.items():
        family.add_metric([label], value)
    return family
