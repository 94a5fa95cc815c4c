"""Recording a payment's change of state. Every `PaymentTransitioned` is written here."""

from datetime import datetime

from lastro.payments import ledger_actions as ledger
from lastro.payments import states
from lastro.payments.events import Event
from lastro.payments.ledger_actions import LedgerAction
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.domain.model import PaymentsUnitOfWork, payment_at
from lastro_payments.domain.payment import Payment

_NEED_NO_DESCRIPTION = {ledger.NONE, ledger.RELEASE, ledger.RELEASE_IF_HELD}


def transition(
    unit: PaymentsUnitOfWork,
    payment: Payment,
    event: Event,
    *,
    message: pb.MessageRef | None = None,
    scheme_time: datetime | None = None,
    reason_code: str = "",
    detail: str = "",
    doubt: facts.Doubt | None = None,
) -> Payment:
    """Returns the payment as it is afterwards. To end one, use `endings.settle` or `reject`."""
    lifecycle = payment.lifecycle
    state = lifecycle.next(payment.state, event)
    action = lifecycle.ledger_action(payment.state, event)
    fact = facts.PaymentTransitioned(
        previous_state=payment.state,
        state=state,
        event=event,
        ledger_action=_adapt(action, payment),
        outcome=states.outcome_of(state),
        may_hold=states.may_hold(state),
        rail=payment.rail,
        direction=payment.direction,
        rail_reference=payment.rail_reference,
        on_us=payment.on_us,
        original_payment_id=payment.original_id,
        precautionary=payment.precautionary,
        by_bank=payment.by_bank,
        suspense_reference=payment.suspense_reference,
        order=payment.order if payment.state == states.NEW else None,
        description="" if action in _NEED_NO_DESCRIPTION else payment.order.description,
        message=message,
        scheme_time=scheme_time,
        reason_code=reason_code,
        detail=detail,
        doubt=doubt,
    )
    key = payment.payment_id
    unit.record(key, fact, amount_cents=payment.amount_cents, counterparty=payment.account_id)
    return payment_at(unit, key)


def _adapt(action: LedgerAction, payment: Payment) -> LedgerAction:
    """A row names the action for an ordinary payment. These four kinds need a variant of it."""
    if payment.suspense_reference:  # The money is in suspense, so there is no hold.
        return ledger.PAY_FROM_SUSPENSE if action == ledger.CAPTURE else ledger.NONE
    if payment.precautionary and payment.outbound:
        # It returns money that is under its original's block, which stays if the return fails.
        return ledger.CAPTURE_BLOCK if action == ledger.CAPTURE else ledger.NONE
    if payment.precautionary and action == ledger.CREDIT:
        return ledger.CREDIT_AND_HOLD
    if payment.by_bank and action == ledger.HOLD:
        return ledger.HOLD_FOR_BANK
    return action
