"""One verification: each partition of each log, then what only the whole can show."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

from lastro.audit.checkpoints import Checkpoint
from lastro.audit.errors import BadEvidence
from lastro.audit.v1 import resources_pb2 as pb
from lastro_audit.domain.findings import Fault, locate
from lastro_audit.domain.throttle import Pace
from lastro_audit.store import metrics
from lastro_audit.store.archive import Archive
from lastro_audit.workers.partition_verifier import PartitionVerifier

MAX_FINDINGS = 100
_LANES = 4  # One partition is hashed while the next slices of others are read.


class VerificationRun:
    def __init__(self, archive: Archive, facts_per_second: float) -> None:
        self.checked_count = 0
        self.total_count = 0
        self._archive = archive
        self._pace = Pace(facts_per_second, self._ledger_size)
        self._result = pb.Verification()
        self._clock = asyncio.get_running_loop().time

    async def verify(self, services: Sequence[str], earlier: list[Checkpoint]) -> pb.Verification:
        archive, result = self._archive, self._result
        started = self._clock()
        result.start_time.FromDatetime(archive.clock.now())
        heads = {service: await archive.logs[service].origin.heads() for service in services}
        self.total_count = sum(map(sum, heads.values()))
        try:
            checkpoints = [await archive.checkpoint_now(*services), *earlier]
            result.checkpoint_number = checkpoints[0].number
        except BadEvidence as error:
            checkpoints, fault = earlier, Fault(pb.FINDING_KIND_BAD_SIGNATURE, error.message)
            result.findings.extend(locate([fault], pb.PLACE_COPY, "audit"))
        for service in services:
            await self._verify_log(service, heads[service], checkpoints)

        for finding in result.findings:
            metrics.CHAIN_FAILURES.labels(finding.service).inc()
        result.services.extend(services)
        result.ok, result.finding_count = not result.findings, len(result.findings)
        result.fact_count = self.checked_count
        result.duration.FromTimedelta(timedelta(seconds=self._clock() - started))
        del result.findings[MAX_FINDINGS:]
        return result

    async def _verify_log(
        self, service: str, heads: Sequence[int], checkpoints: Sequence[Checkpoint]
    ) -> None:
        result, waiting, totals = self._result, enumerate(heads), list[int]()

        async def work() -> None:
            for partition, head in waiting:
                inspection = PartitionVerifier(
                    self._archive, (service, partition), head, self._tick
                )
                await inspection.run(checkpoints)
                result.findings.extend(inspection.findings)
                if balances := inspection.balances:
                    result.balance_count += len(balances.standings)
                    if head or not inspection.size:  # Zero may mean that it was out of sight.
                        totals.append(balances.total_cents)

        lanes = [asyncio.create_task(work()) for _ in range(_LANES)]
        try:
            await asyncio.gather(*lanes)
        finally:
            for lane in lanes:
                lane.cancel()

        # The heads of one database are read at one instant, and each commit sums to zero.
        total_cents = sum(totals)
        if len(totals) == len(heads) and total_cents:
            fault = Fault(pb.FINDING_KIND_UNBALANCED, f"the postings sum to {total_cents} cents")
            result.findings.extend(locate([fault], pb.PLACE_ORIGIN, service))
        _, copier, consumer = self._archive.logs[service]
        if broken := copier.broken:
            result.findings.extend(
                locate([broken.fault], pb.PLACE_ORIGIN, service, broken.partition)
            )
        if consumer.halt_reason:
            fault = Fault(pb.FINDING_KIND_COPY_STOPPED, consumer.halt_reason)
            result.findings.extend(locate([fault], pb.PLACE_ORIGIN, service))

    async def _tick(self, count: int) -> None:
        self.checked_count += count
        self.total_count = max(self.total_count, self.checked_count)
        await asyncio.sleep(self._pace.delay_seconds(count, self._clock()))

    def _ledger_size(self) -> int:
        ledger = self._archive.logs.get("accounts")
        return sum(ledger.consumer.own_positions.values()) if ledger else 0
