"""Many concurrent look-ups, one query."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class BatchLoader(Generic[Key, Value]):
    """Each answer comes from a fetch that began after it was asked for."""

    def __init__(self, fetch: Callable[[Collection[Key]], Awaitable[Mapping[Key, Value]]]) -> None:
        self._fetch = fetch
        self._keys: set[Key] = set()
        self._next: asyncio.Task[Mapping[Key, Value]] | None = None
        self._turn = asyncio.Lock()

    async def get(self, key: Key) -> Value | None:
        self._keys.add(key)
        return (await self._next_fetch()).get(key)

    async def get_many(self, keys: Collection[Key]) -> dict[Key, Value]:
        """Keys that have no value are left out."""
        self._keys.update(keys)
        found = await self._next_fetch()
        return {key: found[key] for key in keys if key in found}

    def _next_fetch(self) -> Awaitable[Mapping[Key, Value]]:
        """Shielded, so that a caller who gives up does not cancel it for the others."""
        if self._next is None:
            self._next = asyncio.create_task(self._run())
            self._next.add_done_callback(_retrieve_failure)
        return asyncio.shield(self._next)

    async def _run(self) -> Mapping[Key, Value]:
        async with self._turn:
            keys, self._keys, self._next = self._keys, set(), None
            return await self._fetch(keys)


def _retrieve_failure(task: asyncio.Task[object]) -> None:
    """Everyone who asked may have given up, and asyncio would then log the failure as unseen."""
    if not task.cancelled():
        task.exception()
