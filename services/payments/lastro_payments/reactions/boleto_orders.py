"""From the hold to the verdict: send the order, repeat it, and after a silence ask to cancel it.

Which of the three is due follows from a payment's state, so whoever leads next just carries on.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NoReturn

from lastro.payments import states
from lastro_payments.adapters.clearing import Clearing
from lastro_payments.domain import boletos, verdicts
from lastro_payments.domain.agenda import Queue
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.policy import Policy
from lastro_payments.domain.verdicts import Verdict
from lastro_payments.reactions.departures import Departures
from lastro_payments.store.agenda import MAX_KEYS, waiting_in
from lastro_payments.store.journal import Journal, occasion, step
from lastro_runtime.clock import Clock
from lastro_runtime.domain import UnitOfWork

_ROUND_SECONDS = 0.5
_MAX_PAUSE = timedelta(minutes=1)

_Ask = Callable[[Sequence[Payment]], Awaitable[list[Verdict]]]


class BoletoOrders:
    def __init__(
        self,
        clearing: Clearing,
        journal: Journal,
        departures: Departures,
        clock: Clock,
        policy: Policy,
    ) -> None:
        self._departures = departures
        self._clearing = clearing
        self._journal = journal
        self._clock = clock
        self._policy = policy
        self._sending: set[str] = set()

    async def send(self, keys: Sequence[str]) -> None:
        leaving: dict[str, Payment | None] = {}

        def decide(unit: UnitOfWork[Any], payment: Payment) -> None:
            leaving[payment.payment_id] = boletos.commit_order(unit, payment)

        cause = occasion("order")
        keys = [key for key in keys if key not in self._sending]
        self._sending.update(keys)
        try:
            clearance = await self._departures.ask_ledger()
            cleared = await clearance.commit({key: step([key], cause, decide) for key in keys})
            await self._ask(self._clearing.pay, [each for key in cleared if (each := leaving[key])])
        finally:
            self._sending.difference_update(keys)

    async def repeat(self) -> NoReturn:
        await self._insist(Queue.BOLETO_SENT, states.SENT, self._clearing.pay)

    async def cancel(self) -> NoReturn:
        await self._insist(Queue.BOLETO_DOUBTS, states.INDETERMINATE, self._clearing.cancel)

    async def _insist(self, queue: Queue, state: states.State, ask: _Ask) -> NoReturn:
        """Asks about a queue's payments until they leave it, less often as each grows older."""
        next_times: dict[str, datetime] = {}
        while True:
            waiting, now = await waiting_in(self._journal.database, queue), self._clock.now()
            next_times = {k: next_times.get(k, now) for k in waiting if k not in self._sending}
            due = [key for key, time in next_times.items() if time <= now]
            for start in range(0, len(due), MAX_KEYS):
                found = await self._journal.read(due[start : start + MAX_KEYS])
                payments = [each for each in found.values() if each.state == state]
                await self._ask(ask, payments)
                for each in payments:
                    next_times[each.payment_id] = now + min((now - each.state_time) / 4, _MAX_PAUSE)
            await asyncio.sleep(_ROUND_SECONDS)

    async def _ask(self, ask: _Ask, payments: Sequence[Payment]) -> None:
        asked, cause = {each.rail_reference: each for each in payments}, occasion("answer")
        apply = partial(verdicts.apply, policy=self._policy)
        await self._journal.submit(
            [
                step(payment.family, cause, partial(apply, verdict=verdict), "clearing")
                for verdict in await ask(payments)
                if (payment := asked.get(verdict.rail_reference))
            ]
        )
