"""Finds out that a database's log has come back short, and keeps it from being written to."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress

import structlog
from redis import RedisError

from lastro.errors import LogFenced
from lastro.facts.v1.recovery_pb2 import Testimony
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Connection, Database
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.fencing import losses, state
from lastro_runtime.eventstore.fencing.state import LogState, Stage
from lastro_runtime.eventstore.fencing.witnesses import Witnesses
from lastro_runtime.eventstore.records import Head

_QUICK_SECONDS = 1.0

logger = structlog.get_logger()


class Fence:
    def __init__(
        self,
        service: str,
        database: Database,
        witnesses: Witnesses,
        clock: Clock,
        *,
        patience_seconds: float,
        drop_streams: Callable[[Iterable[int]], Awaitable[None]],
    ) -> None:
        self.state = LogState()
        """As last read. The writer goes by what it reads under its locks."""
        self.seen: dict[int, Head] = {}
        """The heads that this process has written. It is a witness too."""
        self._service = service
        self._database = database
        self._witnesses = witnesses
        self._clock = clock
        self._patience_seconds = patience_seconds
        self._drop_streams = drop_streams
        self._checked_server = ""
        self._checking = asyncio.Lock()
        self._suspected = False

    @property
    def is_checked(self) -> bool:
        """Whether the witnesses have been asked since the pool last reached a new server."""
        return self._checked_server == self._database.server

    @property
    def has_all_facts(self) -> bool:
        return self.is_checked and self.state.stage is not Stage.FENCED

    async def check_stage(self, db: Connection, stage: Stage) -> None:
        """Given the stage that was just read from the database. Raises if the log is fenced."""
        if stage is not Stage.OPEN:
            self.state = await state.read_state(db)
            self.require_no_lost_facts()

    def error_for_new_requests(self, stage: Stage) -> LogFenced | None:
        """After a recovery the bank's own work resumes first, and callers are still refused."""
        return None if stage is Stage.OPEN else self._error()

    def require_no_lost_facts(self) -> None:
        """For a read that would take the absence of a fact for an answer."""
        if self.state.stage is Stage.FENCED:
            raise self._error()

    def suspect(self) -> None:
        """A reader's offset is not in the log. Only what the witnesses then say can fence it."""
        self._suspected = True

    async def check_new_server(self) -> None:
        """Before each write. It returns at once unless the pool has reached another server."""
        while not self.is_checked:
            async with self._checking:
                if self._checked_server != (server := self._database.server):
                    await self._check()
                    self._checked_server = server

    async def refresh(self) -> None:
        async with self._database.connection() as db:
            self.state = await state.read_state(db)

    async def watch(self) -> None:
        """Now and then, so that an idle service finds out too, and learns what its replicas did."""
        await self.refresh()
        await self.check_new_server()
        if self._suspected and self.state.stage is not Stage.FENCED:
            self._suspected = False
            hearing = await self._witnesses.hear(_QUICK_SECONDS, thorough=False)
            await self.compare(hearing.testimonies)

    async def compare(self, testimonies: Sequence[Testimony]) -> list[Testimony]:
        """Returns those that the log does not bear out, and fences it if there are any."""
        own = [
            Testimony(witness=self._service, partition=partition, **head._asdict())
            for partition, head in self.seen.items()
        ]
        async with self._database.transaction() as db:
            stored = (await state.read_evidence(db)).testimonies
            if unmet := await _find_unmet(db, [*testimonies, *own, *stored]):
                heads = await log.read_heads(db)
                await state.raise_fence(db, _reason(unmet), heads, unmet, self._clock.now())
            found = await state.read_state(db)
        if found.stage is Stage.FENCED and self.state.stage is not Stage.FENCED:
            logger.critical("the log is fenced", reason=found.reason)
        self.state = found
        return unmet

    async def drop_streams(self) -> None:
        """Redis may still hold facts that the log has lost. No consumer must read them now."""
        async with self._database.connection() as db:
            partitions = await log.read_heads(db)
        with suppress(RedisError):
            await self._drop_streams(partitions)

    def _error(self) -> LogFenced:
        return LogFenced(service=self._service, why=self.state.reason)

    async def _check(self) -> None:
        async with self._database.connection() as db:
            restored = await state.may_be_restored(db)
            empty = not any(head.position for head in (await log.read_heads(db)).values())
        # Where a loss is likely, the witnesses may be starting too, and are worth a longer wait.
        likely = restored or empty
        seconds = self._patience_seconds if likely else min(_QUICK_SECONDS, self._patience_seconds)
        hearing = await self._witnesses.hear(seconds, thorough=likely)
        if not await self.compare(hearing.testimonies) and likely:
            await self.drop_streams()
            # A consumer may have read lost facts from Redis since it answered, so ask again.
            late = await self._witnesses.hear(
                _QUICK_SECONDS, thorough=False, without=hearing.silent
            )
            await self.compare(late.testimonies)
        if hearing.silent:
            logger.warning("some witnesses did not answer", witnesses=sorted(hearing.silent))
        if restored:
            async with self._database.transaction() as db:
                await state.note_restore(db, self._clock.now())
                self.state = await state.read_state(db)


def join_reasons(fences: Iterable[Fence]) -> str:
    """Why a log is fenced, over all its databases. Empty if it is not."""
    return "; ".join(sorted({fence.state.reason for fence in fences} - {""}))


async def _find_unmet(db: Connection, testimonies: Sequence[Testimony]) -> list[Testimony]:
    unmet = []
    for partition in await log.read_heads(db):
        about = [each for each in testimonies if each.partition == partition and each.position]
        hashes = await log.read_hashes(db, partition, {each.position for each in about})
        missing = [each for each in about if not _is_met(each, hashes.get(each.position))]
        if missing:
            declared = await losses.read_losses(db, partition)
            unmet += [each for each in missing if not losses.covering(declared, each.position)]
    still_here = await log.read_heads(db)  # A shard that has just moved away lacks nothing.
    return [each for each in unmet if each.partition in still_here]


def _is_met(testimony: Testimony, stored_hash: bytes | None) -> bool:
    return stored_hash is not None and testimony.hash in (b"", stored_hash)


def _reason(unmet: Sequence[Testimony]) -> str:
    services = ", ".join(sorted({each.witness.partition("/")[0] for each in unmet}))
    return f"its log lacks facts that were seen by {services}"
