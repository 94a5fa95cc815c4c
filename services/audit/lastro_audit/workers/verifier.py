"""Verifying every log from its first fact: on request, and once a night."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime, timedelta

import structlog

from lastro.audit.checkpoints import Checkpoint
from lastro.audit.v1 import audit_pb2 as api
from lastro.audit.v1 import resources_pb2 as pb
from lastro.brasilia import accounting_date, start_of
from lastro_audit.domain import trail
from lastro_audit.settings import AuditSettings
from lastro_audit.store import metrics
from lastro_audit.store.archive import Archive
from lastro_audit.store.trail import last_verification
from lastro_audit.workers.verification_run import VerificationRun
from lastro_runtime.domain import CallContext
from lastro_runtime.rpc.validation import read_time

_PROGRESS_SECONDS = 0.25

logger = structlog.get_logger()


class Verifications:
    def __init__(self, archive: Archive, settings: AuditSettings) -> None:
        self._archive = archive
        self._settings = settings
        self._turn = asyncio.Lock()
        self._start_time = archive.clock.now()

    async def verify_logs(
        self, request: api.VerifyLogsRequest, context: CallContext
    ) -> AsyncIterator[api.VerifyLogsResponse]:
        archive, earlier = self._archive, []
        services = sorted(set(request.services) or archive.logs)
        for service in services:
            archive.require_log(service)
        if request.HasField("earlier_checkpoint"):
            read_time(request.earlier_checkpoint.sign_time, "earlier_checkpoint.sign_time")
            earlier.append(Checkpoint.from_proto(request.earlier_checkpoint))
            earlier[0].check(archive.signer.keyring.trusted)
        await archive.record(request, context, " ".join(services))
        async for response in self._verify(services, earlier, context):
            yield response

    async def keep_watch(self) -> None:
        """Show the last result to the alerts, and verify if a night has come since."""
        last = await last_verification(self._archive.database)
        last_time = last.start_time.ToDatetime(UTC) if last else self._start_time
        metrics.FINDINGS.set(last.finding_count if last else 0)
        metrics.VERIFICATION_TIME.set(last_time.timestamp())
        if last_time < self._last_night() and not self._turn.locked():
            async for _ in self._verify(sorted(self._archive.logs), [], CallContext("audit")):
                pass

    def _last_night(self) -> datetime:
        hour = timedelta(hours=self._settings.verify_hour)
        return start_of(accounting_date(self._archive.clock.now() - hour)) + hour

    async def _verify(
        self, services: Sequence[str], earlier: list[Checkpoint], context: CallContext
    ) -> AsyncIterator[api.VerifyLogsResponse]:
        run = VerificationRun(self._archive, self._settings.verify_facts_per_second)

        async def work() -> pb.Verification:
            async with self._turn:
                result = await run.verify(services, earlier)
                whole = len(services) == len(self._archive.logs)
                await self._archive.trail.submit(trail.verified(context, result, whole=whole))
            if whole:
                metrics.FINDINGS.set(result.finding_count)
            report = logger.info if result.ok else logger.critical
            report("verified", facts=result.fact_count, findings=result.finding_count)
            return result

        task = asyncio.create_task(work())
        try:
            while True:
                done, _ = await asyncio.wait([task], timeout=_PROGRESS_SECONDS)
                yield api.VerifyLogsResponse(
                    checked_count=run.checked_count,
                    total_count=run.total_count,
                    verification=task.result() if done else None,
                )
                if done:
                    return
        finally:
            task.cancel()
