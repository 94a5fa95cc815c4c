"""How a payment that may have moved money ends: by the rail's word, or by proof. Never by time."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from lastro.payments import events as on
from lastro.payments import states
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro.reconciler.v1.facts_pb2 import EVIDENCE_KIND_ENTRY_REJECTED, PaymentResolved
from lastro_payments.domain.endings import contradict, reject, settle
from lastro_payments.domain.payment import Payment, predates_restore, transition
from lastro_payments.domain.rules import ID_LIFETIME, PaymentRules
from lastro_runtime.domain import UnitOfWork

_UNKNOWN_COPIES = 2
"""Stands for any number, so that no rejection is taken to answer the only one."""


class Verdict(NamedTuple):
    rail_reference: str
    direction: pb.Direction.ValueType
    """ACSC is about a payment out and ACCC about one in. A rejection does not say."""
    settled: bool
    message: pb.MessageRef | None
    scheme_time: datetime
    reason_code: str = ""
    detail: str = ""
    source: str = "the SPI"


def apply(unit: UnitOfWork[Any], payment: Payment, verdict: Verdict, rules: PaymentRules) -> None:
    message, time = verdict.message, verdict.scheme_time
    payment = _make_up_for_restore(unit, payment, rules)
    if verdict.settled and payment.allows(on.SETTLEMENT_REPORTED):
        settle(unit, payment, on.SETTLEMENT_REPORTED, message=message, scheme_time=time)
    elif verdict.settled or not payment.allows(on.REJECTION_REPORTED):
        _compare(unit, payment, verdict.settled, verdict.source, message)
    elif _copies(unit, payment) > 1:
        # It does not say which copy it answers, and the other may have settled.
        doubted = facts.RejectionDoubted(message=message, reason_code=verdict.reason_code)
        unit.record(payment.payment_id, doubted)
    else:
        why = {"reason_code": verdict.reason_code, "detail": verdict.detail}
        reject(
            unit, payment, on.REJECTION_REPORTED, rules, message=message, scheme_time=time, **why
        )


def about_nothing(verdict: Verdict) -> facts.VerdictContradicted:
    return facts.VerdictContradicted(
        rail=pb.RAIL_PIX,
        rail_reference=verdict.rail_reference,
        settled=True,
        message=verdict.message,
        detail="the SPI says that it settled, and we know no such payment",
    )


def resolve(
    unit: UnitOfWork[Any], payment: Payment, resolved: PaymentResolved, rules: PaymentRules
) -> None:
    evidence = resolved.evidence
    cited = pb.MessageRef(hash=evidence.message_hashes[0]) if evidence.message_hashes else None
    how = {"message": cited, "detail": evidence.summary}
    payment = _make_up_for_restore(unit, payment, rules)
    if payment.allows(on.VERDICT_OVERDUE) and predates_restore(unit, payment):
        payment = doubt(unit, payment, rules)  # As it was, or the reconciler would not answer.
    if payment.state != states.INDETERMINATE:
        _compare(unit, payment, resolved.settled, "the reconciler", cited)
    elif resolved.settled:
        time = resolved.settle_time.ToDatetime(UTC) if resolved.HasField("settle_time") else None
        settle(unit, payment, on.SETTLEMENT_PROVED, scheme_time=time, **how)
    elif evidence.kind == EVIDENCE_KIND_ENTRY_REJECTED and payment.copy_count > 1:
        doubted = facts.RejectionDoubted(message=cited, reason_code=resolved.reason_code)
        unit.record(payment.payment_id, doubted)
    else:
        code = resolved.reason_code or "NOT_SETTLED"
        reject(unit, payment, on.REJECTION_PROVED, rules, reason_code=code, **how)


def verdict_deadline(payment: Payment, rules: PaymentRules) -> datetime:
    return payment.state_time + rules.times[payment.pix.channel].verdict


def doubt(unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules) -> Payment:
    known = facts.Doubt(
        copy_count=_copies(unit, payment),
        window_open_time=(
            payment.earliest_time if predates_restore(unit, payment) else payment.dispatch_time
        ),
        window_close_time=window_close_time(payment, rules),
    )
    return transition(unit, payment, on.VERDICT_OVERDUE, doubt=known)


def may_have_left(unit: UnitOfWork[Any], payment: Payment) -> bool:
    """Though the log shows it as unsent."""
    unsent = payment.state in (states.SCHEDULED, states.VALIDATED, states.RESERVED)
    return unsent and not payment.on_us and predates_restore(unit, payment)


def doubt_unsent(unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules) -> Payment:
    """From here on, only the counterparty's evidence ends it."""
    known = facts.Doubt(
        copy_count=_UNKNOWN_COPIES,
        window_open_time=payment.earliest_time,
        window_close_time=window_close_time(payment, rules),
    )
    began = payment.start_time if payment.state == states.NEW else None
    detail = "the log was restored, so the order may have left"
    return transition(unit, payment, on.HISTORY_LOST, doubt=known, detail=detail, scheme_time=began)


def window_close_time(payment: Payment, rules: PaymentRules) -> datetime | None:
    """Only a payment of high priority has a deadline that counts from a time that we know."""
    if payment.rail == pb.RAIL_BOLETO:  # Only a confirmed cancellation closes it.
        return None
    limit = rules.times[payment.pix.channel].settlement
    if payment.order.HasField("acceptance_time"):
        return payment.order.acceptance_time.ToDatetime(UTC) + limit
    if payment.outbound and payment.pix.channel == pb.CHANNEL_PRIMARY and not payment.is_return:
        return payment.start_time + limit
    stamp = payment.rail_reference[9:21]
    try:
        id_time = datetime.strptime(stamp, "%Y%m%d%H%M").replace(tzinfo=UTC)
    except ValueError:  # The SPI let it through, so it is at most this far ahead.
        id_time = payment.create_time + ID_LIFETIME
    return id_time + ID_LIFETIME + limit


def _make_up_for_restore(unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules) -> Payment:
    """A verdict shows that our order, or our answer, did leave."""
    if may_have_left(unit, payment):
        return doubt_unsent(unit, payment, rules)
    unanswered = payment.state == states.RECEIVED and payment.allows(on.CHECKS_PASSED)
    if unanswered and not payment.reject_code and predates_restore(unit, payment):
        return transition(
            unit, payment, on.CHECKS_PASSED, detail="our answer was lost in a restore"
        )
    return payment


def _copies(unit: UnitOfWork[Any], payment: Payment) -> int:
    """Of our order, at the SPI. A boleto's key is paid once, however many there are."""
    if payment.outbound and payment.rail == pb.RAIL_PIX and predates_restore(unit, payment):
        return max(payment.copy_count, _UNKNOWN_COPIES)
    return payment.copy_count


def _compare(
    unit: UnitOfWork[Any],
    payment: Payment,
    settled: bool,
    source: str,
    message: pb.MessageRef | None,
) -> None:
    """A repeat is ignored. So is the rejection of a second copy, which the first outlived."""
    outcome = states.outcome_of(payment.state)
    if outcome == (pb.OUTCOME_SUCCEEDED if settled else pb.OUTCOME_FAILED):
        return
    if not settled and _copies(unit, payment) > 1:
        unit.record(payment.payment_id, facts.RejectionDoubted(message=message))
        return
    said = "settled" if settled else "did not settle"
    detail = f"{source} says that it {said}, and we have it as {states.name_of(payment.state)}"
    contradict(unit, payment, settled=settled, detail=detail, message=message)
