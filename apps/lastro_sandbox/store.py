"""A rail's storage: one SQLite file, with one commit for all the work that is waiting."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

T = TypeVar("T")


class _Job(NamedTuple):
    work: Callable[[sqlite3.Connection], Any]
    outcome: asyncio.Future[Any]
    after_commit: Callable[[Any], object] | None


class Store:
    def __init__(self, file: Path, schema: str) -> None:
        """`schema` runs at every start, so it says `IF NOT EXISTS`."""
        self._file = file
        self._db = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
        self._db.row_factory = sqlite3.Row
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
            f"PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 8000; {schema}"
        )
        self._waiting: list[_Job] = []
        self._writer: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._writer is not None:
            await self._writer
        self._db.close()

    async def run(
        self,
        work: Callable[[sqlite3.Connection], T],
        after_commit: Callable[[T], object] | None = None,
    ) -> T:
        """Runs `work` alone, all or nothing, and returns once it is on disk.

        `after_commit` gets the result after the commit, even if the caller has been cancelled.
        """
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Job(work, outcome, after_commit))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        return await outcome

    async def scan(self, read: Callable[[sqlite3.Connection], T]) -> T:
        """For a long read. It sees what has been committed, and holds nobody up."""

        def read_on_own_connection() -> T:
            with closing(sqlite3.connect(self._file)) as db:
                db.row_factory = sqlite3.Row
                return read(db)

        return await asyncio.to_thread(read_on_own_connection)

    async def _write(self) -> None:
        while self._waiting:
            jobs, self._waiting = self._waiting, []
            try:
                results = await self._commit(jobs)
            except sqlite3.Error as error:
                self._db.rollback()
                results = [error] * len(jobs)
            for (_, outcome, after_commit), result in zip(jobs, results, strict=True):
                failed = isinstance(result, Exception)
                if after_commit is not None and not failed:
                    after_commit(result)
                if outcome.cancelled():
                    continue
                if failed:
                    outcome.set_exception(result)
                else:
                    outcome.set_result(result)

    async def _commit(self, jobs: list[_Job]) -> list[Any]:
        """The result of each job, or its exception. One that fails does not undo the others."""
        db, changes_before = self._db, self._db.total_changes
        results = []
        db.execute("BEGIN")
        for job in jobs:
            db.execute("SAVEPOINT job")
            try:
                results.append(job.work(db))
            except Exception as error:
                db.execute("ROLLBACK TO job")
                results.append(error)
            db.execute("RELEASE job")
        if db.total_changes == changes_before:  # Nothing to sync, so no thread is needed.
            db.commit()
        else:
            await asyncio.to_thread(db.commit)
        return results
