"""One verification: each partition of each log, then what only the whole can show."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from time import monotonic

from lastro.audit.checkpoints import Checkpoint
from lastro.audit.errors import BadEvidence
from lastro.audit.v1 import resources_pb2 as pb
from lastro.ids import PARTITIONS
from lastro_audit.domain.findings import Fault, to_findings
from lastro_audit.domain.throttle import Throttle
from lastro_audit.store import metrics
from lastro_audit.store.archive import Archive
from lastro_audit.workers.partition_verifier import PartitionVerifier

MAX_FINDINGS = 100
_PARTITIONS_AT_ONCE = 4  # One partition is hashed while the next slices of others are read.


class VerificationRun:
    def __init__(self, archive: Archive, facts_per_second: float) -> None:
        self.checked_count = 0
        self.total_count = 0
        self._archive = archive
        self._facts_per_second = facts_per_second
        self._result = pb.Verification()

    async def verify(
        self, services: Sequence[str], kept_checkpoints: Sequence[Checkpoint]
    ) -> pb.Verification:
        archive, result = self._archive, self._result
        started = monotonic()
        result.start_time.FromDatetime(archive.clock.now())
        throttle = Throttle(self._facts_per_second, await self._ledger_size())
        heads = {service: await archive.logs[service].origin.heads() for service in services}
        self.total_count = sum(sum(positions) for positions in heads.values())
        checkpoints = [*await self._sign_checkpoint(services), *kept_checkpoints]
        for service in services:
            await self._verify_log(service, heads[service], checkpoints, throttle)
            await self._report_halts(service)

        for finding in result.findings:
            metrics.CHAIN_FAILURES.labels(finding.service).inc()
        result.services.extend(services)
        result.ok = not result.findings
        result.finding_count = len(result.findings)
        result.fact_count = self.checked_count
        result.duration.FromTimedelta(timedelta(seconds=monotonic() - started))
        del result.findings[MAX_FINDINGS:]
        return result

    async def _sign_checkpoint(self, services: Sequence[str]) -> list[Checkpoint]:
        """Empty if the latest stored one is forged, which is a finding."""
        try:
            checkpoint = await self._archive.checkpoint_now(*services)
        except BadEvidence as error:
            fault = Fault(pb.FINDING_KIND_BAD_SIGNATURE, error.message)
            self._result.findings.extend(to_findings([fault], pb.PLACE_COPY, "audit"))
            return []
        self._result.checkpoint_number = checkpoint.number
        return [checkpoint]

    async def _verify_log(
        self,
        service: str,
        heads: Sequence[int],
        checkpoints: Sequence[Checkpoint],
        throttle: Throttle,
    ) -> None:
        result, unverified = self._result, enumerate(heads)
        shard_totals_cents: list[int] = []
        on_checked = partial(self._count_and_pause, throttle)

        async def verify_partitions() -> None:
            for partition, head in unverified:
                verifier = PartitionVerifier(self._archive, (service, partition), head, on_checked)
                await verifier.run(checkpoints)
                result.findings.extend(verifier.findings)
                if verifier.balances:
                    result.balance_count += len(verifier.balances.by_account)
                    # A head of zero in a shard that has facts means that its database was down.
                    if head or not verifier.size:
                        shard_totals_cents.append(verifier.balances.total_cents)

        tasks = [asyncio.create_task(verify_partitions()) for _ in range(_PARTITIONS_AT_ONCE)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

        # The heads of one database are read at one instant, and each commit sums to zero.
        total_cents = sum(shard_totals_cents)
        if len(shard_totals_cents) == len(heads) and total_cents:
            fault = Fault(pb.FINDING_KIND_UNBALANCED, f"the postings sum to {total_cents} cents")
            result.findings.extend(to_findings([fault], pb.PLACE_ORIGIN, service))

    async def _report_halts(self, service: str) -> None:
        """Each replica stops by itself, so every owner is asked."""
        findings = self._result.findings
        statuses = await self._archive.logs[service].ask_owners(range(PARTITIONS))
        # `ask_owners` gives our own status for each owner that is silent, so drop the repeats.
        for status in {status.halt_reason: status for status in statuses}.values():
            if status.HasField("broken_chain"):
                findings.append(status.broken_chain)
            if status.halt_reason:
                fault = Fault(pb.FINDING_KIND_COPY_STOPPED, status.halt_reason)
                findings.extend(to_findings([fault], pb.PLACE_ORIGIN, service))

    async def _count_and_pause(self, throttle: Throttle, count: int) -> None:
        self.checked_count += count
        self.total_count = max(self.total_count, self.checked_count)
        ledger_size = await self._ledger_size()
        await asyncio.sleep(throttle.delay_seconds(count, ledger_size, monotonic()))

    async def _ledger_size(self) -> int:
        ledger = self._archive.logs.get("accounts")
        return sum(await ledger.consumer.progress()) if ledger else 0
