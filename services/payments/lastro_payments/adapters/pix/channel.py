"""One channel of the SPI."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from typing import NamedTuple

import structlog

from lastro.errors import Unavailable
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.adapters.pix.identity import SpiIdentity
from lastro_payments.adapters.pix.incoming import items_of
from lastro_payments.adapters.pix.outgoing import SignedMessage
from lastro_payments.adapters.pix.skew import CLOCK_SKEW_SECONDS, skew_seconds
from lastro_payments.domain.pix.messages import InboundItem, RawMessage
from lastro_rails import icom, spi
from lastro_rails.errors import Malformed
from lastro_rails.http import FateUnknown, NotStored, RequestFailed, Throttled
from lastro_runtime.clock import Clock

_RETRY_SECONDS = 0.2
_SENT_BODIES = (
    *(spi.PaymentOrder, spi.StatusReport, spi.ReturnOrder, spi.EchoRequest, spi.Query),
    *(spi.IndirectRegistration, spi.IndirectRemoval),
)
_KINDS_READ = {body.KIND for body in spi.CATALOGUE.values()}

logger = structlog.get_logger()


class InboundMessage(NamedTuple):
    raw_message: RawMessage
    items: Sequence[InboundItem]


class SpiChannel:
    def __init__(
        self,
        channel: pb.Channel.ValueType,
        url: str,
        identity: SpiIdentity,
        clock: Clock,
        *,
        bucket: tuple[float, float],
        timeout_seconds: float,
    ) -> None:
        """`bucket` is its size, and its refill each second."""
        self.channel = channel
        self.name = pb.Channel.Name(channel).removeprefix("CHANNEL_").lower()
        self.identity = identity
        self.tokens_per_second = bucket[1]
        self.stream_count = 0
        self.trouble = asyncio.Event()
        """Set when a call fails, so that the next echo need not wait for its turn."""
        self._client = icom.IcomClient(url, identity.ispb, identity.tls, timeout_seconds)
        self._clock = clock
        self._bucket = icom.TokenBucket(*bucket)
        self._echoes = deque[tuple[str, float]](maxlen=16)
        self._echoed = asyncio.Event()
        self._round_trip = timedelta()

    async def close(self) -> None:
        await self._client.close()

    async def await_tokens(self) -> None:
        await self._bucket.take(0)

    async def post(self, signed: Sequence[SignedMessage], patience: timedelta) -> dict[str, str]:
        """The PI-ResourceId of each message that the SPI is known to have, by its hash."""
        until, size = time.monotonic() + patience.total_seconds(), icom.MAX_MESSAGES
        posts = (self._post(signed[i : i + size], until) for i in range(0, len(signed), size))
        return dict(pair for stored in await asyncio.gather(*posts) for pair in stored)

    async def consume(self, commit: Callable[[list[InboundMessage]], Awaitable[None]]) -> None:
        """Reads one stream until it fails. Nothing is acknowledged before `commit` has it."""

        async def take(deliveries: list[icom.Delivery]) -> None:
            if received := list(filter(None, map(self._open, deliveries))):
                await commit(received)

        try:
            self.stream_count += 1
            try:
                await self._client.consume(take)
            finally:
                self.stream_count -= 1
        except RequestFailed as failure:
            self.trouble.set()
            if isinstance(failure, Throttled):
                await asyncio.sleep(failure.retry_after_seconds)
            raise Unavailable(f"the {self.name} channel cannot be read: {failure}") from None

    async def echo(self, timeout_seconds: float) -> timedelta:
        """The round trip of a pibr.001. A late reply to an earlier one does as well."""
        await self._bucket.take(1)
        data, header = secrets.token_hex(8), spi.Header.new(self.identity.ispb, self._clock.now())
        self._echoed.clear()
        self._echoes.append((data, time.monotonic()))
        try:
            await self._client.send(
                [spi.write(spi.EchoRequest(data), header, self.identity.signer)]
            )
            async with asyncio.timeout(timeout_seconds):
                await self._echoed.wait()
        except Throttled as throttled:
            self._bucket.pause(throttled.retry_after_seconds)
            raise Unavailable(str(throttled)) from None
        except (RequestFailed, TimeoutError) as failure:
            raise Unavailable(str(failure) or "the SPI does not answer our echo") from None
        return self._round_trip

    async def unsupported_versions(self) -> list[str] | None:
        """Of the messages that we use, versions that the SPI does not take or we cannot read."""
        with suppress(RequestFailed, Malformed):
            taken, sent = await self._client.catalogue("in"), await self._client.catalogue("out")
            ours = {f"{body.KIND}.spi.{body.VERSION}" for body in _SENT_BODIES}
            used = {name for name in sent if name.partition(".spi.")[0] in _KINDS_READ}
            return sorted((ours - taken) | (used - spi.CATALOGUE.keys()))
        return None

    async def _post(self, signed: Sequence[SignedMessage], until: float) -> list[tuple[str, str]]:
        """The same bytes go again only if the SPI surely lacks them, so they are still one copy."""
        tokens = sum(each.tokens for each in signed)
        while True:
            try:
                stored = await self._paced(tokens, [each.raw_message.content for each in signed])
                return [
                    (each.raw_message.hash, name) for each, name in zip(signed, stored, strict=True)
                ]
            except Throttled as throttled:
                self._bucket.pause(throttled.retry_after_seconds)
            except (NotStored, FateUnknown) as failure:
                self.trouble.set()
                if isinstance(failure, FateUnknown):
                    logger.warning("a POST's fate is unknown", error=str(failure))
                    return []
                await asyncio.sleep(_RETRY_SECONDS)
            if time.monotonic() + self._bucket.wait_seconds() > until:
                return []
            tokens = 0

    async def _paced(self, tokens: float, messages: Sequence[bytes]) -> list[str]:
        await self._bucket.take(tokens)
        return await self._client.send(messages)

    def _open(self, delivery: icom.Delivery) -> InboundMessage | None:
        resource_id, raw = delivery
        digest = sha256(raw).hexdigest()
        raw_message = RawMessage(digest, "", pb.DIRECTION_IN, self.channel, "", raw, resource_id)
        try:
            message = spi.read(raw, self.identity.certificates, self._clock.now())
            raw_message = raw_message._replace(
                type=message.body.KIND, message_id=message.header.message_id
            )
            if message.header.recipient != self.identity.ispb:
                raise Malformed(f"the message is for {message.header.recipient}")
            if not isinstance(message.body, spi.EchoReply):
                return InboundMessage(raw_message, items_of(message, raw_message))
        except Exception as error:  # Whatever is wrong with one message, the stream goes on.
            problem = str(error) if isinstance(error, Malformed) else type(error).__name__
            return InboundMessage(
                raw_message, [facts.MessageSetAside(message=raw_message.ref(), problem=problem)]
            )
        if sent := dict(self._echoes).get(message.body.data):
            self._round_trip = timedelta(seconds=time.monotonic() - sent)
            skew = skew_seconds(message.header.create_time, self._clock.now(), self._round_trip)
            CLOCK_SKEW_SECONDS.labels(self.name).set(skew)
            self._echoed.set()
        return None
