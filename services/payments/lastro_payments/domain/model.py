"""The kinds of key in the payments log, and which facts build each."""

from typing import TypeAlias

from google.protobuf.message import Message
from msgspec.structs import replace

from lastro.payments.catalog import PAYMENTS
from lastro.payments.v1 import facts_pb2 as facts
from lastro_payments.domain import payment
from lastro_payments.domain.boleto.claims import Claim
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.pix import limits, operations
from lastro_payments.domain.pix.limits import Allowance
from lastro_payments.domain.pix.operations import SpiOperation
from lastro_payments.domain.rules import RESOLUTION_LIFETIME
from lastro_payments.domain.sending import Resolution
from lastro_runtime.domain import Command, Model, Record

State: TypeAlias = Payment | Allowance | Resolution | SpiOperation | Claim | None
"""None for a key with no facts, or whose facts no decision depends on."""
PaymentCommand: TypeAlias = Command[State]

_OPERATION_REQUESTS = (facts.QueryQueued, facts.IndirectChangeRequested, facts.LiquidityRequested)


def evolve(state: State, record: Record, fact: Message) -> State:
    match state:
        case Payment():
            return payment.evolve(state, record, fact)
        case Allowance():
            return limits.evolve(state, fact)
        case SpiOperation():
            return operations.evolve(state, fact)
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
    if isinstance(fact, _OPERATION_REQUESTS):
        return operations.evolve(SpiOperation(record.key, record.record_time), fact)
    return None


MODEL = Model[State](PAYMENTS, State, lambda _: None, evolve, snapshot_format=2)
