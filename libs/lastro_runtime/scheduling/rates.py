"""How busy something has lately been."""

from math import exp
from time import monotonic

_MEMORY_SECONDS = 3
"""A rate is an average over about this long, so that it outlasts a gap between two bursts."""


class RecentRate:
    def __init__(self) -> None:
        self.per_second = 0.0
        self._time = monotonic()

    def add(self, count: int) -> None:
        now = monotonic()
        self.per_second *= exp((self._time - now) / _MEMORY_SECONDS)
        self.per_second += count / _MEMORY_SECONDS
        self._time = now
