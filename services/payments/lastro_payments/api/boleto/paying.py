"""QuoteBoleto and PayBoleto."""

from collections.abc import Awaitable
from copy import deepcopy

from lastro.accounts.v1.resources_pb2 import PERMISSION_DEBIT
from lastro.ids import resolve_account
from lastro.payments import states
from lastro.payments.v1 import boleto_pb2 as pb
from lastro.payments.v1.facts_pb2 import PaymentTransitioned
from lastro_payments.adapters.boleto.clearing import (
    Clearing,
    is_card_bill,
    read_barcode,
    require_payable,
)
from lastro_payments.api.commands import command_rpc, fact_of, fail_unless_replayed
from lastro_payments.api.permissions import Permissions
from lastro_payments.api.privacy import mask_party
from lastro_payments.domain.boleto import boletos
from lastro_payments.domain.boleto.claims import WantedClaim
from lastro_payments.domain.model import PaymentCommand
from lastro_payments.domain.payment import requested_id
from lastro_payments.store import boleto_claims
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.db.batch_loader import BatchLoader
from lastro_runtime.domain import CallContext, Record


class Boletos:
    def __init__(
        self, payment_log: PaymentLog, permissions: Permissions, clearing: Clearing
    ) -> None:
        self._permissions = permissions
        self._quotes = BatchLoader(clearing.quotes)
        pay = command_rpc(payment_log, self._build, _accepted, pb.PayBoletoResponse)
        self.pay_boleto = pay.one
        self.batch_pay_boleto = pay.many(pb.BatchPayBoletoResponse)

    async def quote_boleto(
        self, request: pb.QuoteBoletoRequest, context: CallContext
    ) -> pb.QuoteBoletoResponse:
        quote = require_payable(await self._quotes.get(read_barcode(request.line)))
        if context.customer:
            quote = deepcopy(quote)  # Others who asked about this boleto share it.
            mask_party(quote.boleto.beneficiary)
        return quote

    def _build(self, request: pb.PayBoletoRequest, person: str) -> Awaitable[PaymentCommand]:
        account_id = request.account_id = resolve_account(request.account_id)
        request.line = read_barcode(request.line)
        payment_id = requested_id(account_id, request.request_id)
        return fail_unless_replayed(payment_id, self._plan(request, payment_id, person))

    async def _plan(
        self, request: pb.PayBoletoRequest, payment_id: str, person: str
    ) -> PaymentCommand:
        payer = await self._permissions.require_use(request.account_id, person, PERMISSION_DEBIT)
        payer.require_pays_boletos()
        quote = require_payable(await self._quotes.get(request.line))
        payment = boletos.payment_of(payment_id, request, quote)
        barcode = request.line
        claim = WantedClaim(
            payment.account_id, barcode, payment.amount_cents, is_card_bill(barcode)
        )
        return boleto_claims.claim_and_initiate(payment, claim)


def _accepted(record: Record, response: pb.PayBoletoResponse) -> None:
    response.payment_id, response.amount_cents = record.key, record.amount_cents
    response.rail_reference = fact_of(record, PaymentTransitioned).rail_reference
    # `record` is INITIATED. The same commit took the payment on to VALIDATED.
    response.state, response.version = states.VALIDATED, record.version + 1
