"""How each channel is doing, as every replica sees it, and whether it can take one more order."""

import time
from collections.abc import Collection
from datetime import timedelta

from lastro.errors import Overloaded
from lastro.payments.errors import ChannelUnavailable, ParticipantInactive
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.spi_pb2 import ChannelStatus
from lastro_payments.domain.queues import ANSWERS, ORDERS, Queue
from lastro_payments.domain.rules import PaymentRules
from lastro_runtime.clock import Clock
from lastro_runtime.db.batch_loader import BatchLoader
from lastro_runtime.db.pool import Database

_FRESH_SECONDS = 0.1
_SMALL_BACKLOG = 1_000


class ChannelHealth:
    def __init__(
        self, database: Database, clock: Clock, rules: PaymentRules, orders_per_second: float
    ) -> None:
        self._database = database
        self._clock = clock
        self._send_limit = rules.times[pb.CHANNEL_PRIMARY].sending
        # Half, because answers and queries draw on the same bucket.
        self._max_backlog = orders_per_second * self._send_limit.total_seconds() / 2
        self._refresher = BatchLoader(self._refresh)
        self._fresh_until = 0.0
        self._problem = ""
        self._backlog = 0
        self._falling_behind = False
        self._inactive: Collection[str] = ()

    async def report(self, status: ChannelStatus, valid_for: timedelta) -> None:
        async with self._database.transaction() as db:
            await db.execute(
                """INSERT INTO channels VALUES ($1, $2, now() + $3) ON CONFLICT (channel)
                   DO UPDATE SET status = $2, expire_time = excluded.expire_time""",
                status.channel,
                status.SerializeToString(),
                valid_for,
            )

    async def status(self, channel: pb.Channel.ValueType) -> ChannelStatus:
        status = await self._reported(channel)
        query = "SELECT count(*) FROM agenda WHERE queue = any($1)"
        ((status.queued_count,),) = await self._database.fetch(
            query, [ORDERS[channel], ANSWERS[channel]]
        )
        return status

    async def admit(self, payee_ispb: str = "") -> None:
        """Raises unless an immediate order taken now could be sent in time."""
        if time.monotonic() > self._fresh_until:
            await self._refresher.get(None)
        if self._problem:
            raise ChannelUnavailable(problem=self._problem)
        if self._backlog >= self._max_backlog or self._falling_behind:
            raise Overloaded("the Pix queue could not drain in time; nothing was recorded")
        if payee_ispb in self._inactive:
            raise ParticipantInactive(ispb=payee_ispb)
        self._backlog += 1

    async def _reported(self, channel: pb.Channel.ValueType) -> ChannelStatus:
        query = "SELECT status FROM channels WHERE channel = $1 AND expire_time > now()"
        if rows := await self._database.fetch(query, channel):
            return ChannelStatus.FromString(rows[0]["status"])
        return ChannelStatus(channel=channel, problem="no replica has reached the SPI yet")

    async def _refresh(self, _: object) -> dict[None, None]:
        problem = (await self._reported(pb.CHANNEL_PRIMARY)).problem
        ((self._backlog, first_due, self._inactive),) = await self._database.fetch(
            """SELECT count(*), min(due_time), array(SELECT ispb FROM participants WHERE NOT active)
               FROM agenda WHERE queue = any($1)""",
            [Queue.LEDGER, Queue.PRIMARY_ORDERS],
        )
        self._falling_behind = (
            self._backlog > _SMALL_BACKLOG
            and first_due - self._clock.now() < self._send_limit * 3 / 4
        )
        self._problem, self._fresh_until = problem, time.monotonic() + _FRESH_SECONDS
        return {}
