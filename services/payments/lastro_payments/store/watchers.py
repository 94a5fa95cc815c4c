"""Tells whoever watches a payment when it is worth reading again."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress

from lastro.ids import partition_of
from lastro_payments.domain.model import State
from lastro_runtime.domain import Written
from lastro_runtime.scheduling.ownership import Ownership

_MIN_PAUSE_SECONDS = 0.025
# The owner hears of its own commits, and polls only for the few that another replica makes.
_OWNED_POLL_SECONDS = 0.5
_OTHERS_POLL_SECONDS = 0.05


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
        try:
            while True:
                changed.clear()
                yield
                if self._ownership.owns(partition_of(payment_id)):
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_seconds_to_next(_OWNED_POLL_SECONDS)):
                            await changed.wait()
                    await asyncio.sleep(_seconds_to_next(_MIN_PAUSE_SECONDS))
                else:
                    await asyncio.sleep(_seconds_to_next(_OTHERS_POLL_SECONDS))
        finally:
            events.remove(changed)
            if not events:
                del self._events[payment_id]


def _seconds_to_next(period_seconds: float) -> float:
    """So that all watchers wake together, and share one query."""
    return period_seconds - asyncio.get_running_loop().time() % period_seconds
