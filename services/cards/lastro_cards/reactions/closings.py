"""A closed account's cards are cancelled."""

import asyncio

from lastro.accounts.v1.facts_pb2 import AccountClosed
from lastro.accounts.v1.resources_pb2 import ACCOUNT_STATE_CLOSED
from lastro.bank import Bank
from lastro.cards.v1.facts_pb2 import CardIssued
from lastro_cards.domain import lifecycle
from lastro_cards.domain.card import Card
from lastro_cards.store.queries import FIRST_SORT_KEY, Queries
from lastro_runtime.consumers.reactor import Reactions
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.store import EventStore

_PAGE_SIZE = 500
_MAX_LOOKUPS_AT_ONCE = 8


class Closings:
    def __init__(self, store: EventStore[Card], bank: Bank) -> None:
        self._store = store
        self._accounts = bank.accounts
        self._lookups = asyncio.Semaphore(_MAX_LOOKUPS_AT_ONCE)
        self.to_accounts_facts: Reactions[Card] = {AccountClosed: self._cancel_cards}
        self.to_own_facts: Reactions[Card] = {CardIssued: self._cancel_if_closed}

    async def _cancel_cards(self, record: Record, _: AccountClosed) -> None:
        """Each card is a command of its own, since any of them may have been cancelled already."""
        after = FIRST_SORT_KEY
        async with self._lookups:
            while cards := await Queries(self._store).find_cards(record.key, after, _PAGE_SIZE):
                commands = [lifecycle.cancel_with_account(card.token) for card in cards]
                for outcome in await self._store.submit_all(commands):
                    if isinstance(outcome, Exception):
                        raise outcome
                after = cards[-1]

    async def _cancel_if_closed(self, record: Record, fact: CardIssued) -> None:
        """For a card issued while its account was closing, which `_cancel_cards` missed."""
        async with self._lookups:
            account = (await self._accounts.get_account(account_id=fact.account_id)).account
        # Not returned to the reactor, which would replace the cause that says why it was cancelled.
        if account.state == ACCOUNT_STATE_CLOSED:
            await self._store.submit(lifecycle.cancel_with_account(record.key))
