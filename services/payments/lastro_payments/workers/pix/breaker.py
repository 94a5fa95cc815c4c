"""The circuit breaker of a channel. Echoes drive it, so a payment is never the probe.

The leader runs it. Every replica reads its verdict through `ChannelHealth`, and tells it of the
failures and the echo replies that it meets.
"""

import asyncio
import secrets
from collections import deque
from contextlib import suppress
from datetime import timedelta
from time import monotonic
from typing import NoReturn

import structlog
from prometheus_client import Gauge

from lastro.errors import Unavailable
from lastro.payments.v1.spi_pb2 import ChannelStatus
from lastro_payments.adapters.pix.channel import EchoReply, SpiChannel
from lastro_payments.adapters.pix.peers import Peers
from lastro_payments.adapters.pix.skew import CLOCK_SKEW_SECONDS, skew_seconds
from lastro_payments.store.channels import ChannelHealth
from lastro_payments.store.token_bucket import SharedTokenBucket
from lastro_runtime.clock import Clock

CHANNEL_DOWN = Gauge("lastro_spi_channel_down", "1 while a channel's breaker is open.", ["channel"])

_FAILURES_TO_OPEN = 3
_ECHO_TIMEOUT_SECONDS = 2
_MAX_OPEN_ECHOES = 16
_MIN_PAUSE_SECONDS = 0.2
_CATALOGUE_SECONDS = 600
_REPORT_MARGIN_SECONDS = 15

logger = structlog.get_logger()


class Breaker:
    def __init__(
        self,
        spi_channel: SpiChannel,
        bucket: SharedTokenBucket,
        health: ChannelHealth,
        clock: Clock,
        echo_seconds: float,
    ) -> None:
        self._spi_channel = spi_channel
        self._bucket = bucket
        self._health = health
        self._clock = clock
        self._echo_seconds = echo_seconds
        self._send_times = deque[tuple[str, float]](maxlen=_MAX_OPEN_ECHOES)
        """When each of the last echoes left, by its data."""
        self._echoed = asyncio.Event()
        self._call_failed = asyncio.Event()
        self._start_over()

    def note_failure(self) -> None:
        """So that the next echo need not wait for its turn."""
        self._call_failed.set()

    def note_echo(self, reply: EchoReply) -> None:
        """A late reply to an earlier echo does as well as one to the last."""
        if send_time := dict(self._send_times).get(reply.data):
            round_trip = timedelta(seconds=monotonic() - send_time)
            self._status.echo_round_trip.FromTimedelta(round_trip)
            skew = skew_seconds(reply.scheme_time, self._clock.now(), round_trip)
            CLOCK_SKEW_SECONDS.labels(self._spi_channel.name).set(skew)
            self._echoed.set()

    async def run(self) -> NoReturn:
        valid_for = timedelta(seconds=self._echo_seconds + _REPORT_MARGIN_SECONDS)
        try:
            while True:
                self._call_failed.clear()
                await self._probe()
                if self._status.up or self._status.problem:
                    await self._health.report(self._status, valid_for)
                await asyncio.sleep(_MIN_PAUSE_SECONDS)
                if not self._failure_count:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(self._echo_seconds):
                            await self._call_failed.wait()
        finally:
            # Only the leader speaks for a channel.
            CHANNEL_DOWN.labels(self._spi_channel.name).set(0)
            CLOCK_SKEW_SECONDS.labels(self._spi_channel.name).set(0)
            self._start_over()

    def _start_over(self) -> None:
        self._status = ChannelStatus(channel=self._spi_channel.channel)
        self._failure_count = 0
        self._catalogue_due = 0.0
        self._send_times.clear()

    async def _probe(self) -> None:
        await self._bucket.take(1)
        try:
            await self._echo()
        except Unavailable as failure:
            self._failure_count += 1
            if self._failure_count >= _FAILURES_TO_OPEN:
                self._set_problem(failure.message)
            return
        self._failure_count = 0
        self._status.echo_time.FromDatetime(self._clock.now())
        self._set_problem("")
        if monotonic() > self._catalogue_due:
            await self._check_catalogue()

    async def _echo(self) -> None:
        data = secrets.token_hex(8)
        self._echoed.clear()
        self._send_times.append((data, monotonic()))
        await self._spi_channel.send_echo(data)
        try:
            async with asyncio.timeout(_ECHO_TIMEOUT_SECONDS):
                await self._echoed.wait()
        except TimeoutError:
            raise Unavailable("the SPI does not answer our echo") from None

    def _set_problem(self, problem: str) -> None:
        if bool(problem) != bool(self._status.problem):
            change = "a channel is down" if problem else "a channel is up again"
            logger.warning(change, channel=self._spi_channel.name, problem=problem)
        self._status.up, self._status.problem = not problem, problem
        CHANNEL_DOWN.labels(self._spi_channel.name).set(bool(problem))

    async def _check_catalogue(self) -> None:
        if (versions := await self._spi_channel.unsupported_versions()) is not None:
            self._catalogue_due = monotonic() + _CATALOGUE_SECONDS
            self._status.unsupported_versions[:] = versions
            if versions:
                logger.error("the SPI's catalogue differs from ours", versions=versions)


class BreakerRelay:
    """Takes what this replica sees of a channel to the breaker, wherever that runs."""

    def __init__(self, spi_channel: SpiChannel, own_breaker: Breaker, peers: Peers) -> None:
        self._spi_channel = spi_channel
        self._own_breaker = own_breaker
        self._peers = peers
        self._echoes = asyncio.Queue[EchoReply](_MAX_OPEN_ECHOES)

    def note_echo(self, reply: EchoReply) -> None:
        """It returns at once, so that a slow leader never holds up a stream."""
        with suppress(asyncio.QueueFull):
            self._echoes.put_nowait(reply)

    async def relay_echoes(self) -> NoReturn:
        while True:
            reply = await self._echoes.get()
            if not await self._peers.tell_leader(self._spi_channel.channel, reply):
                self._own_breaker.note_echo(reply)

    async def relay_failures(self) -> NoReturn:
        while True:
            await self._spi_channel.failed.wait()
            self._spi_channel.failed.clear()
            if not await self._peers.tell_leader(self._spi_channel.channel, None):
                self._own_breaker.note_failure()
            await asyncio.sleep(_MIN_PAUSE_SECONDS)
