"""What is particular to paying a boleto: the amount, the order's key, and money sent back."""

from datetime import datetime
from typing import Any, NamedTuple

from lastro.errors import InvalidRequest
from lastro.ids import derive_id
from lastro.money import format_reais
from lastro.payments import events as on
from lastro.payments import states
from lastro.payments.errors import BoletoAmountRefused
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.boleto_pb2 import PayBoletoRequest, QuoteBoletoResponse
from lastro_payments.domain import verdicts
from lastro_payments.domain.boleto.claims import Claimant, WantedClaim
from lastro_payments.domain.endings import contradict, settle, track_return
from lastro_payments.domain.payment import Payment, transition
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.domain.sending import require_new
from lastro_runtime.domain import UnitOfWork


class BoletoReturn(NamedTuple):
    rail_reference: str
    original_reference: str
    amount_cents: int
    scheme_time: datetime
    reason: str


def payment_of(payment_id: str, request: PayBoletoRequest, quote: QuoteBoletoResponse) -> Payment:
    cents = _amount(request.amount_cents, quote)
    # With the content in it, no key can stand for two orders, even after a restore from backup.
    key = derive_id(payment_id, quote.boleto.barcode, str(cents))
    return Payment(
        payment_id=payment_id,
        account_id=request.account_id,
        amount_cents=cents,
        rail=pb.RAIL_BOLETO,
        direction=pb.DIRECTION_OUT,
        rail_reference=f"B{key.upper()}",
        order=facts.Order(description=request.description or "Boleto", boleto=quote.boleto),
    )


def initiate(
    unit: UnitOfWork[Any], payment: Payment, claim: WantedClaim, claimants: list[Claimant]
) -> None:
    require_new(unit, payment.payment_id)
    claim.require_free(claimants, unit.now)
    transition(unit, transition(unit, payment, on.REQUESTED), on.CHECKS_PASSED)
    unit.record(claim.key, facts.BoletoClaimed(payment_id=payment.payment_id))


def commit_order(unit: UnitOfWork[Any], payment: Payment) -> Payment | None:
    """Before the call; None if it must not leave. Repeats need no count: a key is paid once."""
    return transition(unit, payment, on.ORDER_SENT) if payment.allows(on.ORDER_SENT) else None


def return_id(account_id: str, rail_reference: str) -> str:
    return derive_id("boleto return", rail_reference, beside=account_id)


def take_back(
    unit: UnitOfWork[Any], original: Payment, sent: BoletoReturn, rules: PaymentRules
) -> None:
    """Credits only what the customer was debited. Anything else is for a person to look at."""
    if verdicts.may_have_left(unit, original):
        original = verdicts.doubt_unsent(unit, original, rules)
    if original.allows(on.SETTLEMENT_REPORTED):
        settle(unit, original, on.SETTLEMENT_REPORTED, detail="it was sent back, so it was paid")
        original = unit[original.payment_id]
    if not original.allows(on.ALL_RETURNED) or sent.amount_cents != original.amount_cents:
        held = f"{format_reais(original.amount_cents)}, {states.name_of(original.state)}"
        detail = f"{_describe_return(sent)}, and we have the payment as {held}"
        return contradict(unit, original, settled=True, detail=detail)
    credit = Payment(
        payment_id=return_id(original.account_id, sent.rail_reference),
        account_id=original.account_id,
        amount_cents=sent.amount_cents,
        rail=pb.RAIL_BOLETO,
        direction=pb.DIRECTION_IN,
        rail_reference=sent.rail_reference,
        order=facts.Order(description="Boleto sent back", boleto=original.order.boleto),
        original_id=original.payment_id,
    )
    track_return(unit, credit, pb.OUTCOME_PENDING)
    credit = transition(
        unit, credit, on.ORDER_RECEIVED, scheme_time=sent.scheme_time, detail=sent.reason
    )
    settle(unit, credit, on.SETTLEMENT_REPORTED, scheme_time=sent.scheme_time)


def about_nothing(sent: BoletoReturn) -> facts.VerdictContradicted:
    return facts.VerdictContradicted(
        rail=pb.RAIL_BOLETO,
        rail_reference=sent.original_reference,
        settled=True,
        detail=f"{_describe_return(sent)}, and we know no such payment",
    )


def _describe_return(sent: BoletoReturn) -> str:
    return (
        f"the clearing house sent back {format_reais(sent.amount_cents)} as {sent.rail_reference}"
    )


def _amount(asked_cents: int, quote: QuoteBoletoResponse) -> int:
    least, most = quote.min_amount_cents, quote.max_amount_cents
    if not (cents := asked_cents or quote.amount_cents):
        raise InvalidRequest("this boleto leaves the amount to the payer: give one")
    if not least <= cents <= most:
        allowed = " to ".join(map(format_reais, sorted({least, most})))
        raise BoletoAmountRefused(
            f"this boleto takes {allowed} today, not {format_reais(cents)}",
            min_amount_cents=least,
            max_amount_cents=most,
        )
    return cents
