"""Starts scheduled Pix at the pace at which they can leave. The rest wait in the database."""

import asyncio
from functools import partial
from math import ceil
from typing import NoReturn

from lastro.ids import PARTITIONS
from lastro_payments.domain import waits
from lastro_payments.domain.queues import ScheduleRoute
from lastro_payments.domain.rules import SCHEDULE_GRACE, PaymentRules
from lastro_payments.store import schedule
from lastro_payments.store.payment_log import PaymentLog, internal_command, unique_cause
from lastro_payments.store.work_queue import MAX_KEYS
from lastro_runtime.clock import Clock
from lastro_runtime.eventstore.log import BEGIN_PROBES

ON_US_PER_SECOND = 50
"""No channel paces a Pix between our own customers, so this leaves room for live payments."""

_ROUND_SECONDS = 0.5
_WINDOW_SECONDS = 10
_MIN_WINDOW = 25


class Scheduler:
    """A round starts a second's worth, so a route is kept full and its window sets the pace."""

    def __init__(
        self,
        payment_log: PaymentLog,
        clock: Clock,
        rules: PaymentRules,
        route: ScheduleRoute,
        per_second: float,
    ) -> None:
        self._payment_log = payment_log
        self._clock = clock
        self._rules = rules
        self._route = route
        self._round_size = min(ceil(per_second), MAX_KEYS)
        self._window = max(ceil(self._round_size * _WINDOW_SECONDS / PARTITIONS), _MIN_WINDOW)

    async def run(self) -> NoReturn:
        while True:
            await self._start_some()
            await asyncio.sleep(_ROUND_SECONDS)

    async def _start_some(self) -> None:
        route, now = self._route, self._clock.now()
        # By index, whatever the planner believes of a table that can grow a thousandfold in a day.
        async with self._payment_log.database.transaction(begin=BEGIN_PROBES) as db:
            # These only expire, so they need no room.
            too_late = await schedule.due_before(db, route, now - SCHEDULE_GRACE, MAX_KEYS)
            due = await schedule.next_to_start(
                db, route, now, window=self._window, limit=self._round_size
            )
        if keys := {*too_late, *due}:
            payments = (await self._payment_log.read(keys)).values()
            start, cause = partial(waits.time_out, rules=self._rules), unique_cause("due")
            await self._payment_log.submit(
                [internal_command(each.lock_keys, cause, start) for each in payments]
            )
