"""Answers the network. The card's number gives way to its token before anything else happens."""

import hmac
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from google.protobuf.message import Message

from lastro.accounts.errors import InsufficientFunds
from lastro.accounts.v1.accounts_pb2 import GetBalanceResponse
from lastro.accounts.v1.resources_pb2 import ACCOUNT_STATE_OPEN
from lastro.cards.references import derive_token
from lastro.cards.v1 import facts_pb2 as facts
from lastro.cards.v1 import resources_pb2 as resources
from lastro.errors import LastroError, Refusal, RequestIdReused, Transient
from lastro_cards.adapters.vault import Vault
from lastro_cards.domain import authorizations, checks, clearing
from lastro_cards.domain.card import Card, CardCommand
from lastro_cards.domain.checks import NO_REASON, DeclineReason, PresentedDetails
from lastro_cards.domain.purchase import Remainder
from lastro_cards.domain.spending import day_of
from lastro_cards.domain.steps import PurchaseMessage, step_cause
from lastro_cards.settings import CardsSettings
from lastro_rails.iso8583 import Balances, Code, Kind, Request, Response
from lastro_runtime.domain import Record
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.cache import decode_own
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.service import Service
from lastro_runtime.telemetry import tracing

CODES = {
    resources.DECLINE_REASON_INSUFFICIENT_FUNDS: Code.INSUFFICIENT_FUNDS,
    resources.DECLINE_REASON_LIMIT_EXCEEDED: Code.LIMIT_EXCEEDED,
    resources.DECLINE_REASON_CARD_FROZEN: Code.RESTRICTED_CARD,
    resources.DECLINE_REASON_CARD_CANCELLED: Code.CLOSED,
    resources.DECLINE_REASON_CARD_EXPIRED: Code.EXPIRED_CARD,
    resources.DECLINE_REASON_WRONG_EXPIRY: Code.EXPIRED_CARD,
    resources.DECLINE_REASON_WRONG_SECURITY_CODE: Code.WRONG_SECURITY_CODE,
    resources.DECLINE_REASON_ACCOUNT_UNUSABLE: Code.NOT_PERMITTED,
    resources.DECLINE_REASON_TOO_LATE: Code.INVALID_TRANSACTION,
    resources.DECLINE_REASON_TIMEOUT: Code.ISSUER_UNAVAILABLE,
    resources.DECLINE_REASON_UNKNOWN_CARD: Code.UNKNOWN_CARD,
    resources.DECLINE_REASON_PERSON_NOT_ALLOWED: Code.NOT_PERMITTED,
}


