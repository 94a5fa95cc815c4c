"""One payment at a time has a boleto. The claim is on the barcode's own key, so nothing races."""

from typing import Any

from msgspec import Struct

from lastro.ids import derive_id
from lastro.payments.errors import BoletoAlreadyPaid
from lastro.payments.v1 import facts_pb2 as facts
from lastro_runtime.domain import UnitOfWork


class Claim(Struct, frozen=True, tag=True):
    payment_id: str


def key_of(barcode: str) -> str:
    return derive_id("barcode", barcode)


def take(unit: UnitOfWork[Any], barcode: str, payment_id: str) -> None:
    if unit[key := key_of(barcode)] is not None:
        raise BoletoAlreadyPaid
    unit.record(key, facts.BoletoClaimed(payment_id=payment_id))


def free(unit: UnitOfWork[Any], barcode: str, payment_id: str) -> None:
    """A card bill's payment has no claim here, and must not end another's."""
    if unit[key := key_of(barcode)] == Claim(payment_id):
        unit.record(key, facts.BoletoFreed(payment_id=payment_id))
