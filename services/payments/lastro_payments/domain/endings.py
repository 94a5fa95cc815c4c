"""The two ways that a payment ends, with all that follows from each inside payments."""

from typing import Any

from lastro.errors import Unavailable
from lastro.payments import events as on
from lastro.payments.events import Event
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.domain.payment import Payment, transition
from lastro_payments.domain.pix import limits
from lastro_payments.domain.rules import PaymentRules
from lastro_runtime.domain import UnitOfWork


def settle(unit: UnitOfWork[Any], payment: Payment, event: Event, **how: Any) -> None:
    payment = transition(unit, payment, event, **how)
    _show_returns(unit, payment)  # One may have overtaken the verdict.
    if payment.original_id:
        track_return(unit, payment, pb.OUTCOME_SUCCEEDED)
        _show_returns(unit, unit[payment.original_id])


def reject(
    unit: UnitOfWork[Any], payment: Payment, event: Event, rules: PaymentRules, **how: Any
) -> None:
    transition(unit, payment, event, **how)
    if payment.is_return:
        if payment.original_id and not payment.reject_code:
            track_return(unit, payment, pb.OUTCOME_FAILED)
    elif payment.rail == pb.RAIL_PIX and payment.counts_against_limits:
        limits.give_back(unit, payment, rules)
    if payment.returned_cents:
        detail = "the payment failed, yet part of it has already been returned to us"
        contradict(unit, unit[payment.payment_id], settled=False, detail=detail)


def require_posted(payment: Payment) -> None:
    """Its outcome already reads succeeded, so what must wait for the credit is not refused."""
    if payment.allows(on.CREDIT_POSTED):
        raise Unavailable("the ledger has yet to post this payment; nothing was done")


def track_return(unit: UnitOfWork[Any], the_return: Payment, outcome: pb.Outcome.ValueType) -> None:
    tracked = facts.ReturnTracked(
        return_payment_id=the_return.payment_id,
        amount_cents=the_return.amount_cents,
        outcome=outcome,
    )
    unit.record(the_return.original_id, tracked)


def contradict(
    unit: UnitOfWork[Any],
    payment: Payment,
    *,
    settled: bool,
    detail: str,
    message: pb.MessageRef | None = None,
) -> None:
    fact = facts.VerdictContradicted(
        rail=payment.rail,
        rail_reference=payment.rail_reference,
        state=payment.state,
        settled=settled,
        message=message,
        detail=detail,
    )
    cents, account_id = payment.amount_cents, payment.account_id
    unit.record(payment.payment_id, fact, amount_cents=cents, counterparty=account_id)


def _show_returns(unit: UnitOfWork[Any], original: Payment) -> None:
    whole = original.returned_cents == original.amount_cents
    event = on.ALL_RETURNED if whole else on.PART_RETURNED
    if original.returned_cents and original.allows(event):
        transition(unit, original, event)
    elif original.returned_cents and original.reason_code:
        detail = "a return settled, yet the payment that it returns had failed"
        contradict(unit, original, settled=True, detail=detail)
