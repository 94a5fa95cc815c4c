"""One replica at a time talks to the outside, so stream and rate limits hold for them all.

No money rule rests on it: two leaders would only repeat work that the log then refuses.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

import asyncpg
import structlog

from lastro.errors import Unavailable
from lastro_runtime.db.pool import Database

SESSION = {"idle_session_timeout": "6s"}
"""A leader that dies loses its lock at once. With this, so does one that is paused or cut off."""

_CLAIM = "SELECT pg_try_advisory_lock(hashtext('lastro payments leader'))"
_CLAIM_SECONDS = 0.2
_HEARTBEAT_SECONDS = 1
_PATIENCE_SECONDS = 4
_FOR_EVER_SECONDS = 10 * 365 * 86_400

logger = structlog.get_logger()


class Leadership:
    def __init__(self, database: Database) -> None:
        """`database` is for this alone, and has the settings of `SESSION`."""
        self._database = database
        self._leading = asyncio.Event()
        self._terms: set[asyncio.Timeout] = set()

    async def seek(self) -> NoReturn:
        async with self._database.connection(_FOR_EVER_SECONDS) as db:
            try:
                while not await db.fetchval(_CLAIM, timeout=_PATIENCE_SECONDS):  # noqa: ASYNC110
                    await asyncio.sleep(_CLAIM_SECONDS)
                logger.info("this replica now leads")
                self._leading.set()
                while True:
                    await asyncio.sleep(_HEARTBEAT_SECONDS)
                    await db.execute("SELECT", timeout=_PATIENCE_SECONDS)
            finally:
                self._leading.clear()
                while self._terms:
                    self._terms.pop().reschedule(0)
                with suppress(asyncpg.InterfaceError):  # The pool has taken back a lost one.
                    db.terminate()

    async def lead(self, duty: Callable[[], Awaitable[object]]) -> None:
        """Runs `duty` once this replica leads, and cancels it when it no longer does."""
        while not self._leading.is_set():
            await self._leading.wait()
        term = asyncio.timeout(None)
        try:
            async with term:
                self._terms.add(term)
                await duty()
        except TimeoutError:
            if not term.expired():
                raise
            raise Unavailable("this replica no longer leads") from None
        finally:
            self._terms.discard(term)
