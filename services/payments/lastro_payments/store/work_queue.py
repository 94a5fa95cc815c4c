"""Work that waits. The table holds the truth; memory only spares the leader a wait for it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from itertools import islice
from typing import NoReturn

from lastro_payments.domain.queues import WITH_DEADLINES, Queue
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.domain.waits import wait_of
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Connection, Database

DUE = "due"
"""Served like a queue: whatever has reached its deadline, in any queue."""
MAX_KEYS = 1_000

_SWEEP_SECONDS = 0.1
_MAX_REMEMBERED = 20_000


async def waiting_in(database: Database, queue: Queue) -> list[str]:
    rows = await database.fetch("SELECT key FROM agenda WHERE queue = $1", queue)
    return [key for (key,) in rows]


class _Lane:
    def __init__(self) -> None:
        self._keys: dict[str, None] = {}
        self._arrival = asyncio.Event()

    def add(self, keys: Iterable[str]) -> None:
        if len(self._keys) < _MAX_REMEMBERED:
            self._keys |= dict.fromkeys(keys)
        self._arrival.set()

    async def take(self, limit: int) -> list[str]:
        while not self._keys:
            self._arrival.clear()
            await self._arrival.wait()
        taken = list(islice(self._keys, limit))
        for key in taken:
            del self._keys[key]
        return taken


class WorkQueue:
    def __init__(self, rules: PaymentRules, clock: Clock) -> None:
        self._rules = rules
        self._clock = clock
        self._lanes: dict[str, _Lane] = {}

    async def update(self, db: Connection, states: Mapping[str, object]) -> None:
        waits = {key: wait_of(state, self._rules) for key, state in states.items()}
        if ended := [key for key, wait in waits.items() if wait is None]:
            await db.execute("DELETE FROM agenda WHERE key = any($1)", ended)
        if rows := [(key, *wait) for key, wait in waits.items() if wait]:
            await db.execute(
                """INSERT INTO agenda SELECT * FROM unnest($1::agenda[]) ON CONFLICT (key)
                   DO UPDATE SET queue = excluded.queue, due_time = excluded.due_time""",
                rows,
            )
        for name in self._lanes.keys() & {queue for _, queue, _ in rows}:
            self._lanes[name].add(key for key, queue, _ in rows if queue == name)

    async def serve(
        self, queue: str, work: Callable[[list[str]], Awaitable[object]], limit: int = MAX_KEYS
    ) -> NoReturn:
        """Hands `work` a queue's keys until they leave it.

        A key is only a hint. It may come twice or for a commit that failed, so `work` decides on
        the state that it reads through the journal.
        """
        lane = self._lanes.setdefault(queue, _Lane())
        while True:
            await work(await lane.take(limit))

    async def sweep(self, database: Database) -> NoReturn:
        """Finds what is due, what other replicas queued, and what a crash or a failure left."""
        while True:
            for queue, keys in await database.fetch(
                """SELECT name, array(SELECT key FROM agenda WHERE queue = name
                                      ORDER BY due_time LIMIT $1)
                   FROM unnest($2::text[]) name
                   UNION ALL
                   SELECT $3, array(SELECT key FROM agenda
                                    WHERE queue = any($4) AND due_time <= $5 LIMIT $1)""",
                MAX_KEYS,
                list(self._lanes),
                DUE,
                WITH_DEADLINES,
                self._clock.now(),
            ):
                if keys and queue in self._lanes:
                    self._lanes[queue].add(keys)
            await asyncio.sleep(_SWEEP_SECONDS)
