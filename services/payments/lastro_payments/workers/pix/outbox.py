"""What goes to the SPI. Each attempt is committed, with its message, before it is posted."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import structlog

from lastro_payments.adapters.pix.channel import SpiChannel
from lastro_payments.adapters.pix.outgoing import SignedMessage, compose
from lastro_payments.domain.aggregates import operations
from lastro_payments.domain.aggregates.operations import SpiOperation
from lastro_payments.domain.model import State
from lastro_payments.domain.pix import dispatch
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.store import messages
from lastro_payments.store.payment_log import PaymentLog, internal_command, readers, unique_cause
from lastro_payments.workers.payer_check import Clearance, PayerCheck
from lastro_payments.workers.pix.breaker import Breaker
from lastro_runtime.eventstore.batch import Batch

logger = structlog.get_logger()


class Outbox:
    def __init__(
        self,
        spi_channel: SpiChannel,
        breaker: Breaker,
        payment_log: PaymentLog,
        payer_check: PayerCheck,
        rules: PaymentRules,
    ) -> None:
        self._payer_check = payer_check
        self._spi_channel = spi_channel
        self._breaker = breaker
        self._payment_log = payment_log
        self._rules = rules
        self._in_flight: dict[object, Sequence[SignedMessage]] = {}

    async def send_orders(self, keys: Collection[str]) -> None:
        await self._await_turn()
        await self._round(keys, (), await self._payer_check.ask_ledger())

    async def send(self, keys: Collection[str]) -> None:
        """Answers and errands, which never wait for the ledger."""
        await self._await_turn()
        await self._round(keys, (), self._payer_check.without_ledger())

    async def resend(self) -> None:
        """Sends again what is in messages of unknown fate: after a 5xx, a timeout or a crash."""
        unconfirmed = await messages.unconfirmed(
            self._payment_log.database, self._spi_channel.channel
        )
        for signed in self._in_flight.values():
            for raw_message, _ in signed:
                unconfirmed.pop(raw_message.hash, None)
        if unconfirmed:
            await self._await_turn()
            keys = {key for carried in unconfirmed.values() for key in carried}
            await self._round(keys, unconfirmed, self._payer_check.without_ledger())

    async def _await_turn(self) -> None:
        # An order that waits here can still expire unsent. Once committed, it would need a proof.
        await self._breaker.closed.wait()
        await self._spi_channel.await_tokens()

    async def _round(
        self, keys: Collection[str], doubted: Collection[str], clearance: Clearance
    ) -> None:
        ticket, found = object(), dict[str, Any]()
        reading = readers(keys, found)
        self._in_flight[ticket] = ()

        async def commit(batch: Batch[State]) -> list[SignedMessage]:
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
            signed = await self._payment_log.transact(reading, commit)
            patience = self._rules.times[self._spi_channel.channel].sending
            if stored := await self._spi_channel.post(signed, patience):
                await messages.confirm(self._payment_log.database, stored)
        finally:
            del self._in_flight[ticket]
        await clearance.reject_refused()

    async def _commit(
        self, batch: Batch[State], items: Mapping[str, Any], *, again: bool
    ) -> list[SignedMessage]:
        now, rules = batch.pending.now, self._rules
        due = (item for item in items.values() if dispatch.is_due(item, now, rules, again=again))
        outbound = compose(due, self._spi_channel.channel, self._spi_channel.identity, now)
        for key, problem in outbound.unwritable.items():
            logger.error("a message could not be written", key=key, problem=problem)
            if isinstance(items[key], SpiOperation):  # A payment will expire unsent.
                end = partial(operations.refuse, text=problem)
                await batch.execute(internal_command([key], unique_cause("unwritable"), end))
        committed = []
        for signed in outbound.signed:
            raw_message, cause = signed.raw_message, signed.raw_message.hash[:16]
            attempt = partial(dispatch.commit, message=raw_message.ref(), rules=rules)
            results = [
                await batch.execute(internal_command([key], cause, attempt))
                for key in raw_message.keys
            ]
            if error := next((each for each in results if isinstance(each, Exception)), None):
                logger.error("a message was held back", hash=raw_message.hash, exc_info=error)
            else:
                committed.append(signed)
        if outbound.signed:
            await messages.save(batch.db, [signed.raw_message for signed in outbound.signed], now)
        return committed
