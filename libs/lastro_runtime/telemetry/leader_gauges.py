"""Gauges about the whole bank, which only the leader measures."""

from collections.abc import Callable, Iterator, Sequence

from prometheus_client import REGISTRY, Gauge, Metric
from prometheus_client.registry import Collector


def expose_on_leader(gauges: Sequence[Gauge], is_leader: Callable[[], bool]) -> None:
    """Other replicas leave them out, so that none is counted twice or shows an old value.

    Create each gauge with `registry=None`.
    """
    REGISTRY.register(_WhileLeader(gauges, is_leader))


class _WhileLeader(Collector):
    def __init__(self, gauges: Sequence[Gauge], is_leader: Callable[[], bool]) -> None:
        self._gauges = gauges
        self._is_leader = is_leader

    def collect(self) -> Iterator[Metric]:
        if self._is_leader():
            for gauge in self._gauges:
                yield from gauge.collect()
