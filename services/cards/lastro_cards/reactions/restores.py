"""Adopts the holds whose attempts a restore has lost from cards' log.

Only cards may end its own holds, so one that it did not know of would last for ever.
"""

from collections.abc import Awaitable
from contextlib import suppress
from datetime import timedelta

from lastro.accounts.v1.facts_pb2 import HoldPlaced
from lastro.cards.references import TOKEN_PREFIX, split_hold_reference
from lastro.cards.v1.resources_pb2 import Merchant
from lastro.errors import RequestIdReused
from lastro_cards.domain import authorizations
from lastro_cards.domain.card import Card
from lastro_cards.domain.steps import PurchaseMessage
from lastro_runtime.consumers.reactor import Reactions
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.store import EventStore


def reactions(store: EventStore[Card], validity: timedelta) -> Reactions[Card]:
    async def adopt_hold(record: Record, hold: HoldPlaced) -> None:
        token, reference = split_hold_reference(hold.reference)
        message = PurchaseMessage(
            token, reference, hold.held_cents, Merchant(name=hold.memo.description), 0
        )
        with suppress(RequestIdReused):
            await store.submit(authorizations.adopt_hold(message, record.record_time, validity))

    def on_hold(record: Record, hold: HoldPlaced) -> Awaitable[None] | None:
        is_ours = hold.owner == "cards" and hold.reference.startswith(TOKEN_PREFIX)
        if is_ours and record.record_time < store.restore_time_of(record.partition):
            return adopt_hold(record, hold)
        return None

    return {HoldPlaced: on_hold}
