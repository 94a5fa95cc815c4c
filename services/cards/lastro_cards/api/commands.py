"""The RPCs that change a card."""

from collections.abc import Callable
from typing import TypeVar

from google.protobuf.message import Message

from lastro.accounts.v1.resources_pb2 import Account
from lastro.cards.references import check_token, derive_token
from lastro.cards.v1 import cards_pb2 as pb
from lastro.cards.v1 import facts_pb2 as facts
from lastro.ids import resolve_account
from lastro_cards.adapters.vault import Vault
from lastro_cards.api.access import AccessChecks
from lastro_cards.domain import lifecycle
from lastro_cards.domain.card import Card, CardCommand
from lastro_runtime.domain import CallContext, Record
from lastro_runtime.eventstore.cache import decode_own
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.rpc.handlers import bind_request_id

SERVICE = pb.DESCRIPTOR.services_by_name["CardsService"]
Response = TypeVar("Response", bound=Message)


class Commands:
    def __init__(self, store: EventStore[Card], vault: Vault, access: AccessChecks) -> None:
        self._store = store
        self._vault = vault
        self._access = access

    async def issue_card(self, request: pb.IssueCardRequest, context: CallContext) -> Message:
        request.account_id = account_id = resolve_account(request.account_id)
        account = await self._access.account_to_use(account_id, context, "DEBIT")
        token = derive_token(account_id, request.request_id, beside=account_id)
        # The number is stored first. If the card is then refused, it is never shown or accepted.
        command = lifecycle.issue(
            token, account, await self._vault.assign_number(token), request.limits
        )
        response, record = await self._submit(command, request, context, pb.IssueCardResponse)
        issued = decode_own(self._store.catalog, record)
        if not isinstance(issued, facts.CardIssued):
            raise TypeError("issuing a card must record CardIssued")
        response.kind, response.last_four = issued.kind, issued.last_four
        response.expiry_month = issued.expiry_month
        return response

    async def replace_card(self, request: pb.ReplaceCardRequest, context: CallContext) -> Message:
        token = request.card_token
        account = await self._access.account_of_card(token, context, "DEBIT")
        new_token = derive_token(token, "replacement", beside=token)
        command = lifecycle.replace(
            token, new_token, account, await self._vault.assign_number(new_token)
        )
        response, _ = await self._submit(command, request, context, pb.ReplaceCardResponse)
        response.replacement_card_token = new_token
        return response

    async def freeze_card(self, request: pb.FreezeCardRequest, context: CallContext) -> Message:
        token = request.card_token
        command = lifecycle.freeze(token, await self._account_if_named(token, context))
        return await self._change(command, request, context, pb.FreezeCardResponse)

    async def unfreeze_card(self, request: pb.UnfreezeCardRequest, context: CallContext) -> Message:
        token = request.card_token
        command = lifecycle.unfreeze(token, await self._account_if_named(token, context))
        return await self._change(command, request, context, pb.UnfreezeCardResponse)

    async def set_card_limits(
        self, request: pb.SetCardLimitsRequest, context: CallContext
    ) -> Message:
        token = request.card_token
        account = await self._account_if_named(token, context)
        command = lifecycle.set_limits(token, account, request.limits)
        return await self._change(command, request, context, pb.SetCardLimitsResponse)

    async def cancel_card(self, request: pb.CancelCardRequest, context: CallContext) -> Message:
        token = request.card_token
        command = lifecycle.cancel(token, await self._account_if_named(token, context))
        return await self._change(command, request, context, pb.CancelCardResponse)

    async def _account_if_named(self, token: str, context: CallContext) -> Account | None:
        """With no person to check, a card can be stopped while accounts is down."""
        check_token(token)
        if not context.person:
            return None
        return await self._access.account_of_card(token, context, "MANAGE")

    async def _change(
        self,
        command: CardCommand,
        request: Message,
        context: CallContext,
        response_type: Callable[..., Message],
    ) -> Message:
        response, _ = await self._submit(command, request, context, response_type)
        return response

    async def _submit(
        self,
        command: CardCommand,
        request: Message,
        context: CallContext,
        response_type: Callable[..., Response],
    ) -> tuple[Response, Record]:
        record, replayed = await self._store.submit(bind_request_id(command, request, context))
        if record is None:
            raise RuntimeError("a request must record a fact or be refused")
        return response_type(
            card_token=record.key, version=record.version, replayed=replayed
        ), record
