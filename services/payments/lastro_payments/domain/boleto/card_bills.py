"""A card bill has one line for good, so it is paid many times. Only a double tap is refused.

Its claim is on the barcode and the amount together, and lapses soon after its payment ends.
"""

from datetime import datetime, timedelta
from typing import Any

from lastro.ids import derive_id
from lastro.money import format_reais
from lastro.payments import events as on
from lastro.payments import states
from lastro.payments.errors import BoletoAlreadyPaid
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1.resources_pb2 import OUTCOME_PENDING
from lastro_payments.domain.boleto import claims
from lastro_payments.domain.payment import Payment, transition
from lastro_payments.domain.sending import require_new
from lastro_runtime.domain import UnitOfWork

_DOUBLE_TAP_MINUTES = 10


def claim_keys(payment: Payment) -> list[str]:
    """Its own, and the bare barcode's, where a log may hold the claim of an older payment."""
    return [_claim_key(payment), claims.key_of(payment.order.boleto.barcode)]


def initiate(unit: UnitOfWork[Any], payment: Payment, earlier_ids: list[str]) -> None:
    """`earlier_ids` had the claims just before this decision, and are among its keys."""
    require_new(unit, payment.payment_id)
    for claim in filter(None, (unit[key] for key in claim_keys(payment))):
        just_claimed = claim.payment_id not in earlier_ids
        if just_claimed or _repeats(payment, unit[claim.payment_id], unit.now):
            raise BoletoAlreadyPaid(
                f"{format_reais(payment.amount_cents)} of this bill is being paid, or just was; "
                f"the same amount can be paid again {_DOUBLE_TAP_MINUTES} minutes after it settles"
            )
    transition(unit, transition(unit, payment, on.REQUESTED), on.CHECKS_PASSED)
    unit.record(_claim_key(payment), facts.BoletoClaimed(payment_id=payment.payment_id))


def _claim_key(payment: Payment) -> str:
    return derive_id("card bill", payment.order.boleto.barcode, str(payment.amount_cents))


def _repeats(payment: Payment, earlier: Payment | None, now: datetime) -> bool:
    if earlier is None or earlier.amount_cents != payment.amount_cents:
        return False
    if earlier.state == states.SETTLED:
        return now < earlier.state_time + timedelta(minutes=_DOUBLE_TAP_MINUTES)
    return states.outcome_of(earlier.state) == OUTCOME_PENDING
