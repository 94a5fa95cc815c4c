"""The operator's calls of `RecoveryService`, on each database that this replica has."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from lastro.errors import CannotRecover
from lastro.facts.v1 import recovery_pb2 as pb
from lastro.facts.v1.recovery_facts_pb2 import LogRecovered
from lastro_runtime.clock import Clock
from lastro_runtime.domain import CallContext
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.fencing import losses, state
from lastro_runtime.eventstore.fencing.fence import Fence, join_reasons
from lastro_runtime.eventstore.fencing.state import Stage
from lastro_runtime.eventstore.fencing.witnesses import Hearing, Witnesses
from lastro_runtime.eventstore.writer import Writer
from lastro_runtime.recovery import approvals, gaps, refill
from lastro_runtime.recovery.copy import AuditCopy
from lastro_runtime.recovery.repairs import Refilled, Repairs

_PATIENCE_SECONDS = 5
_REFILL_SECONDS = 1
"""One call refills for about this long, so that its caller can show progress."""


class FencedLog(NamedTuple):
    """One database of the log."""

    fence: Fence
    writer: Writer[Any]
    """Writes despite the fence."""


class _Findings(NamedTuple):
    hearing: Hearing
    gaps: dict[FencedLog, list[pb.Gap]]

    @property
    def all_gaps(self) -> list[pb.Gap]:
        return [gap for found in self.gaps.values() for gap in found]


class RecoveryApi:
    def __init__(
        self,
        logs: Sequence[FencedLog],
        witnesses: Witnesses,
        copy: AuditCopy,
        repairs: Repairs,
        clock: Clock,
    ) -> None:
        self._logs = logs
        self._witnesses = witnesses
        self._copy = copy
        self.repairs = repairs
        self._clock = clock

    async def inspect_log(self, *_: object) -> pb.InspectLogResponse:
        findings = await self._inspect()
        response = pb.InspectLogResponse(
            fence_reason=join_reasons(each.fence for each in self._logs),
            gaps=findings.all_gaps,
            silent_witnesses=sorted(findings.hearing.silent),
            loss_id=gaps.loss_id(findings.all_gaps),
        )
        if response.loss_id:
            agreement = await approvals.read(self._logs[0].writer.database, response.loss_id)
            response.accepted_by.extend(agreement.people)
        return response

    async def refill_log(self, _: object, context: CallContext) -> pb.RefillLogResponse:
        clock, added = asyncio.get_running_loop().time, 0
        await self._require_one_owner_each()
        for each in self._logs:
            found = await self._measure(each, (), audit_answers=self._witnesses.includes("audit"))
            deadline, count = clock() + _REFILL_SECONDS, 1
            while count and clock() < deadline and each.fence.state.stage is Stage.FENCED:
                count = await refill.refill(each.writer, self._copy, found)
                count = count or await refill.skip_positions(each.writer, context)
                added += count
        return pb.RefillLogResponse(added_count=added)

    async def accept_loss(
        self, request: pb.AcceptLossRequest, context: CallContext
    ) -> pb.AcceptLossResponse:
        findings, database = await self._inspect_fully(), self._logs[0].writer.database
        if any(gap.refillable_count for gap in findings.all_gaps):
            raise CannotRecover("audit still has facts of this log: refill it first")
        if gaps.loss_id(findings.all_gaps) != request.loss_id:
            earlier = await approvals.read(database, request.loss_id)
            if earlier.is_complete and not findings.all_gaps:
                return pb.AcceptLossResponse(people=earlier.people, accepted=True)
            raise CannotRecover(
                f"{request.loss_id} is not what the log lacks now: inspect it again"
            )
        agreement = await approvals.agree(database, request.loss_id, context, request.reason)
        if agreement.is_complete:
            loss = refill.agreed_loss(request.loss_id, agreement)
            copy = self._copy if self._witnesses.includes("audit") else None
            for each, found in findings.gaps.items():
                if found:
                    await each.fence.drop_streams()
                    await refill.declare_loss(each.writer, copy, self.repairs, found, loss, context)
        return pb.AcceptLossResponse(people=agreement.people, accepted=agreement.is_complete)

    async def resume_log(self, _: object, context: CallContext) -> pb.ResumeLogResponse:
        findings, notes = await self._inspect_fully(), []
        free = [await refill.count_free_positions(each.writer.database) for each in self._logs]
        if findings.all_gaps or any(free):
            raise CannotRecover("the log still lacks facts: refill it, or accept their loss")
        for each in self._logs:
            if each.fence.state.stage is Stage.FENCED:
                notes += await self._resume(each, context)
        return pb.ResumeLogResponse(notes=notes)

    async def lift_fence(self, *_: object) -> pb.LiftFenceResponse:
        for each in self._logs:
            async with each.writer.database.transaction() as db:
                await state.lift(db)
            await each.fence.refresh()
            if each.fence.state.stage is not Stage.OPEN:
                raise CannotRecover("the log has not been resumed")
        return pb.LiftFenceResponse()

    async def _resume(self, fenced: FencedLog, context: CallContext) -> list[str]:
        fence, writer = fenced
        async with writer.database.connection() as db:
            starts = (await state.read_evidence(db)).heads
        notes = await self.repairs.mend(Refilled(writer, starts, context))
        await fence.drop_streams()
        recovered = LogRecovered(reason=fence.state.reason, notes=notes)
        await refill.commit_all(writer, [losses.record_all(min(starts), [recovered], context)])
        async with writer.database.transaction() as db:
            await state.resume(db, self._clock.now())
        await fence.refresh()
        return notes

    async def _inspect(self) -> _Findings:
        hearing = await self._witnesses.hear(_PATIENCE_SECONDS, thorough=True)
        audit_answers = self._witnesses.includes("audit") and "audit" not in hearing.silent
        found = {
            each: await self._measure(each, hearing.testimonies, audit_answers=audit_answers)
            for each in self._logs
        }
        return _Findings(hearing, found)

    async def _inspect_fully(self) -> _Findings:
        """A witness that is silent may have read further than all the others."""
        findings = await self._inspect()
        if silent := ", ".join(sorted(findings.hearing.silent)):
            raise CannotRecover(f"{silent} may have read more of this log, and must answer first")
        return findings

    async def _measure(
        self, fenced: FencedLog, testimonies: Sequence[pb.Testimony], *, audit_answers: bool
    ) -> list[pb.Gap]:
        unmet = await fenced.fence.compare(testimonies)
        copy = self._copy if audit_answers else None
        return await gaps.measure(fenced.writer.database, unmet, copy)

    async def _require_one_owner_each(self) -> None:
        seen: set[int] = set()
        for each in self._logs:
            async with each.writer.database.connection() as db:
                owned = (await log.read_heads(db)).keys()
            if twice := sorted(seen & owned):
                raise CannotRecover(
                    f"two databases own shard {twice[0]}: one was restored to before its move"
                )
            seen |= owned
