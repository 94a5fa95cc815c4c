"""The boleto clearing house, in the domain's terms."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import TypeVar

from lastro.errors import InvalidRequest, Unavailable
from lastro.money import MAX_AMOUNT_CENTS
from lastro.payments import reasons
from lastro.payments.errors import BoletoAlreadyPaid, BoletoNotPayable
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.boleto_pb2 import QuoteBoletoResponse
from lastro.type.v1.party_pb2 import Party
from lastro_payments.domain.boleto.boletos import BoletoReturn
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.verdicts import Verdict
from lastro_payments.settings import PaymentsSettings
from lastro_rails import http
from lastro_rails.boleto import clearing, codes
from lastro_rails.boleto.clearing import MAX_ITEMS
from lastro_rails.errors import Malformed

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def read_barcode(line: str) -> str:
    try:
        return codes.decode(line).barcode
    except Malformed as problem:
        raise InvalidRequest(str(problem)) from None


def is_card_bill(barcode: str) -> bool:
    return codes.Boleto(barcode).card_bill


def require_payable(quote: clearing.Quote | None) -> QuoteBoletoResponse:
    if quote is None:
        raise Unavailable("the clearing house gave no quote for this boleto")
    if quote.refusal == "ALREADY_PAID":
        raise BoletoAlreadyPaid
    if quote.refusal:
        raise BoletoNotPayable(reasons.explain(quote.refusal).message_en, code=quote.refusal)
    return QuoteBoletoResponse(
        boleto=pb.BoletoDetails(
            barcode=quote.barcode,
            line=codes.Boleto(quote.barcode).line,
            beneficiary=Party(name=quote.beneficiary_name, tax_id=quote.beneficiary_tax_id),
            due_date=str(quote.due_date or ""),
            face_cents=quote.face_cents,
            fine_cents=quote.fine_cents,
            interest_cents=quote.interest_cents,
        ),
        amount_cents=quote.face_cents + quote.fine_cents + quote.interest_cents,
        min_amount_cents=quote.min_cents,
        max_amount_cents=min(quote.max_cents, MAX_AMOUNT_CENTS),
    )


class Clearing:
    """No failure of a call says anything about a payment, so each is just `Unavailable`."""

    def __init__(self, settings: PaymentsSettings) -> None:
        tls = http.tls_if_set(settings.boleto_tls_authorities_file, settings.boleto_tls_key_file)
        url, seconds = settings.boleto_clearing_url, settings.boleto_call_timeout_seconds
        self._house = clearing.ClearingHouse(url, tls, seconds)

    async def close(self) -> None:
        await self._house.close()

    async def quotes(self, barcodes: Collection[str]) -> dict[str, clearing.Quote]:
        return {
            quote.barcode: quote
            for quote in await _call_in_parts(self._house.quote, list(barcodes))
        }

    async def pay(self, payments: Sequence[Payment]) -> list[Verdict]:
        orders = [
            clearing.Order(each.rail_reference, each.order.boleto.barcode, each.amount_cents)
            for each in payments
        ]
        return list(map(_verdict, await _call_in_parts(self._house.pay, orders)))

    async def cancel(self, payments: Sequence[Payment]) -> list[Verdict]:
        keys = [payment.rail_reference for payment in payments]
        return list(map(_verdict, await _call_in_parts(self._house.cancel, keys)))

    async def acknowledge_and_fetch_returns(
        self, acknowledged: Sequence[BoletoReturn]
    ) -> list[BoletoReturn]:
        """The returns that wait for us. The same call acknowledges those already committed."""
        found = await _unless_unavailable(
            self._house.returns([each.rail_reference for each in acknowledged])
        )
        return [BoletoReturn(r.reference, r.key, r.amount_cents, r.time, r.reason) for r in found]


async def _call_in_parts(
    call: Callable[[Sequence[Item]], Awaitable[list[Answer]]], items: Sequence[Item]
) -> list[Answer]:
    parts = (call(items[start : start + MAX_ITEMS]) for start in range(0, len(items), MAX_ITEMS))
    return [answer for part in await _unless_unavailable(asyncio.gather(*parts)) for answer in part]


async def _unless_unavailable(call: Awaitable[Answer]) -> Answer:
    try:
        return await call
    except http.RequestFailed as failure:
        raise Unavailable(f"the boleto clearing house is unavailable: {failure}") from None


def _verdict(outcome: clearing.Outcome) -> Verdict:
    cancelled = outcome.status == "cancelled"
    return Verdict(
        outcome.key,
        pb.DIRECTION_OUT,
        settled=outcome.status == "paid",
        message=None,
        scheme_time=outcome.time,
        reason_code="" if outcome.status == "paid" else outcome.refusal or "NOT_SETTLED",
        detail="the clearing house confirmed the cancellation" if cancelled else "",
        source="the clearing house",
    )
