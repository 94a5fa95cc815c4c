"""One run of a job at a time, among all replicas: for a job that a caller can start on any of them.

The lock spares repeated work, and no money rule may rest on it. A replica that is paused or cut off
loses it within seconds, and goes on without it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from lastro.errors import Transient, Unavailable
from lastro_runtime.db.pool import Database
from lastro_runtime.scheduling.cancellation import cancel_all
from lastro_runtime.scheduling.polling import poll_until

_LONGEST_RUN_SECONDS = 7 * 86_400
# Well under the time after which PostgreSQL ends an idle transaction.
_HEARTBEAT_SECONDS = 2
_TRY_LOCK = "SELECT pg_try_advisory_xact_lock(hashtext('lastro job ' || $1))"


class JobLock:
    def __init__(self, database: Database, name: str) -> None:
        self._database = database
        self._name = name
        self._in_this_replica = asyncio.Lock()
        """So that however many wait here, they take one connection."""

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        async with self._in_this_replica:
            taken, released = asyncio.Event(), asyncio.Event()
            holding = asyncio.create_task(self._hold(taken, released))
            taking = asyncio.create_task(taken.wait())
            try:
                await asyncio.wait([holding, taking], return_when=asyncio.FIRST_COMPLETED)
                if not taken.is_set():
                    await holding  # It has failed, and this raises its error.
                yield
                released.set()
                await holding
            finally:
                await cancel_all([holding, taking])

    async def _hold(self, taken: asyncio.Event, released: asyncio.Event) -> None:
        try:
            async with self._database.transaction(2 * _LONGEST_RUN_SECONDS) as db:
                # A query that waited for the lock would keep vacuum from cleaning up meanwhile.
                try_lock = partial(db.fetchval, _TRY_LOCK, self._name)
                if not await poll_until(try_lock, _LONGEST_RUN_SECONDS):
                    raise Unavailable(f"another replica's {self._name} has not ended")
                taken.set()
                while not released.is_set():
                    await db.execute("SELECT")
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_HEARTBEAT_SECONDS):
                            await released.wait()
        except Transient:
            if not taken.is_set():
                raise
