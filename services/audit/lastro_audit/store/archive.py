"""The parts of audit that every handler and job works with."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from lastro.audit.checkpoints import Checkpoint
from lastro.audit.errors import NotInAudit
from lastro.bank import Bank
from lastro.errors import Transient, Unavailable
from lastro.ids import PARTITIONS, partition_of
from lastro_audit.domain import privacy, trail
from lastro_audit.store import copies, trees
from lastro_audit.store.copied_log import CopiedLog
from lastro_audit.store.signer import CheckpointSigner
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import CallContext
from lastro_runtime.eventstore.store import EventStore

_CATCH_UP_SECONDS = 5
_ORIGIN_TIMEOUT_SECONDS = 2


class ReadRequest(Protocol):
    @property
    def reason(self) -> str: ...


@dataclass(frozen=True)
class Archive:
    database: Database
    trail: EventStore[None]
    """Audit's own log, of reads and verifications."""
    logs: Mapping[str, CopiedLog]
    signer: CheckpointSigner
    bank: Bank
    clock: Clock

    async def record_read(
        self, request: ReadRequest, context: CallContext, target: str = ""
    ) -> None:
        """Put a read on the trail. If that fails, so does the read."""
        method = type(request).__name__.removesuffix("Request")
        await self.trail.submit(trail.read(context, method, target, request.reason))

    async def require_reader(self, account_id: str, context: CallContext) -> None:
        """A customer gets one answer for another's account and for one that does not exist."""
        if context.customer:
            await self.catch_up_with_account(account_id)  # A permission may just have been revoked.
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
        copied = [service for service in services or self.logs if service in self.logs]
        await asyncio.gather(*(self._catch_up(service, range(PARTITIONS)) for service in copied))

    async def catch_up_with_account(self, account_id: str) -> None:
        """Only its partition matters, so no other replica's delay holds this up."""
        if "accounts" in self.logs:
            await self._catch_up("accounts", [partition_of(account_id)])

    async def _catch_up(self, service: str, partitions: Iterable[int]) -> None:
        """If the origin is down, what the copy has must do."""
        log = self.logs[service]
        with suppress(TimeoutError, Transient):
            async with asyncio.timeout(_ORIGIN_TIMEOUT_SECONDS):
                heads = await log.origin.heads()
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                await log.wait_for({each: heads[each] for each in partitions}, _CATCH_UP_SECONDS)

    async def checkpoint_now(self, *services: str) -> Checkpoint:
        await self.catch_up(*services)
        if (checkpoint := await self.signer.sign()) is None:
            raise Unavailable("audit has copied no fact yet")
        return checkpoint
