"""From the hold to the verdict: send the order, repeat it, and after a silence ask to cancel it.

Which of the three is due follows from a payment's state, so a partition's next owner carries on.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NoReturn

from lastro.payments import states
from lastro_payments.adapters.boleto.clearing import Clearing
from lastro_payments.domain import verdicts
from lastro_payments.domain.boleto import boletos
from lastro_payments.domain.model import PaymentsUnitOfWork
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.queues import Queue
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.domain.verdicts import Verdict
from lastro_payments.store.index import PaymentsQueue
from lastro_payments.store.payment_log import PaymentLog, payment_command, unique_cause
from lastro_payments.workers.payer_check import PayerCheck
from lastro_runtime.clock import Clock
from lastro_runtime.scheduling.work_queue import MAX_KEYS

_POLL_SECONDS = 0.5
_MAX_PAUSE = timedelta(minutes=1)

_ClearingCall = Callable[[Sequence[Payment]], Awaitable[list[Verdict]]]


class BoletoOrders:
    def __init__(
        self,
        clearing: Clearing,
        payment_log: PaymentLog,
        work_queue: PaymentsQueue,
        payer_check: PayerCheck,
        clock: Clock,
        rules: PaymentRules,
    ) -> None:
        self._clearing = clearing
        self._payment_log = payment_log
        self._work_queue = work_queue
        self._payer_check = payer_check
        self._clock = clock
        self._rules = rules
        self._calm_seconds = max(rules.boleto_verdict.total_seconds() / 10, _POLL_SECONDS)
        """How often an empty queue is looked at."""
        self._being_sent: set[str] = set()

    async def send(self, keys: Sequence[str]) -> None:
        """A handover may cut this short: the next owner repeats the order, and it is paid once."""
        leaving: dict[str, Payment | None] = {}

        def commit_order(unit: PaymentsUnitOfWork, payment: Payment) -> None:
            leaving[payment.payment_id] = boletos.commit_order(unit, payment)

        cause = unique_cause("order")
        keys = [key for key in keys if key not in self._being_sent]
        self._being_sent.update(keys)
        try:
            clearance = await self._payer_check.ask_ledger(keys)
            cleared = await clearance.commit(
                {key: payment_command([key], cause, commit_order) for key in keys}
            )
            committed = [payment for key in cleared if (payment := leaving[key])]
            await self._call(self._clearing.pay, committed)
        finally:
            self._being_sent.difference_update(keys)

    async def repeat(self, partitions: Collection[int]) -> NoReturn:
        await self._keep_calling(self._clearing.pay, Queue.BOLETO_SENT, states.SENT, partitions)

    async def cancel(self, partitions: Collection[int]) -> NoReturn:
        cancel = self._clearing.cancel
        await self._keep_calling(cancel, Queue.BOLETO_DOUBTS, states.INDETERMINATE, partitions)

    async def _keep_calling(
        self, call: _ClearingCall, queue: Queue, state: states.State, partitions: Collection[int]
    ) -> NoReturn:
        """Repeats `call` for each payment until it leaves `queue`, less often as it grows older."""
        next_times: dict[str, datetime] = {}
        while True:
            waiting = await self._work_queue.keys_in(self._payment_log.database, queue, partitions)
            now = self._clock.now()
            next_times = {
                key: next_times.get(key, now) for key in waiting if key not in self._being_sent
            }
            due = [key for key, next_time in next_times.items() if next_time <= now]
            for start in range(0, len(due), MAX_KEYS):
                found = await self._payment_log.read(due[start : start + MAX_KEYS])
                payments = [payment for payment in found.values() if payment.state == state]
                await self._call(call, payments)
                for payment in payments:
                    age = now - payment.state_time
                    next_times[payment.payment_id] = now + min(age / 4, _MAX_PAUSE)
            await asyncio.sleep(_POLL_SECONDS if next_times else self._calm_seconds)

    async def _call(self, call: _ClearingCall, payments: Sequence[Payment]) -> None:
        """Records the clearing house's answers."""
        asked = {payment.rail_reference: payment for payment in payments}
        cause = unique_cause("answer")
        commands = []
        for verdict in await call(payments):
            if payment := asked.get(verdict.rail_reference):
                judge = partial(verdicts.apply, verdict=verdict, rules=self._rules)
                commands.append(payment_command(payment.lock_keys, cause, judge, "clearing"))
        await self._payment_log.submit(commands)
