"""Verifying every log from its first fact: once a night on the leader, and on request anywhere."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime, timedelta

import structlog

from lastro.audit.checkpoints import Checkpoint
from lastro.audit.v1.audit_pb2 import VerifyLogsResponse
from lastro.audit.v1.resources_pb2 import Verification
from lastro.brasilia import accounting_date, start_of
from lastro_audit.domain import trail
from lastro_audit.settings import AuditSettings
from lastro_audit.store import metrics
from lastro_audit.store.archive import Archive
from lastro_audit.store.trail import last_verification
from lastro_audit.workers.verification_run import VerificationRun
from lastro_runtime.domain import CallContext
from lastro_runtime.scheduling.job_lock import JobLock

_PROGRESS_SECONDS = 0.25

logger = structlog.get_logger()


class Verifier:
    def __init__(self, archive: Archive, settings: AuditSettings) -> None:
        self._archive = archive
        self._settings = settings
        self._lock = JobLock(archive.database, "verification")
        self._process_start_time = archive.clock.now()

    async def verify(
        self, services: Sequence[str], kept_checkpoints: Sequence[Checkpoint], context: CallContext
    ) -> AsyncIterator[VerifyLogsResponse]:
        """Yields its progress, and at last its result."""
        run = self._new_run()

        async def run_in_turn() -> Verification:
            async with self._lock.held():
                return await self._run_and_record(run, services, kept_checkpoints, context)

        task = asyncio.create_task(run_in_turn())
        try:
            done = False
            while not done:
                await asyncio.wait([task], timeout=_PROGRESS_SECONDS)
                done = task.done()
                yield VerifyLogsResponse(
                    checked_count=run.checked_count,
                    total_count=run.total_count,
                    verification=task.result() if done else None,
                )
        finally:
            task.cancel()

    async def verify_if_due(self) -> None:
        """A run that a change of leader cut short recorded nothing, and so is still due."""
        if not await self._is_due():
            return
        async with self._lock.held():
            if await self._is_due():  # The run that had the lock may have verified everything.
                services = sorted(self._archive.logs)
                await self._run_and_record(self._new_run(), services, [], CallContext("audit"))

    async def update_gauges(self) -> None:
        """From the log, since any replica may have made the last verification."""
        last = await last_verification(self._archive.database)
        start_time = await self._last_start_time(last)
        metrics.FINDINGS.set(last.finding_count if last else 0)
        metrics.VERIFICATION_TIME.set(start_time.timestamp())

    def _new_run(self) -> VerificationRun:
        return VerificationRun(self._archive, self._settings.verify_facts_per_second)

    async def _run_and_record(
        self,
        run: VerificationRun,
        services: Sequence[str],
        kept_checkpoints: Sequence[Checkpoint],
        context: CallContext,
    ) -> Verification:
        result = await run.verify(services, kept_checkpoints)
        of_all_logs = len(services) == len(self._archive.logs)
        await self._archive.trail.submit(trail.verified(context, result, of_all_logs=of_all_logs))
        if of_all_logs:
            metrics.FINDINGS.set(result.finding_count)
        report = logger.info if result.ok else logger.critical
        report("verified", facts=result.fact_count, findings=result.finding_count)
        return result

    async def _is_due(self) -> bool:
        """Whether the nightly hour has come since the last verification of all logs."""
        hour = timedelta(hours=self._settings.verify_hour)
        last_night = start_of(accounting_date(self._archive.clock.now() - hour)) + hour
        last = await last_verification(self._archive.database)
        return await self._last_start_time(last) < last_night

    async def _last_start_time(self, last: Verification | None) -> datetime:
        """Before any verification, when audit first ran, which may be before this process did."""
        if last:
            return last.start_time.ToDatetime(UTC)
        first_checkpoints = await self._archive.signer.read(newest=1, count=1)
        return min([self._process_start_time, *(each.sign_time for each in first_checkpoints)])
