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
        if self._next is None:
            self._next = asyncio.create_task(self._run())
            # Everyone who asked may have given up by the time that it fails.
            self._next.add_done_callback(lambda task: task.cancelled() or task.exception())
        return (await asyncio.shield(self._next)).get(key)

    async def _run(self) -> Mapping[Key, Value]:
        async with self._turn:
            keys, self._keys, self._next = self._keys, set(), None
            return await self._fetch(keys)
