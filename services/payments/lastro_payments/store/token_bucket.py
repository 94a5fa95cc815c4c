"""A channel's rate limit, kept on our side too so that the SPI need not refuse us.

All replicas draw on one row, first come, first served, so a busy one can use the whole rate.
The row holds no count, only `empty_time`: the bucket has what it has earned since then. A draw
moves that time forward, and if it is then in the future, the drawer waits for it.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta
from time import monotonic

from lastro.errors import Transient
from lastro.ids import PARTITIONS
from lastro.payments.v1.resources_pb2 import Channel
from lastro_runtime.db.pool import Database

_SPARE_SHARE = 1 / 256
"""Of the bucket. A replica draws this much more than it needs, which spares it many queries."""
_REFUND_SECONDS = 1


class SharedTokenBucket:
    def __init__(
        self, database: Database, channel: Channel.ValueType, size: float, refill_per_second: float
    ) -> None:
        self.refill_per_second = refill_per_second
        self._database = database
        self._channel = channel
        self._max_spare = size * _SPARE_SHARE
        # The row leaves room for the spare tokens of as many replicas as there can be.
        self._shared_size = size - PARTITIONS * self._max_spare
        self._spare = 0.0
        self._refund_expiry = 0.0
        self._paused_until = 0.0

    async def take(self, tokens: float) -> None:
        """Waits until they have been earned."""
        if monotonic() > self._refund_expiry:
            self._spare = min(self._spare, self._max_spare)
        if tokens <= self._spare:
            self._spare -= tokens
        else:
            missing, self._spare = tokens - self._spare, 0.0
            await asyncio.sleep(await self._draw(missing + self._max_spare))
            self.refund(self._max_spare)
        if (pause_seconds := self._paused_until - monotonic()) > 0:
            await asyncio.sleep(pause_seconds)

    def refund(self, tokens: float) -> None:
        """Tokens that were taken and not used. This replica may use them if it does so soon."""
        self._spare += tokens
        self._refund_expiry = monotonic() + _REFUND_SECONDS

    async def pause(self, seconds: float) -> None:
        """After a 429: the SPI's count is the one that holds."""
        self._spare, self._paused_until = 0.0, monotonic() + seconds
        with suppress(Transient):  # The other replicas would then get a 429 of their own.
            await self._database.fetch(
                """INSERT INTO token_buckets AS bucket (channel, empty_time)
                   VALUES ($1, now() + $2::interval) ON CONFLICT (channel)
                   DO UPDATE SET empty_time = greatest(bucket.empty_time, excluded.empty_time)""",
                self._channel,
                timedelta(seconds=seconds),
            )

    async def _draw(self, tokens: float) -> float:
        """Returns the seconds until the bucket has earned them."""
        (row,) = await self._database.fetch(
            """INSERT INTO token_buckets AS bucket (channel, empty_time)
               VALUES ($1, now() - $2::interval + $3::interval) ON CONFLICT (channel)
               DO UPDATE SET empty_time = greatest(bucket.empty_time + $3, excluded.empty_time)
               RETURNING empty_time - now() AS wait""",
            self._channel,
            self._time_to_earn(self._shared_size),
            self._time_to_earn(tokens),
        )
        wait: timedelta = row["wait"]
        return max(wait.total_seconds(), 0)

    def _time_to_earn(self, tokens: float) -> timedelta:
        return timedelta(seconds=tokens / self.refill_per_second)
