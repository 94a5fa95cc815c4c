"""A merchant, who sends the messages that a sale's fate calls for."""

import asyncio
import secrets
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from itertools import count

from msgspec.structs import replace

from lastro.errors import OutcomeUnknown
from lastro_rails.iso8583 import Code, Kind, Request, Response
from lastro_sandbox.cards.control import Receipt, Sale
from lastro_sandbox.cards.fates import Fate
from lastro_sandbox.cards.network import Network

LATE = timedelta(days=8)
TIP_PERCENT = 15
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_GENERAL_MERCHANDISE = "5399"


class Checkout:
    def __init__(self, network: Network, sale: Sale) -> None:
        seed = sale.request_id or secrets.token_hex()
        reference = "".join([_ALPHABET[byte % 32] for byte in sha256(seed.encode()).digest()[:12]])
        self._receipt = Receipt(reference)
        self._network = network
        self._sale = sale
        self._traces = count(1)

    async def play(self) -> Receipt:
        whole, fate = self._sale.amount_cents, self._sale.fate
        half = (whole + 1) // 2
        if fate is Fate.OFFLINE:
            await self._capture(whole)
            return self._receipt

        asked = self._message(Kind.AUTHORIZATION, half if fate is Fate.INCREMENTAL else whole)
        if fate is Fate.REVERSAL_FIRST:
            await self._advise(self._reversal(asked))
        if not await self._authorize(asked):
            return self._receipt

        match fate:
            case Fate.OK | Fate.DUPLICATE:
                await self._capture(whole)
            case Fate.INCREMENTAL:
                more = self._message(Kind.AUTHORIZATION, whole - half)
                increased = whole > half and await self._authorize(more)
                await self._capture(whole if increased else half)
            case Fate.PARTIAL:
                await self._capture(half)
            case Fate.SPLIT:
                await self._capture(whole - half, final=False)
                await self._capture(half)
            case Fate.TIP:
                await self._capture(whole + whole * TIP_PERCENT // 100)
            case Fate.LATE:
                await self._network.send_later(self._message(Kind.CAPTURE, whole), LATE)
            case Fate.REVERSED:
                await self._advise(self._reversal(asked))
            case Fate.PARTLY_REVERSED:
                await self._advise(self._reversal(asked, remaining_cents=half))
                await self._capture(half)
            case Fate.PARTLY_REFUNDED:
                await self._capture(whole)
                await self._advise(self._message(Kind.REFUND, half))
        return self._receipt

    async def _authorize(self, request: Request) -> bool:
        """If the issuer does not answer, the network declines, and reverses any hold."""
        response = request.answer(Code.ISSUER_UNAVAILABLE)
        if not await self._timed_out_before(request):
            try:
                response = await self._send(request)
            except OutcomeUnknown:
                await self._network.send_later(self._timeout_reversal(request))
        self._receipt.response_code = response.code
        self._receipt.approval_code = response.approval_code or self._receipt.approval_code
        return response.code == Code.APPROVED

    async def _timed_out_before(self, request: Request) -> bool:
        """Whether this sale is a repeat, of one that the network has already declined."""
        if not self._sale.request_id:
            return False
        return await self._network.advices.has(self._timeout_reversal(request))

    async def _capture(self, amount_cents: int, *, final: bool = True) -> None:
        if amount_cents:
            await self._advise(self._message(Kind.CAPTURE, amount_cents, final=final))

    async def _advise(self, advice: Request) -> None:
        with suppress(OutcomeUnknown):  # It has happened all the same, and will be forwarded.
            if (await self._send(advice)).code == Code.DUPLICATE:
                self._receipt.response_code = Code.DUPLICATE
                return
        if advice.kind is Kind.CAPTURE:
            self._receipt.captured_cents += advice.amount_cents
        elif advice.kind is Kind.REFUND:
            self._receipt.refunded_cents += advice.amount_cents

    async def _send(self, request: Request) -> Response:
        if self._sale.fate is not Fate.DUPLICATE:
            return await self._network.send(request)
        copies = self._network.send(request), self._network.send(request, repeat=True)
        return (await asyncio.gather(*copies))[-1]

    def _timeout_reversal(self, original: Request) -> Request:
        reversal = self._reversal(original)
        return replace(reversal, trace_number=f"9{original.trace_number[1:]}")

    def _reversal(self, original: Request, remaining_cents: int = 0) -> Request:
        return replace(
            original,
            kind=Kind.REVERSAL,
            original_trace_number=original.trace_number,
            remaining_cents=remaining_cents,
            expiry="",
            security_code="",
        )

    def _message(self, kind: Kind, amount_cents: int, *, final: bool = True) -> Request:
        card, is_authorization = self._sale.card, kind is Kind.AUTHORIZATION
        return Request(
            kind=kind,
            trace_number=f"{next(self._traces):06}",
            retrieval_reference=self._receipt.purchase_reference,
            number=card.number,
            expiry=card.expiry if is_authorization else "",
            security_code=card.security_code if is_authorization else "",
            amount_cents=amount_cents,
            merchant_name=self._sale.merchant,
            merchant_category=_GENERAL_MERCHANDISE,
            final=final,
        )
