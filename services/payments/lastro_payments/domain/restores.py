"""What the ledger did for a payment, in a tail that this log has lost."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from lastro.accounts.v1.facts_pb2 import HoldPlaced
from lastro.payments import events as on
from lastro.payments import states
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.domain import verdicts
from lastro_payments.domain.endings import contradict, reject, settle
from lastro_payments.domain.payment import Payment, transition
from lastro_payments.domain.rules import PaymentRules
from lastro_runtime.domain import UnitOfWork


def adopt(
    unit: UnitOfWork[Any],
    account_id: str,
    hold: HoldPlaced,
    hold_time: datetime,
    rules: PaymentRules,
) -> None:
    """Only a payment can end its hold, so one that was lost whole is made again, in doubt."""
    reference, order = hold.memo.rail_reference, facts.Order(description=hold.memo.description)
    is_boleto = reference.startswith("B")
    if is_boleto:
        order.boleto.SetInParent()
    else:  # Its channel is unknown, and this one has the longer window.
        order.pix.end_to_end_id, order.pix.channel = reference, pb.CHANNEL_SECONDARY
    payment = Payment(
        payment_id=hold.reference,
        account_id=account_id,
        amount_cents=hold.held_cents,
        rail=pb.RAIL_BOLETO if is_boleto else pb.RAIL_PIX,
        direction=pb.DIRECTION_OUT,
        rail_reference=reference,
        order=order,
        create_time=hold_time,
        start_time=hold_time,
    )
    verdicts.doubt_unsent(unit, payment, rules)


def adopt_blocked(
    unit: UnitOfWork[Any], account_id: str, block: HoldPlaced, rules: PaymentRules
) -> None:
    """The same for a Pix that came in under a precautionary block, which nothing else can end."""
    reference, order = block.memo.rail_reference, facts.Order(description=block.memo.description)
    order.pix.end_to_end_id = reference
    payment = Payment(
        payment_id=block.reference,
        account_id=account_id,
        amount_cents=block.held_cents,
        direction=pb.DIRECTION_IN,
        rail_reference=reference,
        order=order,
        on_us=reference[1:9] == rules.ispb,  # An id names the bank that made it.
        precautionary=True,
    )
    transition(
        unit, payment, on.HISTORY_LOST, detail="the log was restored, and the ledger has its block"
    )


def follow_ledger(
    unit: UnitOfWork[Any], payment: Payment, *, captured: bool, rules: PaymentRules
) -> None:
    """The ledger ends a hold only on our word, so it still knows the verdict that we lost."""
    if not payment.outbound:
        _follow_block(unit, payment, captured=captured)
    elif captured and states.outcome_of(payment.state) == pb.OUTCOME_FAILED:
        contradict(unit, payment, settled=True, detail="it failed, yet the ledger had captured it")
    elif payment.on_us:
        _follow_on_us(unit, payment, captured=captured, rules=rules)
    else:
        _follow_on_rail(unit, payment, captured=captured, rules=rules)


def follow_capture_on_us(unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules) -> None:
    """An adopted Pix shows only now, by where its money went, that it never left the bank."""
    if payment.adopted and payment.allows(on.SETTLEMENT_PROVED):
        detail = "the ledger had already captured it"
        settle(unit, replace(payment, on_us=True), on.SETTLEMENT_PROVED, detail=detail)
    else:
        follow_ledger(unit, payment, captured=True, rules=rules)


def _follow_block(unit: UnitOfWork[Any], payment: Payment, *, captured: bool) -> None:
    """A return that is still in the log ends the block by itself."""
    if payment.state != states.BLOCKED or payment.returning_cents:
        return
    if captured:
        transition(unit, payment, on.ALL_RETURNED, detail="the ledger had already returned it")
    else:
        transition(unit, payment, on.BLOCK_RELEASED, detail="the ledger had already released it")


def _follow_on_us(
    unit: UnitOfWork[Any], payment: Payment, *, captured: bool, rules: PaymentRules
) -> None:
    """The payee's side is not made again. If the ledger lacks its credit, that is a break."""
    if not payment.allows(on.EXPIRED):
        return
    if not captured:
        reject(unit, payment, on.EXPIRED, rules, reason_code="EXPIRED")
        return
    for event in (on.CHECKS_PASSED, on.HOLD_PLACED):
        if payment.allows(event):
            payment = transition(unit, payment, event)
    settle(unit, payment, on.SETTLED_ON_US, detail="the ledger had already captured it")


def _follow_on_rail(
    unit: UnitOfWork[Any], payment: Payment, *, captured: bool, rules: PaymentRules
) -> None:
    if verdicts.may_have_left(unit, payment):
        payment = verdicts.doubt_unsent(unit, payment, rules)
    elif payment.allows(on.VERDICT_OVERDUE):
        payment = verdicts.doubt(unit, payment, rules)
    if payment.state != states.INDETERMINATE:
        return
    if captured:
        settle(unit, payment, on.SETTLEMENT_PROVED, detail="the ledger had already captured it")
    else:
        why = {"reason_code": "NOT_SETTLED", "detail": "the ledger had already released it"}
        reject(unit, payment, on.REJECTION_PROVED, rules, **why)
