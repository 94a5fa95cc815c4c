"""The kinds of key in the payments log, and which facts build each."""

from typing import TypeAlias

from google.protobuf.message import Message
from msgspec.structs import replace

from lastro.payments.catalog import PAYMENTS
from lastro.payments.v1 import facts_pb2 as facts
from lastro_payments.domain import errands, limits, payment
from lastro_payments.domain.claims import Claim
from lastro_payments.domain.errands import Errand
from lastro_payments.domain.limits import Allowance
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.policy import RESOLUTION_LIFETIME
from lastro_payments.domain.sending import Resolution
from lastro_runtime.domain import Command, Model, Record

State: TypeAlias = Payment | Allowance | Resolution | Errand | Claim | None
"""None for a key with no facts, or whose facts no decision depends on."""
Order: TypeAlias = Command[State]

_ERRANDS = (facts.QueryQueued, facts.IndirectChangeRequested, facts.LiquidityRequested)


def evolve(state: State, record: Record, fact: Message) -> State:
    match state:
        case Payment():
            return payment.evolve(state, record, fact)
        case Allowance():
            return limits.evolve(state, fact)
        case Errand():
            return errands.evolve(state, fact)
        case Resolution():
            return replace(state, used=True)
    if isinstance(fact, facts.PaymentTransitioned):
        return payment.evolve(None, record, fact)
    if isinstance(fact, facts.AllowanceUsed | facts.PixLimitsSet):
        return limits.evolve(None, fact)
    if isinstance(fact, facts.PixKeyResolved):
        return Resolution(fact.pix, record.record_time + RESOLUTION_LIFETIME)
    if isinstance(fact, facts.BoletoClaimed):
        return Claim(fact.payment_id)
    if isinstance(fact, _ERRANDS):
        return errands.evolve(Errand(record.key, record.record_time), fact)
    return None


MODEL = Model[State](PAYMENTS, State, lambda _: None, evolve, snapshot_format=2)
