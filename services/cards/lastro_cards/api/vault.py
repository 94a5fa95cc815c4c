"""The RPCs of the vault."""

from uuid import uuid4

from lastro.cards.errors import CardNumberLost, RevealNotAllowed
from lastro.cards.v1 import cards_pb2 as pb
from lastro_cards.adapters.vault import Vault
from lastro_cards.api.access import AccessChecks
from lastro_cards.domain import lifecycle
from lastro_cards.domain.card import Card
from lastro_runtime.domain import INTERNAL, CallContext
from lastro_runtime.eventstore.store import EventStore

VAULT_SERVICE = pb.DESCRIPTOR.services_by_name["CardVaultService"]


class VaultApi:
    def __init__(
        self, store: EventStore[Card], vault: Vault, access: AccessChecks, reveal_callers: list[str]
    ) -> None:
        self._store = store
        self._vault = vault
        self._access = access
        self._reveal_callers = reveal_callers

    async def reveal_card(
        self, request: pb.RevealCardRequest, context: CallContext
    ) -> pb.RevealCardResponse:
        if context.caller not in self._reveal_callers:
            raise RevealNotAllowed(caller=context.caller)
        token = request.card_token
        account = await self._access.account_of_card(token, context, "DEBIT")
        # It takes no request id: a replay would show the number again without a record.
        command = lifecycle.reveal(token, account)
        command.cause, command.context = f"{INTERNAL}reveal:{uuid4().hex}", context
        await self._store.submit(command)
        card, _ = await self._store.read_state(token)
        number = await self._vault.reveal(token)
        if number[-4:] != card.require_issued().last_four:
            raise CardNumberLost(card_token=token)
        return pb.RevealCardResponse(
            number=number,
            expiry_month=card.require_issued().expiry_month,
            security_code=self._vault.security_code(token),
        )

    async def rotate_vault(
        self, _: pb.RotateVaultRequest, __: CallContext
    ) -> pb.RotateVaultResponse:
        rotated, remaining = await self._vault.rotate()
        return pb.RotateVaultResponse(
            key_id=self._vault.key.id, rotated=rotated, remaining=remaining
        )
