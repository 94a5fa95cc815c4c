"""Takes the card's secrets out of each message, and has the card's owner decide on it."""

import hmac

from lastro.cards.references import derive_token
from lastro.cards.v1.peers_pb2 import TokenizedMessage
from lastro.cards.v1.resources_pb2 import Merchant
from lastro_cards.adapters.forwarder import Forwarder
from lastro_cards.adapters.issuer import Issuer
from lastro_cards.adapters.vault import Vault
from lastro_rails.iso8583 import Balances, Code, Kind, Request, Response


class Router:
    def __init__(self, vault: Vault, forwarder: Forwarder, issuer: Issuer) -> None:
        self._vault = vault
        self._forwarder = forwarder
        self._issuer = issuer

    async def answer(self, request: Request) -> Response:
        if request.kind in (Kind.ECHO, Kind.NETWORK_MANAGEMENT):
            return request.answer(Code.APPROVED)
        message = await self._tokenize(request)
        answer = await self._forwarder.ask_owner(message)
        if answer is None:
            # Safe even if the owner has decided too: each step of a purchase commits only once.
            answer = await self._issuer.answer(message)
        balances = None
        if answer.HasField("balances"):
            balances = Balances(answer.balances.posted_cents, answer.balances.available_cents)
        return request.answer(Code(answer.code), answer.approval_code, balances)

    async def _tokenize(self, request: Request) -> TokenizedMessage:
        known_token = await self._vault.tokenize(request.number)
        # An unknown number gets a token that was never issued, which says nothing about it.
        token = known_token or derive_token("unknown", request.retrieval_reference.upper())
        message = TokenizedMessage(
            kind=request.kind,
            card_token=token,
            card_is_known=bool(known_token),
            rail_reference=request.reference,
            original_rail_reference=request.original_reference,
            amount_cents=request.amount_cents,
            transaction_amount=request.foreign_amount or request.amount_cents,
            merchant=Merchant(name=request.merchant_name, category=request.merchant_category),
            expiry=request.expiry,
            final=request.final,
            declined=request.declined,
            remaining_cents=request.remaining_cents,
            remaining_transaction_amount=request.remaining_transaction_amount,
        )
        if request.security_code:
            right_code = self._vault.security_code(token)
            message.security_code_is_right = hmac.compare_digest(request.security_code, right_code)
        return message
