"""Requests go to the bank in batches, and the next batch is read while one is on its way."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from itertools import islice
from typing import Any

from lastro.errors import LastroError, Transient, Unavailable
from lastro_cli.importing.staging import Item
from lastro_runtime.scheduling.retry import attempts

_BATCH_ITEMS = 1000
_MAX_WAIT_SECONDS = 60

Send = Callable[..., Awaitable[Any]]
Results = list[tuple[Item, bool | LastroError]]
"""With each item, whether the bank already had it, or why it does not take it."""


class _PartlyDown(Exception):
    """Some items of a batch met an outage."""


async def send_all(send: Send, items: Iterator[Item]) -> AsyncIterator[Results]:
    def read_batch() -> list[Item]:
        return list(islice(items, _BATCH_ITEMS))

    batch = read_batch()
    while batch:
        reading = asyncio.ensure_future(asyncio.to_thread(read_batch))
        try:
            results = await _send(send, batch)
        except _PartlyDown:
            raise Unavailable("part of the ledger is down") from None
        finally:
            batch = await reading
        yield results


async def _send(send: Send, items: list[Item]) -> Results:
    """Waits out a short outage, such as that of a shard that is moving."""
    decided: Results = []
    async for attempt in attempts(_PartlyDown, timeout_seconds=_MAX_WAIT_SECONDS):
        with attempt:
            response = await send(requests=[item.request for item in items])
            undecided = []
            for item, result in zip(items, response.results, strict=True):
                if not result.HasField("error"):
                    decided.append((item, result.response.replayed))
                elif isinstance(error := LastroError.from_status(result.error), Transient):
                    undecided.append(item)
                else:
                    decided.append((item, error))
            if undecided:
                items = undecided
                raise _PartlyDown
    return decided
