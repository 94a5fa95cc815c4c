"""The circuit breaker of a channel. Echoes drive it, so a payment is never the probe."""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta
from typing import NoReturn

import structlog
from prometheus_client import Gauge

from lastro.errors import Unavailable
from lastro.payments.v1.spi_pb2 import ChannelStatus
from lastro_payments.adapters.pix.channel import SpiChannel
from lastro_payments.adapters.pix.skew import CLOCK_SKEW_SECONDS
from lastro_payments.store.channels import ChannelHealth
from lastro_runtime.clock import Clock

CHANNEL_DOWN = Gauge("lastro_spi_channel_down", "1 while a channel's breaker is open.", ["channel"])

_FAILURES_TO_OPEN = 3
_ECHO_TIMEOUT_SECONDS = 2
_RETRY_SECONDS = 0.2
_CATALOGUE_SECONDS = 600
_REPORT_MARGIN_SECONDS = 15

logger = structlog.get_logger()


class Breaker:
    def __init__(
        self, spi_channel: SpiChannel, channels: ChannelHealth, clock: Clock, echo_seconds: float
    ) -> None:
        self.closed = asyncio.Event()
        """Set while messages may be sent."""
        self._spi_channel = spi_channel
        self._channels = channels
        self._clock = clock
        self._echo_seconds = echo_seconds
        self._status = ChannelStatus(channel=spi_channel.channel)
        self._failures = 0
        self._catalogue_due = 0.0

    async def watch(self) -> NoReturn:
        spi_channel, valid_for = (
            self._spi_channel,
            timedelta(seconds=self._echo_seconds + _REPORT_MARGIN_SECONDS),
        )
        try:
            while True:
                spi_channel.trouble.clear()
                await self._probe()
                if self._status.up or self._status.problem:
                    self._status.stream_count = spi_channel.stream_count
                    await self._channels.report(self._status, valid_for)
                await asyncio.sleep(_RETRY_SECONDS)
                if not self._failures:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(self._echo_seconds):
                            await spi_channel.trouble.wait()
        finally:
            CHANNEL_DOWN.labels(spi_channel.name).set(0)  # Only the leader speaks for a channel.
            CLOCK_SKEW_SECONDS.labels(spi_channel.name).set(0)

    async def _probe(self) -> None:
        try:
            self._status.echo_round_trip.FromTimedelta(
                await self._spi_channel.echo(_ECHO_TIMEOUT_SECONDS)
            )
        except Unavailable as failure:
            self._failures += 1
            if self._failures >= _FAILURES_TO_OPEN:
                self._set(failure.message)
            return
        self._failures = 0
        self._status.echo_time.FromDatetime(self._clock.now())
        self._set("")
        if time.monotonic() > self._catalogue_due:
            await self._check_catalogue()

    def _set(self, problem: str) -> None:
        if bool(problem) != bool(self._status.problem):
            change = "a channel is down" if problem else "a channel is up again"
            logger.warning(change, channel=self._spi_channel.name, problem=problem)
        self._status.up, self._status.problem = not problem, problem
        CHANNEL_DOWN.labels(self._spi_channel.name).set(bool(problem))
        if problem:
            self.closed.clear()
        else:
            self.closed.set()

    async def _check_catalogue(self) -> None:
        if (versions := await self._spi_channel.unsupported_versions()) is not None:
            self._catalogue_due = time.monotonic() + _CATALOGUE_SECONDS
            self._status.unsupported_versions[:] = versions
            if versions:
                logger.error("the SPI's catalogue differs from ours", versions=versions)
