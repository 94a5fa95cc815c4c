"""Reads the current state of keys. It takes no lock, so it never waits for a writer."""

from collections.abc import Collection
from typing import Generic

from lastro.errors import ShardUnavailable, Transient
from lastro.ids import partition_of
from lastro_runtime.db.batch_loader import BatchLoader
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import State
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.cache import AggregateCache, Current
from lastro_runtime.eventstore.fencing.fence import Fence
from lastro_runtime.eventstore.fencing.state import Stage


class Reader(Generic[State]):
    """Of one database. It sees every commit that had ended when it was asked."""

    def __init__(
        self, database: Database, cache: AggregateCache[State], fence: Fence | None
    ) -> None:
        self._database = database
        self._cache = cache
        self._fence = fence
        self._loader = BatchLoader(self._read_each_alone_if_needed)

    async def read(self, key: str) -> Current[State]:
        """Reads that arrive together share their queries."""
        found = await self._loader.get(key)
        if isinstance(found, Exception):
            raise found
        if found is None:
            raise ShardUnavailable(partition=partition_of(key))
        return found

    async def read_many(self, keys: Collection[str]) -> dict[str, Current[State]]:
        """A key whose partition has left this database is left out."""
        while True:
            if self._fence:
                await self._fence.check_new_server()
            found = await self._read(keys)
            # The pool may just have reached a restored server, which nobody had checked.
            if self._fence is None or self._fence.is_checked:
                return found

    async def _read(self, keys: Collection[str]) -> dict[str, Current[State]]:
        async with self._database.connection() as db:
            heads, stage, _ = await log.read_log_status(db)
            if self._fence:
                await self._fence.check_stage(db, Stage(stage))
        stored_here = {key for key in keys if partition_of(key) in heads}
        found = self._cache.peek(stored_here, heads)
        if missing := stored_here - found.keys():
            async with self._database.transaction(begin=log.BEGIN_SNAPSHOT_PROBES) as db:
                # In the same snapshot, since a partition's facts are deleted after it moves away.
                heads = await log.read_heads(db)
                still_here = [key for key in missing if partition_of(key) in heads]
                loaded = await self._cache.rehydrate(db, still_here)
            self._cache.remember(loaded, heads)
            found |= loaded
        return found

    async def _read_each_alone_if_needed(
        self, keys: Collection[str]
    ) -> dict[str, Current[State] | Exception]:
        """A key that cannot be loaded must not fail the others."""
        try:
            return dict(await self.read_many(keys))
        except Transient:
            raise
        except Exception as error:
            if len(keys) == 1:
                return dict.fromkeys(keys, error)
        found: dict[str, Current[State] | Exception] = {}
        for key in keys:
            found |= await self._read_each_alone_if_needed([key])
        return found
