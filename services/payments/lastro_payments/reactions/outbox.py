"""What goes to the SPI. Each attempt is committed, with its message, before it is posted."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import structlog

from lastro_payments.adapters.icom import Link
from lastro_payments.adapters.outgoing import Signed, compose
from lastro_payments.domain import dispatch, errands
from lastro_payments.domain.errands import Errand
from lastro_payments.domain.model import State
from lastro_payments.domain.policy import Policy
from lastro_payments.reactions.breaker import Breaker
from lastro_payments.reactions.departures import Clearance, Departures
from lastro_payments.store import messages
from lastro_payments.store.journal import Journal, occasion, readers, step
from lastro_runtime.eventstore.batch import Batch

logger = structlog.get_logger()


class Outbox:
    def __init__(
        self, link: Link, breaker: Breaker, journal: Journal, departures: Departures, policy: Policy
    ) -> None:
        self._departures = departures
        self._link = link
        self._breaker = breaker
        self._journal = journal
        self._policy = policy
        self._in_flight: dict[object, Sequence[Signed]] = {}

    async def send_orders(self, keys: Collection[str]) -> None:
        await self._await_turn()
        await self._round(keys, (), await self._departures.ask_ledger())

    async def send(self, keys: Collection[str]) -> None:
        """Answers and errands, which never wait for the ledger."""
        await self._await_turn()
        await self._round(keys, (), self._departures.without_ledger())

    async def resend(self) -> None:
        """Sends again what is in messages of unknown fate: after a 5xx, a timeout or a crash."""
        unconfirmed = await messages.unconfirmed(self._journal.database, self._link.channel)
        for signed in self._in_flight.values():
            for letter, _ in signed:
                unconfirmed.pop(letter.hash, None)
        if unconfirmed:
            await self._await_turn()
            keys = {key for carried in unconfirmed.values() for key in carried}
            await self._round(keys, unconfirmed, self._departures.without_ledger())

    async def _await_turn(self) -> None:
        # An order that waits here can still expire unsent. Once committed, it would need a proof.
        await self._breaker.closed.wait()
        await self._link.await_tokens()

    async def _round(
        self, keys: Collection[str], doubted: Collection[str], clearance: Clearance
    ) -> None:
        ticket, found = object(), dict[str, Any]()
        reading = readers(keys, found)
        self._in_flight[ticket] = ()

        async def commit(batch: Batch[State]) -> list[Signed]:
            wanted = await messages.give_up(batch.db, doubted) if doubted else keys
            for reader in reading:
                await batch.execute(reader)
            items = {key: found[key] for key in wanted if found.get(key)}
            for key in await clearance.held_back(batch.db, items.values()):
                del items[key]
            signed = await self._commit(batch, items, again=bool(doubted))
            if ticket in self._in_flight:
                self._in_flight[ticket] = signed
            return signed

        try:
            signed = await self._journal.transact(reading, commit)
            patience = self._policy.times[self._link.channel].sending
            if stored := await self._link.post(signed, patience):
                await messages.confirm(self._journal.database, stored)
        finally:
            del self._in_flight[ticket]
        await clearance.reject_refused()

    async def _commit(
        self, batch: Batch[State], items: Mapping[str, Any], *, again: bool
    ) -> list[Signed]:
        now, policy = batch.pending.now, self._policy
        due = (item for item in items.values() if dispatch.is_due(item, now, policy, again=again))
        mail = compose(due, self._link.channel, self._link.identity, now)
        for key, problem in mail.unwritable.items():
            logger.error("a message could not be written", key=key, problem=problem)
            if isinstance(items[key], Errand):  # A payment will expire unsent.
                end = partial(errands.refuse, text=problem)
                await batch.execute(step([key], occasion("unwritable"), end))
        committed = []
        for signed in mail.signed:
            letter, cause = signed.letter, signed.letter.hash[:16]
            attempt = partial(dispatch.commit, message=letter.ref(), policy=policy)
            results = [await batch.execute(step([key], cause, attempt)) for key in letter.keys]
            if error := next((each for each in results if isinstance(each, Exception)), None):
                logger.error("a message was held back", hash=letter.hash, exc_info=error)
            else:
                committed.append(signed)
        if mail.signed:
            await messages.save(batch.db, [signed.letter for signed in mail.signed], now)
        return committed