class Issuer:
    def __init__(
        self, service: Service, store: EventStore[Card], vault: Vault, settings: CardsSettings
    ) -> None:
        seconds = settings.authorization_timeout_seconds
        self._store = store
        self._vault = vault
        self._clock = service.clock
        self._accounts = service.bank.with_options(timeout_seconds=seconds).accounts
        self._projection = service.bank.with_options(timeout_seconds=seconds / 2, retry=False)
        self._timeout = timedelta(seconds=seconds)
        self._validity = timedelta(days=settings.hold_days)
        self._max_staleness = timedelta(seconds=settings.max_balance_staleness_seconds)
        self._allowance_cents = settings.unmatched_refund_allowance_cents
        self._capacity = settings.cached_keys
        self._holders: dict[str, str] = {}
        """By account, for cards whose facts do not say that their person is the holder."""

    async def answer(self, request: Request) -> Response:
        if request.kind in (Kind.ECHO, Kind.NETWORK_MANAGEMENT):
            return request.answer(Code.APPROVED)
        known_token = await self._vault.tokenize(request.number)
        # An unknown number gets a token that was never issued, which says nothing about it.
        token = known_token or derive_token("unknown", request.retrieval_reference.upper())
        message = PurchaseMessage(
            token,
            request.reference.upper(),
            request.amount_cents,
            resources.Merchant(name=request.merchant_name, category=request.merchant_category),
            request.foreign_amount or request.amount_cents,
        )
        try:
            if request.kind in (Kind.CAPTURE, Kind.REFUND):
                # Its reference is spelt as it will be in the network's file.
                await self._clear(request, message._replace(reference=request.reference))
                return request.answer(Code.APPROVED)
            if not known_token:
                return request.answer(Code.UNKNOWN_CARD)
            if request.kind in (Kind.BALANCE_INQUIRY, Kind.VERIFICATION):
                return await self._inquire(request, message)
            if request.kind is Kind.AUTHORIZATION:
                return _authorization_response(request, await self._authorize(request, message))
            await self._record_advice(request, message)
            return request.answer(Code.APPROVED)
        except RequestIdReused:
            return request.answer(Code.DUPLICATE)

    async def _authorize(self, request: Request, message: PurchaseMessage) -> Message | None:
        token, reference = message.token, message.reference
        attempt, card, replayed = await self._attempt(message, self._details(request, token))
        if not isinstance(attempt, facts.AuthorizationAttempted):
            return attempt
        if replayed and (
            known := await self._decide(authorizations.read_conclusion(token, reference))
        ):
            return known
        # Asking again after the hold leaves no moment in which a revoked person could place one.
        reason = (
            await self._check_people(card)
            or await self._hold(attempt)
            or await self._check_people(card)
        )
        if reason:
            return await self._decide(authorizations.decline(token, reference, reason))
        return await self._decide(authorizations.approve(token, reference, self._validity))

    async def _attempt(
        self, message: PurchaseMessage, details: PresentedDetails
    ) -> tuple[Message | None, Card, bool]:
        """Its fact, the card after it, and whether the message is a repeat."""
        attempt = partial(authorizations.attempt, message, details, self._timeout)
        try:
            return await self._decide_and_read(attempt())
        except authorizations.EarlierCardsNeeded as needed:
            return await self._decide_and_read(attempt(needed.tokens))

    async def _check_people(self, card: Card) -> DeclineReason:
        if card.delegates <= {self._holders.get(card.account_id)}:
            return NO_REASON
        try:
            found = await self._accounts.get_account(account_id=card.account_id)
        except LastroError:
            return resources.DECLINE_REASON_TIMEOUT
        if len(self._holders) > self._capacity:
            self._holders.clear()
        self._holders[card.account_id] = found.account.holder.tax_id
        return checks.check_people(card, found.account)

    async def _hold(self, attempt: facts.AuthorizationAttempted) -> DeclineReason:
        """The client merges concurrent calls into batches."""
        try:
            await self._accounts.place_hold(
                request_id=attempt.hold_reference,
                account_id=attempt.account_id,
                amount_cents=attempt.amount_cents,
                description=attempt.merchant.name,
            )
        except InsufficientFunds:
            return resources.DECLINE_REASON_INSUFFICIENT_FUNDS
        except Refusal:
            return resources.DECLINE_REASON_ACCOUNT_UNUSABLE
        except LastroError:
            return resources.DECLINE_REASON_TIMEOUT
        return NO_REASON

    async def _record_advice(self, request: Request, message: PurchaseMessage) -> None:
        """A reversal, or the network's own answer to an authorization."""
        original = request.original_reference.upper()
        if request.kind is Kind.REVERSAL:
            left = Remainder(request.remaining_cents, request.remaining_transaction_amount)
            command = authorizations.reverse(message.token, message.reference, original, left)
        elif not message.amount_cents:
            return
        elif request.declined:
            command = authorizations.decline_for_network(message, original)
        else:
            command = authorizations.approve_for_network(message, original, self._validity)
        await self._decide(command)

    async def _clear(self, request: Request, message: PurchaseMessage) -> None:
        clear: Callable[[str], CardCommand]
        if request.kind is Kind.CAPTURE:
            clear = partial(clearing.capture, message=message, final=request.final)
            own_type = facts.PurchaseCaptured.__name__
        else:
            card, _ = await self._store.read_state(message.token)
            clear = partial(
                clearing.refund,
                message=message,
                account_id=card.account_id,
                allowance_cents=self._allowance_cents,
                # It names a hold, which nobody must be able to place or void beforehand.
                review_id=f"refund_{secrets.token_hex(8)}",
            )
            own_type = facts.PurchaseRefunded.__name__
        try:
            await self._decide(clear(clearing.FIRST))
        except RequestIdReused:
            # A refund under its capture's trace number is no repeat, and its money has moved.
            asked = message.token, step_cause(clearing.FIRST, message.reference)
            async with self._store.database.connection() as db:
                first = (await log.find_outcomes(db, [asked])).get(asked)
            if not isinstance(first, Record) or first.type == own_type:
                raise
            await self._decide(clear(clearing.SECOND))

    async def _inquire(self, request: Request, message: PurchaseMessage) -> Response:
        details = self._details(request, message.token)
        failed, card, _ = await self._decide_and_read(checks.inquire(message, details))
        if isinstance(failed, facts.CardCheckFailed):
            return request.answer(CODES[failed.reason])
        reason = checks.check_card(card, day_of(self._clock.now()), details)
        if reason := reason or await self._check_people(card):
            return request.answer(CODES[reason])
        try:
            if request.kind is Kind.VERIFICATION:
                found = await self._accounts.get_account(account_id=card.account_id)
                is_usable = found.account.state == ACCOUNT_STATE_OPEN
                return request.answer(Code.APPROVED if is_usable else Code.NOT_PERMITTED)
            balance = await self._read_balance(card.account_id)
        except Transient:
            return request.answer(Code.ISSUER_UNAVAILABLE)
        balances = Balances(balance.posted_cents, balance.available_cents)
        return request.answer(Code.APPROVED, balances=balances)

    async def _read_balance(self, account_id: str) -> GetBalanceResponse:
        with suppress(Transient):
            projected = await self._projection.accounts.get_balance(account_id=account_id)
            if projected.freshness.staleness.ToTimedelta() <= self._max_staleness:
                return projected
        return await self._accounts.get_balance(account_id=account_id, consistent=True)

    async def _decide(self, command: CardCommand) -> Message | None:
        record, _ = await self._store.submit(tracing.tracer.join(command))
        return None if record is None else decode_own(self._store.catalog, record)

    async def _decide_and_read(self, command: CardCommand) -> tuple[Message | None, Card, bool]:
        """As `_decide`, with the card as it then is and whether the fact is an earlier one."""
        token, seen = command.keys[0], list[Card]()
        read = CardCommand([token], lambda unit: seen.append(unit[token]))
        outcome, reading = await self._store.submit_all([tracing.tracer.join(command), read])
        if isinstance(outcome, Exception):
            raise outcome
        if isinstance(reading, Exception):
            raise reading
        record, replayed = outcome
        fact = None if record is None else decode_own(self._store.catalog, record)
        return fact, seen[-1], replayed

    def _details(self, request: Request, token: str) -> PresentedDetails:
        if not (given := request.security_code):
            return PresentedDetails(request.expiry, None)
        return PresentedDetails(
            request.expiry, hmac.compare_digest(given, self._vault.security_code(token))
        )


def _authorization_response(request: Request, fact: Message | None) -> Response:
    if isinstance(fact, facts.AuthorizationApproved):
        return request.answer(Code.APPROVED, fact.approval_code)
    if isinstance(fact, facts.AuthorizationDeclined):
        return request.answer(CODES[fact.reason])
    return request.answer(Code.UNKNOWN_CARD)
