"""How a verification gives way to commands, whose processors and database it shares."""

from collections.abc import Callable
from math import inf

_QUIET_SECONDS = 1.0


class Pace:
    """Holds to `facts_per_second` while the ledger grows, and lets go once it is quiet."""

    def __init__(self, facts_per_second: float, ledger_size: Callable[[], int]) -> None:
        self._facts_per_second = facts_per_second
        self._ledger_size = ledger_size
        self._seen_size = ledger_size()
        self._growth_time = self._due_time = -inf

    def delay_seconds(self, count: int, now: float) -> float:
        """How long to rest after `count` facts. Lanes that ask together rest in turn."""
        if (size := self._ledger_size()) != self._seen_size:
            self._seen_size, self._growth_time = size, now
        if now - self._growth_time > _QUIET_SECONDS:
            return 0
        self._due_time = max(self._due_time, now) + count / self._facts_per_second
        return self._due_time - now
