"""The rails that payments travel on."""

from collections.abc import Mapping

from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.rails.base import Rail
from lastro_payments.domain.rails.boleto import BoletoRail
from lastro_payments.domain.rails.pix import PixRail

RAILS: Mapping[pb.Rail.ValueType, Rail] = {pb.RAIL_PIX: PixRail(), pb.RAIL_BOLETO: BoletoRail()}


def rail_of(payment: Payment) -> Rail:
    return RAILS[payment.rail]


def rail_id_of_reference(rail_reference: str) -> pb.Rail.ValueType:
    for rail_id, rail in RAILS.items():
        if rail_reference.startswith(rail.reference_prefixes):
            return rail_id
    raise ValueError(f"no rail has references like {rail_reference!r}")
