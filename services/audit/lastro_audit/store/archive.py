"""What every handler stands on: the copy, the trail, and the wait for one to catch up."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from lastro.audit.checkpoints import Checkpoint
from lastro.audit.errors import NotInAudit
from lastro.bank import Bank
from lastro.errors import Transient, Unavailable
from lastro_audit.domain import privacy, trail
from lastro_audit.store import copies, trees
from lastro_audit.store.copier import Copier
from lastro_audit.store.signer import CheckpointSigner
from lastro_runtime.clock import Clock
from lastro_runtime.consumers.consumer import Consumer
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import CallContext
from lastro_runtime.eventstore.sealed import Sealed
from lastro_runtime.eventstore.store import EventStore

PATIENCE_SECONDS = 5
_ORIGIN_PATIENCE_SECONDS = 2
_POLL_SECONDS = 0.01


class OriginLog(Protocol):
    async def heads(self) -> Sequence[int]:
        """Each partition's last position, or zero if it cannot be seen."""

    async def read_sealed(self, partition: int, first: int, last: int) -> Sealed: ...


class CopiedLog(NamedTuple):
    """One service's log, and what copies it."""

    origin: OriginLog
    copier: Copier
    consumer: Consumer


@dataclass(frozen=True)
class Archive:
    database: Database
    trail: EventStore[None]
    logs: Mapping[str, CopiedLog]
    signer: CheckpointSigner
    bank: Bank
    clock: Clock

    async def record(self, request: Any, context: CallContext, target: str = "") -> None:
        """Put a read on the trail. If that fails, so does the read."""
        method = type(request).__name__.removesuffix("Request")
        await self.trail.submit(trail.read(context, method, target, request.reason))

    async def require_reader(self, account_id: str, context: CallContext) -> None:
        """A customer gets one answer for another's account and for one that does not exist."""
        if context.customer:
            await self.catch_up("accounts")  # A permission may just have been revoked.
            async with self.database.connection() as db:
                permissions = await copies.read_permissions(db, account_id)
            privacy.access_after(permissions).require_reader(context)

    def require_log(self, service: str) -> CopiedLog:
        if service not in self.logs:
            raise NotInAudit(what=f"log of {service!r}, only of {', '.join(self.logs)}")
        return self.logs[service]

    async def sizes(self) -> dict[trees.Tree, int]:
        async with self.database.connection() as db:
            return await trees.read_sizes(db)

    async def catch_up(self, *services: str) -> None:
        """Wait a little for what these services have committed so far; with none named, all."""

        async def follow(service: str) -> None:
            with suppress(TimeoutError, Transient):
                async with asyncio.timeout(_ORIGIN_PATIENCE_SECONDS):
                    heads = await self.logs[service].origin.heads()
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await self.reach(service, enumerate(heads))

        await asyncio.gather(*(follow(s) for s in services or self.logs if s in self.logs))

    async def reach(self, service: str, heads: Iterable[tuple[int, int]]) -> None:
        """Until the copy has each partition up to its position, or has stopped for good."""
        consumer = self.logs[service].consumer
        for partition, position in heads:
            while (await consumer.progress())[partition] < position:
                if consumer.halt_reason:
                    return
                await asyncio.sleep(_POLL_SECONDS)

    async def checkpoint_now(self, *services: str) -> Checkpoint:
        await self.catch_up(*services)
        if (checkpoint := await self.signer.sign()) is None:
            raise Unavailable("audit has copied no fact yet")
        return checkpoint
