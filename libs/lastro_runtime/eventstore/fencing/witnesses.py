"""Asking those who read a log how far they got, and answering when another service asks."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from lastro.client.session import Session
from lastro.errors import LastroError, Unavailable
from lastro.facts.v1 import recovery_pb2 as pb
from lastro_runtime.db.pool import Connection, Database
from lastro_runtime.eventstore.fencing.losses import RECOVERY_SERVICE
from lastro_runtime.scheduling.retry import attempts

RECENT_FACTS = 5000
"""Of each partition, searched for causes."""

Testify = Callable[[pb.GetTestimonyRequest], Awaitable[pb.GetTestimonyResponse]]

_GET_TESTIMONY = RECOVERY_SERVICE.methods_by_name["GetTestimony"]
_RETRY_SECONDS = 0.1
_OWN_RECENT_FACTS = f"""heads, LATERAL (
    SELECT cause FROM facts WHERE facts.partition = heads.partition
    AND facts.position > heads.position - {RECENT_FACTS} OFFSET 0) recent"""


class Hearing(NamedTuple):
    testimonies: list[pb.Testimony]
    silent: set[str]
    """The services that gave no whole answer in time."""


class Witnesses:
    """Of one service's log: its own consumers, and the services that read it."""

    def __init__(
        self, service: str, others: Collection[str], session: Session, own: Testify
    ) -> None:
        self._service = service
        self._others = others
        self._session = session
        self._own = own

    async def hear(
        self, patience_seconds: float, *, thorough: bool, without: Collection[str] = ()
    ) -> Hearing:
        """`thorough` also searches witnesses' recent facts for causes that name this log."""
        hearing = Hearing([], set())
        names = [self._service, *filter(self.includes, self._others)]
        questions = [pb.GetTestimonyRequest(producer=self._service)]
        if thorough:
            questions.append(pb.GetTestimonyRequest(producer=self._service, from_causes=True))

        async def ask(name: str, question: pb.GetTestimonyRequest) -> None:
            with suppress(TimeoutError, LastroError):
                async with asyncio.timeout(patience_seconds):
                    return await self._insist(name, question, hearing.testimonies)
            hearing.silent.add(name)

        await asyncio.gather(*(ask(n, q) for n in names if n not in without for q in questions))
        return hearing

    async def _insist(
        self, name: str, question: pb.GetTestimonyRequest, heard: list[pb.Testimony]
    ) -> None:
        async for attempt in attempts(max_pause_seconds=_RETRY_SECONDS):
            with attempt:
                if name == self._service:
                    answer = await self._own(question)
                else:
                    answer = await self._session.call(name, _GET_TESTIMONY, question)
                heard += answer.testimonies
                if not answer.complete:
                    raise Unavailable(f"{name} could not read its checkpoints")

    def includes(self, name: str) -> bool:
        """Whether another service of this name reads the log, and is deployed."""
        if name not in self._others:
            return False
        try:
            self._session.connections.to(name)
        except Unavailable:  # It has no address.
            return False
        return True


async def read_causes(
    db: Connection, producer: str, witness: str, recent_facts: str = _OWN_RECENT_FACTS
) -> list[pb.Testimony]:
    """The last position, in each of the producer's partitions, that caused a recent fact.

    A refilled log holds effects that its consumers' checkpoints have yet to reach again.
    """
    rows = await db.fetch(
        rf"""SELECT split_part(cause, '/', 2)::int AS partition,
                    max(split_part(split_part(cause, '/', 3), '#', 1)::bigint) AS position
             FROM {recent_facts}
             WHERE starts_with(cause, '@' || $1 || '/') AND cause ~ '^[^/]+/\d+/\d+(#\w+)?$'
             GROUP BY 1""",
        producer,
    )
    return [pb.Testimony(witness=witness, **row) for row in rows]


async def read_own_causes(
    databases: Sequence[Database], producer: str, witness: str
) -> list[pb.Testimony]:
    found = []
    for database in databases:
        async with database.connection() as db:
            found += await read_causes(db, producer, witness)
    return found
