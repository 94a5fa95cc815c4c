"""How a verification gives way to commands, whose processors and database it shares."""

from math import inf

_QUIET_SECONDS = 1.0


class Throttle:
    """Limits the facts verified per second while the ledger grows. A quiet ledger sets no limit."""

    def __init__(self, facts_per_second: float, ledger_size: int) -> None:
        self._facts_per_second = facts_per_second
        self._ledger_size = ledger_size
        self._last_growth_time = -inf
        self._free_time = -inf

    def delay_seconds(self, count: int, ledger_size: int, now: float) -> float:
        """How long to pause after `count` facts. The pauses of concurrent callers add up."""
        if ledger_size != self._ledger_size:
            self._ledger_size, self._last_growth_time = ledger_size, now
        if now - self._last_growth_time > _QUIET_SECONDS:
            return 0
        self._free_time = max(self._free_time, now) + count / self._facts_per_second
        return self._free_time - now
