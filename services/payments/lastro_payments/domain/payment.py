"""A payment on any rail: what its facts add up to, and how it records one more."""

from datetime import UTC, datetime
from typing import Any

from google.protobuf.message import Message
from msgspec import Struct, field
from msgspec.structs import replace

from lastro.ids import derive_id
from lastro.payments import events as on
from lastro.payments.events import Event
from lastro.payments.states import NEW, RECEIVED, SETTLED, VALIDATED, State
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.domain.lifecycle import MACHINES
from lastro_runtime.domain import EPOCH, Record, UnitOfWork

IN_SUSPENSE = "the account had closed: it is in suspense"
"""The detail of a credit that went to suspense. Stored facts are known by it, so it is fixed."""

_ANSWERS = (on.CHECKS_PASSED, on.CHECKS_FAILED)


class Payment(Struct, frozen=True, tag=True, kw_only=True):
    payment_id: str
    account_id: str
    amount_cents: int
    direction: pb.Direction.ValueType
    rail_reference: str
    order: facts.Order
    rail: pb.Rail.ValueType = pb.RAIL_PIX
    on_us: bool = False
    original_id: str = ""
    precautionary: bool = False
    by_bank: bool = False
    suspense_reference: str = ""

    state: State = NEW
    reason_code: str = ""
    person: str = ""
    trace: bytes = b""
    create_time: datetime = EPOCH
    state_time: datetime = EPOCH
    start_time: datetime = EPOCH
    """When the scheme's clock began to run: we took the order, or the SPI passed it on."""
    dispatch_time: datetime | None = None
    """When our order, or our answer to theirs, was first committed for sending."""
    settle_time: datetime | None = None
    copy_count: int = 0
    reject_code: str = field(default="", name="objection")  # Its name in stored snapshots.
    """The code that we answer an incoming order with. Empty accepts it."""
    owes_answer: bool = False
    returning_cents: int = 0
    returned_cents: int = 0
    in_suspense: bool = False
    """Whether its credit went to suspense, because the account had closed."""
    adopted: bool = False
    """Whether a restore lost all its facts, so that only the ledger's hold tells of it."""
    counts_against_limits: bool = False

    @property
    def outbound(self) -> bool:
        return self.direction == pb.DIRECTION_OUT

    @property
    def pix(self) -> pb.PixDetails:
        return self.order.pix

    @property
    def is_return(self) -> bool:
        return self.pix.return_reason != pb.RETURN_REASON_UNSPECIFIED

    @property
    def is_scheduled(self) -> bool:
        """Whether it was asked for ahead of its time, be it still waiting or not."""
        return self.order.HasField("schedule_time")

    @property
    def earliest_time(self) -> datetime:
        """At which it can have left, or settled."""
        return self.order.schedule_time.ToDatetime(UTC) if self.is_scheduled else self.start_time

    @property
    def returnable_cents(self) -> int:
        return self.amount_cents - self.returned_cents - self.returning_cents

    @property
    def lock_keys(self) -> list[str]:
        return lock_keys_of(self.payment_id, self.account_id, self.original_id)

    def allows(self, event: Event) -> bool:
        return MACHINES[self.rail, self.direction].allows(self.state, event)


def requested_id(account_id: str, request_id: str) -> str:
    """The same on every rail, so that a request id has one outcome on its account."""
    return derive_id("payment", account_id, request_id, beside=account_id)


def lock_keys_of(payment_id: str, account_id: str, original_id: str) -> list[str]:
    """The keys that the end of a payment writes to. They share a partition."""
    return [key for key in (payment_id, account_id, original_id) if key]


def predates_restore(unit: UnitOfWork[Any], payment: Payment) -> bool:
    """Whether more may have happened to it than the log shows."""
    began = payment.earliest_time if payment.outbound else payment.create_time
    return began < unit.restore_time


