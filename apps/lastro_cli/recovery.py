"""The steps of `lastro recover`. Each can be repeated, so an interrupted run is just run again."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lastro.bank import Bank
from lastro.client.methods import ServiceClient
from lastro.client.modes import Async
from lastro.errors import CannotRecover, Unavailable
from lastro.facts.v1.recovery_pb2 import InspectLogResponse
from lastro.services import SERVICES
from lastro_cli.meter import Meter
from lastro_cli.output import tell
from lastro_cli.progress import ConsumerHalted, caught_up
from lastro_runtime.scheduling.retry import attempts

_REASON = "recovery of a store that came back short"
_MAX_HALT_SECONDS = 30
_NOTICE_SECONDS = 10


@dataclass
class Report:
    logs: dict[str, InspectLogResponse] = field(default_factory=dict)
    """What each log lacks, as last inspected."""
    refilled_count: int = 0
    lost_count: int = 0
    notes: list[str] = field(default_factory=list)
    open_break_count: int = 0

    @property
    def fenced(self) -> list[str]:
        return [service for service, log in self.logs.items() if log.fence_reason]

    @property
    def awaiting_people(self) -> list[str]:
        """The services with a loss that two people have yet to accept."""
        return [service for service, log in self.logs.items() if log.loss_id]


class Recovery:
    def __init__(self, bank: Bank) -> None:
        self.report = Report()
        self._bank = bank
        self._services = [name for name in SERVICES if _has_address(bank, name)]
        if not self._services:
            bank.session.connections.to(SERVICES[0])  # Raises, and says where it looked.

    async def inspect(self) -> None:
        answers = await asyncio.gather(*(self._client(s).inspect_log() for s in self._services))
        self.report.logs = dict(zip(self._services, answers, strict=True))

    async def refill(self) -> None:
        """One log's facts can show that another lacks more, so it goes round until none does."""
        while True:
            before = self.report.refilled_count
            for service in self.report.fenced:
                total = sum(gap.refillable_count for gap in self.report.logs[service].gaps)
                self.report.refilled_count += await self._fill(service, "Refilling", total)
            if self.report.refilled_count == before:
                return
            await self.inspect()

    async def accept_losses(self, reason: str) -> None:
        """As the person that the bank acts for. A loss is accepted once two people have."""
        for service in self.report.awaiting_people:
            log = self.report.logs[service]
            answer = await self._client(service).accept_loss(loss_id=log.loss_id, reason=reason)
            if answer.accepted:
                count = sum(gap.lost_count for gap in log.gaps)
                self.report.lost_count += count
                await self._fill(service, "Closing the lost positions of", count)
        await self.inspect()

    async def resume(self) -> None:
        if "audit" in self._services:
            await self._resume("audit")  # Its trail records what follows.
            set_aside = await self._bank.audit.set_aside_forks(reason=_REASON)
            if set_aside.fact_count:
                self.report.notes.append(
                    f"audit: {set_aside.fact_count:,} facts of a forked history set aside"
                )
        for service in self._services:
            await self._resume(service)
        tell("Waiting for every consumer to catch up...")
        await self._catch_up()
        # One consumer's fact may have been parked for want of what another has now brought.
        redriven_count = 0
        for service in self.report.fenced:
            answer = await self._client(service).redrive_facts()
            redriven_count += answer.redriven_count
            if parked := answer.parked_count:
                self.report.notes.append(
                    f"{service}: {parked:,} facts are parked: see `lastro facts parked`"
                )
        if redriven_count:
            await self._catch_up()

    async def verify(self) -> None:
        if "audit" not in self._services:
            return
        tell("Verifying the logs...")
        with Meter("Facts verified") as meter:
            async for step in self._bank.audit.verify_logs(reason=_REASON):
                meter.update(step.checked_count, step.total_count)
        if not step.verification.ok:
            raise CannotRecover(
                f"audit found {step.verification.finding_count} faults, so callers are still "
                "held off: see `lastro audit verify`"
            )

    async def reconcile(self) -> None:
        if "reconciler" not in self._services:
            return
        async for step in self._bank.reconciler.run_reconciliation():
            if step.problem:
                raise CannotRecover(
                    f"reconciliation failed, so callers are still held off: {step.problem}"
                )
            if step.step:
                tell(f"Reconciling: {step.step}")
        async for _ in self._bank.reconciler.iter_breaks():
            self.report.open_break_count += 1

    async def lift(self) -> None:
        for service in self.report.fenced:
            await self._client(service).lift_fence()
            self.report.logs[service].fence_reason = ""

    async def _fill(self, service: str, label: str, total: int) -> int:
        added = 0
        with Meter(f"{label} {service}", total) as meter:
            while count := (await self._client(service).refill_log()).added_count:
                added += count
                meter.update(added, max(total, added))
        return added

    async def _resume(self, service: str) -> None:
        if service in self.report.fenced:
            for note in (await self._client(service).resume_log()).notes:
                self.report.notes.append(f"{service}: {note}")

    async def _catch_up(self) -> None:
        """A consumer that had stopped finds out by itself that it can go on, but not at once."""
        # In a task of its own, since interrupting the wait would start it over, with newer heads.
        notices = asyncio.create_task(_report_waiting())
        try:
            async for attempt in attempts(ConsumerHalted, timeout_seconds=_MAX_HALT_SECONDS):
                with attempt:
                    await caught_up(self._bank, self._services)
        except ConsumerHalted as halted:
            raise CannotRecover(halted.message) from None
        finally:
            notices.cancel()

    def _client(self, service: str) -> ServiceClient[Async]:
        client: ServiceClient[Async] = getattr(self._bank, service)
        return client


async def fences(bank: Bank, services: Sequence[str]) -> dict[str, str]:
    """Why each of these services is fenced, if it is and it answers."""
    calls = (getattr(bank, service).get_progress() for service in services)
    answers: list[Any] = await asyncio.gather(*calls, return_exceptions=True)
    return {
        service: answer.fence_reason
        for service, answer in zip(services, answers, strict=True)
        if not isinstance(answer, Exception) and answer.fence_reason
    }


async def _report_waiting() -> None:
    while True:
        await asyncio.sleep(_NOTICE_SECONDS)
        tell("Still waiting for consumers. `lastro facts progress SERVICE` shows each.")


def _has_address(bank: Bank, service: str) -> bool:
    try:
        bank.session.connections.to(service)
    except Unavailable:
        return False
    return True
