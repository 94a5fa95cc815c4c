"""How each channel is doing, as the leader last said, and whether it can take one more order."""

import asyncio
from collections.abc import Collection
from datetime import timedelta
from time import monotonic

from lastro.errors import Overloaded
from lastro.payments.errors import ChannelUnavailable, ParticipantInactive
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.spi_pb2 import ChannelStatus
from lastro_payments.domain.queues import ANSWERS, ORDERS, Queue
from lastro_payments.domain.rules import PaymentRules
from lastro_runtime.clock import Clock
from lastro_runtime.db.batch_loader import BatchLoader
from lastro_runtime.db.pool import Database

# For how long a replica trusts what it has read.
_UP_SECONDS = 0.5
_DOWN_SECONDS = 0.1
_BACKLOG_SECONDS = 0.1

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

        self._status_loader = BatchLoader(self._read_statuses)
        self._statuses: dict[pb.Channel.ValueType, ChannelStatus] = {}
        self._status_expiries: dict[pb.Channel.ValueType, float] = {}

        self._backlog_loader = BatchLoader(self._read_backlog)
        self._backlog_expiry = 0.0
        self._backlog = 0
        self._falling_behind = False
        self._inactive_ispbs: Collection[str] = ()

    async def report(self, status: ChannelStatus, valid_for: timedelta) -> None:
        """The leader's word, for every replica."""
        async with self._database.transaction() as db:
            await db.execute(
                """INSERT INTO channels (channel, status, expire_time) VALUES ($1, $2, now() + $3)
                   ON CONFLICT (channel)
                   DO UPDATE SET status = $2, expire_time = excluded.expire_time""",
                status.channel,
                status.SerializeToString(),
                valid_for,
            )
        self._status_expiries.pop(status.channel, None)

    async def status(self, channel: pb.Channel.ValueType) -> ChannelStatus:
        await self._status_loader.get(channel)
        status = ChannelStatus()
        status.CopyFrom(self._statuses[channel])
        query = "SELECT count(*) FROM agenda WHERE queue = any($1)"
        (queued,) = await self._database.fetch(query, [ORDERS[channel], ANSWERS[channel]])
        status.queued_count = queued["count"]
        return status

    async def wait_until_up(self, channel: pb.Channel.ValueType) -> None:
        while not (await self._recent_status(channel)).up:  # noqa: ASYNC110
            await asyncio.sleep(_DOWN_SECONDS)

    async def require_capacity(self, payee_ispb: str = "") -> None:
        """Raises unless an immediate order taken now could be sent in time."""
        if problem := (await self._recent_status(pb.CHANNEL_PRIMARY)).problem:
            raise ChannelUnavailable(problem=problem)
        if monotonic() > self._backlog_expiry:
            await self._backlog_loader.get(None)
        if self._backlog >= self._max_backlog or self._falling_behind:
            raise Overloaded("the Pix queue could not drain in time; nothing was recorded")
        if payee_ispb in self._inactive_ispbs:
            raise ParticipantInactive(ispb=payee_ispb)
        self._backlog += 1

    async def _recent_status(self, channel: pb.Channel.ValueType) -> ChannelStatus:
        if monotonic() > self._status_expiries.get(channel, 0):
            await self._status_loader.get(channel)
        return self._statuses[channel]

    async def _read_statuses(
        self, channels: Collection[pb.Channel.ValueType]
    ) -> dict[pb.Channel.ValueType, ChannelStatus]:
        query = "SELECT channel, status FROM channels WHERE expire_time > now()"
        reported = {row["channel"]: row["status"] for row in await self._database.fetch(query)}
        for channel in channels:
            if channel in reported:
                status = ChannelStatus.FromString(reported[channel])
            else:
                status = ChannelStatus(
                    channel=channel, problem="no replica has reached the SPI yet"
                )
            self._statuses[channel] = status
            trusted_seconds = _UP_SECONDS if status.up else _DOWN_SECONDS
            self._status_expiries[channel] = monotonic() + trusted_seconds
        return self._statuses

    async def _read_backlog(self, _: object) -> dict[None, None]:
        """Of all replicas together, since they share the channel."""
        (row,) = await self._database.fetch(
            """SELECT count(*), min(due_time) AS first_due_time,
                   array(SELECT ispb FROM participants WHERE NOT active) AS inactive_ispbs
               FROM agenda WHERE queue = any($1)""",
            [Queue.LEDGER, Queue.PRIMARY_ORDERS],
        )
        self._backlog, self._inactive_ispbs = row["count"], row["inactive_ispbs"]
        # The oldest order of a long queue has used a quarter of its time to be sent.
        self._falling_behind = (
            self._backlog > _SMALL_BACKLOG
            and row["first_due_time"] - self._clock.now() < self._send_limit * 3 / 4
        )
        self._backlog_expiry = monotonic() + _BACKLOG_SECONDS
        return {}
