"""From the hold to the verdict: send the order, repeat it, and after a silence ask to cancel it.

Which of the three is due follows from a payment's state, so whoever leads next just carries on.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NoReturn

from lastro.payments import states
from lastro_payments.adapters.boleto.clearing import Clearing
from lastro_payments.domain import verdicts
from lastro_payments.domain.boleto import boletos
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.queues import Queue
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.domain.verdicts import Verdict
from lastro_payments.store.payment_log import PaymentLog, internal_command, unique_cause
from lastro_payments.store.work_queue import MAX_KEYS, waiting_in
from lastro_payments.workers.payer_check import PayerCheck
from lastro_runtime.clock import Clock
from lastro_runtime.domain import UnitOfWork

_ROUND_SECONDS = 0.5
_MAX_PAUSE = timedelta(minutes=1)

_Ask = Callable[[Sequence[Payment]], Awaitable[list[Verdict]]]


class BoletoOrders:
    def __init__(
        self,
        clearing: Clearing,
        payment_log: PaymentLog,
        payer_check: PayerCheck,
        clock: Clock,
        rules: PaymentRules,
    ) -> None:
        self._payer_check = payer_check
        self._clearing = clearing
        self._payment_log = payment_log
        self._clock = clock
        self._rules = rules
        self._sending: set[str] = set()

    async def send(self, keys: Sequence[str]) -> None:
        leaving: dict[str, Payment | None] = {}

        def decide(unit: UnitOfWork[Any], payment: Payment) -> None:
            leaving[payment.payment_id] = boletos.commit_order(unit, payment)

        cause = unique_cause("order")
        keys = [key for key in keys if key not in self._sending]
        self._sending.update(keys)
        try:
            clearance = await self._payer_check.ask_ledger()
            cleared = await clearance.commit(
                {key: internal_command([key], cause, decide) for key in keys}
            )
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
            waiting, now = await waiting_in(self._payment_log.database, queue), self._clock.now()
            next_times = {k: next_times.get(k, now) for k in waiting if k not in self._sending}
            due = [key for key, time in next_times.items() if time <= now]
            for start in range(0, len(due), MAX_KEYS):
                found = await self._payment_log.read(due[start : start + MAX_KEYS])
                payments = [each for each in found.values() if each.state == state]
                await self._ask(ask, payments)
                for each in payments:
                    next_times[each.payment_id] = now + min((now - each.state_time) / 4, _MAX_PAUSE)
            await asyncio.sleep(_ROUND_SECONDS)

    async def _ask(self, ask: _Ask, payments: Sequence[Payment]) -> None:
        asked, cause = {each.rail_reference: each for each in payments}, unique_cause("answer")
        apply = partial(verdicts.apply, rules=self._rules)
        await self._payment_log.submit(
            [
                internal_command(
                    payment.lock_keys, cause, partial(apply, verdict=verdict), "clearing"
                )
                for verdict in await ask(payments)
                if (payment := asked.get(verdict.rail_reference))
            ]
        )
