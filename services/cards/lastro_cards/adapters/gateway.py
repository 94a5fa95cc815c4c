"""The TCP port that the card network connects to. Nothing that arrives here is ever logged."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache

import structlog
from prometheus_client import Counter, Histogram

from lastro.errors import Transient
from lastro.tls import Identity
from lastro_cards.settings import CardsSettings
from lastro_rails.errors import Malformed
from lastro_rails.iso8583 import (
    DataElements,
    FrameWriter,
    Request,
    Response,
    Unacceptable,
    read_frames,
)
from lastro_runtime.addresses import require_loopback, split_address
from lastro_runtime.domain import CallContext
from lastro_runtime.rpc.tls import listener_context
from lastro_runtime.scheduling.cancellation import cancel_all
from lastro_runtime.telemetry import tracing

MAX_CONNECTIONS = 64
MAX_IN_FLIGHT = 2_000
"""Past this, the gateway reads no more until it has answered some."""
_DRAIN_SECONDS = 8
_WARNING_INTERVAL_SECONDS = 30

MESSAGES = Counter(
    "lastro_card_messages", "Messages of the network, by response code or `none`.", ["kind", "code"]
)
ANSWER_SECONDS = Histogram("lastro_card_answer_seconds", "Time to answer the network.", ["kind"])
_messages, _answer_seconds = cache(MESSAGES.labels), cache(ANSWER_SECONDS.labels)

logger = structlog.get_logger()


def _tls(settings: CardsSettings) -> ssl.SSLContext | None:
    key_file, authorities_file = settings.gateway_key_file, settings.gateway_authorities_file
    if key_file and authorities_file:
        return listener_context(Identity(key_file, key_file, authorities_file))
    if key_file or authorities_file:
        raise ValueError("set both LASTRO_GATEWAY_KEY_FILE and LASTRO_GATEWAY_AUTHORITIES_FILE")
    require_loopback(settings.gateway_listen)
    return None


class Gateway:
    """Answers go back as they are ready, in any order."""

    def __init__(self, answer: Callable[[Request], Awaitable[Response]]) -> None:
        self._answer = answer
        self._slots = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._connections: set[asyncio.Task[None]] = set()
        self._readers: set[asyncio.Task[None]] = set()
        self._is_draining = False
        self._quiet_until = 0.0

    @asynccontextmanager
    async def listening(self, settings: CardsSettings) -> AsyncIterator[None]:
        host, port = split_address(settings.gateway_listen)
        server = await asyncio.start_server(self._accept, host, port, ssl=_tls(settings))
        try:
            yield
        finally:
            server.close()
            await self._drain()

    async def _drain(self) -> None:
        """Reads no more, answers what it has read, and then hangs up.

        The network repeats to another replica whatever it sent that was not read.
        """
        self._is_draining = True
        for reader in self._readers:
            reader.cancel()
        if self._connections:
            await asyncio.wait(self._connections, timeout=_DRAIN_SECONDS)
        await cancel_all(self._connections)

    def _accept(self, reader: asyncio.StreamReader, stream: asyncio.StreamWriter) -> None:
        writer = FrameWriter(stream)
        if len(self._connections) >= MAX_CONNECTIONS:
            writer.close()
            return
        # Otherwise a peer that vanished without hanging up would count as connected for ever.
        stream.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection = asyncio.create_task(self._serve_connection(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _serve_connection(self, reader: asyncio.StreamReader, writer: FrameWriter) -> None:
        """Whatever ends the reading, what was read before it is still decided and answered."""
        if self._is_draining:
            return
        async with asyncio.TaskGroup() as tasks:
            reading = tasks.create_task(self._read_requests(reader, writer, tasks))
            self._readers.add(reading)
            reading.add_done_callback(self._readers.discard)

    async def _read_requests(
        self, reader: asyncio.StreamReader, writer: FrameWriter, replies: asyncio.TaskGroup
    ) -> None:
        try:
            async for message in read_frames(reader):
                elements = DataElements(message)
                if request := _read(elements, writer):
                    await self._slots.acquire()
                    reply = replies.create_task(self._reply(request, elements, writer))
                    reply.add_done_callback(lambda _: self._slots.release())
                if writer.stream.is_closing():
                    break
                await writer.stream.drain()
        except Malformed:
            _messages("malformed", "none").inc()
        except OSError:
            pass  # The network hung up.

    async def _reply(self, request: Request, elements: DataElements, writer: FrameWriter) -> None:
        clock = asyncio.get_running_loop().time
        started, code = clock(), "none"
        span = tracing.tracer.serve(f"card {request.kind}", CallContext())
        # Without the log, nobody knows what another replica has answered to the same message.
        # So a failure gets silence, and the network repeats or reverses.
        try:
            response = await self._answer(request)
        except Transient as error:
            if started > self._quiet_until:
                self._quiet_until = started + _WARNING_INTERVAL_SECONDS
                logger.warning("leaving the card network unanswered", error=str(error))
        except Exception:
            logger.exception("a card message failed", kind=request.kind)
        else:
            code = response.code
            writer.send(response.encode(elements))
            _answer_seconds(request.kind).observe(clock() - started)
        _messages(request.kind, code).inc()
        if span:
            span.end({"lastro.response_code": str(code)}, failed=code == "none")


def _read(elements: DataElements, writer: FrameWriter) -> Request | None:
    try:
        return Request.read(elements)
    except Unacceptable as error:
        _messages("malformed", error.response.code).inc()
        writer.send(error.response.encode(elements))
    except Malformed:  # A response. Answering it could start an exchange with no end.
        _messages("malformed", "none").inc()
    return None