def transition(
    unit: UnitOfWork[Any],
    payment: Payment,
    event: Event,
    *,
    message: pb.MessageRef | None = None,
    scheme_time: datetime | None = None,
    reason_code: str = "",
    detail: str = "",
    doubt: facts.Doubt | None = None,
) -> Payment:
    """Record a transition, and return the payment after it."""
    state = MACHINES[payment.rail, payment.direction].next(payment.state, event)
    fact = facts.PaymentTransitioned(
        previous_state=payment.state,
        state=state,
        event=event,
        rail=payment.rail,
        direction=payment.direction,
        rail_reference=payment.rail_reference,
        on_us=payment.on_us,
        original_payment_id=payment.original_id,
        precautionary=payment.precautionary,
        by_bank=payment.by_bank,
        suspense_reference=payment.suspense_reference,
        order=payment.order if payment.state == NEW else None,
        description=payment.order.description if state in (VALIDATED, SETTLED) else "",
        message=message,
        scheme_time=scheme_time,
        reason_code=reason_code,
        detail=detail,
        doubt=doubt,
    )
    key = payment.payment_id
    unit.record(key, fact, amount_cents=payment.amount_cents, counterparty=payment.account_id)
    moved: Payment = unit[key]
    return moved


def evolve(payment: Payment | None, record: Record, fact: Message) -> Payment | None:
    if isinstance(fact, facts.PaymentTransitioned):
        return _enter(payment or _begin(record, fact), record.record_time, fact)
    if payment is None:
        return None
    match fact:
        case facts.OrderResent():
            return replace(payment, copy_count=payment.copy_count + 1)
        case facts.OrderRepeated():
            return replace(payment, owes_answer=payment.dispatch_time is not None)
        case facts.AnswerRepeated():
            return replace(payment, owes_answer=False)
        case facts.ReturnTracked(outcome=outcome, amount_cents=cents):
            began, settled = outcome == pb.OUTCOME_PENDING, outcome == pb.OUTCOME_SUCCEEDED
            return replace(
                payment,
                returning_cents=payment.returning_cents + (cents if began else -cents),
                returned_cents=payment.returned_cents + (cents if settled else 0),
            )
    return payment


def _begin(record: Record, fact: facts.PaymentTransitioned) -> Payment:
    return Payment(
        payment_id=record.key,
        account_id=record.counterparty,
        amount_cents=record.amount_cents,
        rail=fact.rail,
        direction=fact.direction,
        rail_reference=fact.rail_reference,
        order=fact.order,
        on_us=fact.on_us,
        original_id=fact.original_payment_id,
        precautionary=fact.precautionary,
        by_bank=fact.by_bank,
        suspense_reference=fact.suspense_reference,
        adopted=fact.event == on.HISTORY_LOST,
        person=record.person,
        trace=record.trace,
        create_time=record.record_time,
        start_time=_scheme_time(fact, record.record_time),
    )


def _enter(payment: Payment, now: datetime, fact: facts.PaymentTransitioned) -> Payment:
    if fact.state == RECEIVED:
        return replace(payment, state=RECEIVED, state_time=now, reject_code=fact.reason_code)
    changes: dict[str, Any] = {}
    if fact.state == VALIDATED:
        changes = {"start_time": now, "counts_against_limits": True}
    elif fact.event == on.ORDER_SENT or (payment.state == RECEIVED and fact.event in _ANSWERS):
        changes = {"dispatch_time": now, "copy_count": 1}
    elif fact.state == SETTLED:
        changes = {"settle_time": _scheme_time(fact, now), "on_us": fact.on_us}
    elif fact.event == on.CREDIT_POSTED:
        changes = {"in_suspense": fact.detail == IN_SUSPENSE}
    return replace(
        payment, state=fact.state, state_time=now, reason_code=fact.reason_code, **changes
    )


def _scheme_time(fact: facts.PaymentTransitioned, otherwise: datetime) -> datetime:
    return fact.scheme_time.ToDatetime(UTC) if fact.HasField("scheme_time") else otherwise
