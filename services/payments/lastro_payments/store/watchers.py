"""Tells whoever watches a payment when it is worth reading again."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from time import monotonic

from lastro.ids import partition_of
from lastro_payments.domain.model import State
from lastro_runtime.domain import Written
from lastro_runtime.scheduling.ownership import Ownership

_MIN_PAUSE_SECONDS = 0.025
_MAX_PAUSE_SECONDS = 0.4
_PAUSES_PER_AGE = 8
"""Where a watch must poll, its pause doubles whenever the watch is this many pauses old."""


class Watchers:
    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self._events: dict[str, set[asyncio.Event]] = {}

    def observe(self, written: Sequence[Written[State]]) -> None:
        """Call it after each commit."""
        if self._events:
            for each in written:
                for changed in self._events.get(each.record.key, ()):
                    changed.set()

    async def chances_of_change(self, payment_id: str) -> AsyncGenerator[None, None]:
        """Yields at once, and then whenever the payment may have changed."""
        changed = asyncio.Event()
        events = self._events.setdefault(payment_id, set())
        events.add(changed)
        start_time, pause_seconds = monotonic(), _MIN_PAUSE_SECONDS
        try:
            while True:
                changed.clear()
                yield
                if self._ownership.owns(partition_of(payment_id)):
                    # The owner hears of its own commits, and polls only for those of others.
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_seconds_to_next(_MAX_PAUSE_SECONDS)):
                            await changed.wait()
                    pause_seconds = _MIN_PAUSE_SECONDS
                elif pause_seconds * _PAUSES_PER_AGE < monotonic() - start_time:
                    pause_seconds = min(pause_seconds * 2, _MAX_PAUSE_SECONDS)
                await asyncio.sleep(_seconds_to_next(pause_seconds))
        finally:
            events.remove(changed)
            if not events:
                del self._events[payment_id]


def _seconds_to_next(period_seconds: float) -> float:
    """So that all watchers wake together, and share one query."""
    return period_seconds - asyncio.get_running_loop().time() % period_seconds
