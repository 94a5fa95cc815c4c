"""A payment's story: what each fact says of it, and how it stands against the rules' limits."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from lastro.audit.catalog import catalog_of
from lastro.audit.v1 import resources_pb2 as pb
from lastro.payments.v1 import resources_pb2 as payments
from lastro.payments.v1.facts_pb2 import PaymentTransitioned
from lastro_runtime.domain import Record, to_fact

# Audit's own reading of the Pix rules: it must not inherit a mistake from the service it checks.
BLOCK_LIMIT = timedelta(hours=72)
RETURN_LIMIT = timedelta(days=90)


class CopiedFact(NamedTuple):
    service: str
    record: Record

    @property
    def body(self) -> Any:
        return catalog_of(self.service).decode(self.record.type, self.record.body)

    @property
    def order(self) -> tuple[datetime, str, int, int]:
        return self.record.record_time, self.service, self.record.partition, self.record.position


Transitions = Sequence[tuple[Record, PaymentTransitioned]]


def transitions(story: Sequence[CopiedFact], payment_id: str) -> Transitions:
    own = (each for each in story if (each.service, each.record.key) == ("payments", payment_id))
    return [(each.record, each.body) for each in own if each.record.type == "PaymentTransitioned"]


def step(copied: CopiedFact, start_time: datetime) -> pb.DossierStep:
    record, body = copied.record, copied.body
    told = pb.DossierStep(
        fact=to_fact(record, catalog_of(copied.service)),
        summary=record.type,
        elapsed=record.record_time - start_time,
    )
    if isinstance(body, PaymentTransitioned):
        state = payments.PaymentState.DESCRIPTOR.values_by_number.get(body.state)
        told.summary += f" {state.name.removeprefix('PAYMENT_STATE_') if state else body.state}"
    if hasattr(body, "scheme_time") and body.HasField("scheme_time"):
        told.scheme_time.CopyFrom(body.scheme_time)
    if isinstance(message := getattr(body, "message", None), payments.MessageRef) and message.hash:
        told.message.hash, told.message.type = message.hash, message.type
    return told


def deadlines(own: Transitions, original: Transitions, now: datetime) -> Iterator[pb.Deadline]:
    """`original` is the payment that this one returns, if it is a return."""
    first_record, first = own[0]
    if first.original_payment_id:
        if settled := _settle_time(original):
            yield _used(pb.DEADLINE_KIND_RETURN, settled, first_record.record_time, now)
    elif first.rail == payments.RAIL_PIX and (settled := _settle_time(own)):
        returned = (r for r, fact in own if fact.state == payments.PAYMENT_STATE_RETURNED)
        end = next((record.record_time for record in returned), None)
        yield _used(pb.DEADLINE_KIND_RETURN, settled, end, now)

    blocked = [fact.state == payments.PAYMENT_STATE_BLOCKED for _, fact in own]
    if any(blocked):
        start = blocked.index(True)
        lifted = (own[i][0].record_time for i in range(start, len(own)) if not blocked[i])
        yield _used(pb.DEADLINE_KIND_BLOCK, own[start][0].record_time, next(lifted, None), now)


def _settle_time(payment: Transitions) -> datetime | None:
    for record, fact in payment:
        if fact.state == payments.PAYMENT_STATE_SETTLED:
            known = fact.HasField("scheme_time")
            return fact.scheme_time.ToDatetime(UTC) if known else record.record_time
    return None


def _used(
    kind: pb.DeadlineKind.ValueType, start: datetime, end: datetime | None, now: datetime
) -> pb.Deadline:
    limit = BLOCK_LIMIT if kind == pb.DEADLINE_KIND_BLOCK else RETURN_LIMIT
    elapsed = (end or now) - start
    return pb.Deadline(
        kind=kind,
        start_time=start,
        due_time=start + limit,
        end_time=end,
        elapsed=elapsed,
        exceeded=elapsed > limit,
    )
