"""One attempt at a call, over one channel to one service."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from functools import cache
from typing import Any, Protocol

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from google.rpc.status_pb2 import Status

from lastro.errors import InvalidRequest, LastroError, OutcomeUnknown, Unavailable

Metadata = tuple[tuple[str, str], ...]

STATUS_TRAILER = "grpc-status-details-bin"
MAX_REQUEST_BYTES = 4 * 2**20
_OPTIONS = {
    "grpc.lb_policy_name": "round_robin",
    "grpc.max_receive_message_length": 64 * 2**20,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_http_proxy": 0,
    "grpc.enable_retries": 0,  # Ours know about request ids, and these would cost CPU on each call.
    # A replica that vanishes without closing its connection is given up after 15 s of silence.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 5000,
    "grpc.http2.ping_timeout_ms": 5000,  # Without it, gRPC waits a minute for the ping's answer.
    "grpc.http2.max_pings_without_data": 0,
}
_HEARTBEAT_SECONDS = 2.0
# From these, with no status of ours, it cannot be told whether the service acted: a stream was
# reset, a proxy failed, or the answer was too large to take.
_TRANSPORT_CODES = (
    grpc.StatusCode.UNKNOWN,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)


class Transport(Protocol):
    """A connection, with or without TLS."""

    def is_ready(self) -> bool: ...

    async def ready(self, timeout_seconds: float) -> None: ...

    async def call(
        self, method: MethodDescriptor, request: Message, metadata: Metadata, timeout_seconds: float
    ) -> Any: ...

    def stream(
        self, method: MethodDescriptor, request: Message, metadata: Metadata
    ) -> AsyncIterator[Any]: ...

    async def close(self) -> None: ...


class Connection:
    def __init__(
        self, address: str, tls: tuple[str, grpc.ChannelCredentials] | None = None
    ) -> None:
        """`tls` is the name that the server must have, and our credentials."""
        self.address = address
        if tls:
            name, credentials = tls
            options = _OPTIONS | {"grpc.default_authority": name}
            self._channel = grpc.aio.secure_channel(address, credentials, list(options.items()))
        else:
            self._channel = grpc.aio.insecure_channel(address, list(_OPTIONS.items()))
        self._stub = cache(self._make_stub)
        self._open_streams = 0
        self._heartbeat: asyncio.Task[None] | None = None

    def is_ready(self) -> bool:
        """If it is not, it starts to connect."""
        return self._channel.get_state(try_to_connect=True) is grpc.ChannelConnectivity.READY

    async def ready(self, timeout_seconds: float) -> None:
        """Connect first: failing here is the only proof that a request was never sent."""
        if self.is_ready():
            return
        try:
            async with asyncio.timeout(timeout_seconds):
                await self._channel.channel_ready()
        except TimeoutError:
            raise Unavailable(f"cannot reach {self.address}; nothing was sent") from None

    async def call(
        self, method: MethodDescriptor, request: Message, metadata: Metadata, timeout_seconds: float
    ) -> Any:
        payload = request.SerializeToString()
        if len(payload) > MAX_REQUEST_BYTES:
            raise InvalidRequest(f"the request is larger than {MAX_REQUEST_BYTES} bytes")
        try:
            return await self._stub(method)(payload, metadata=metadata, timeout=timeout_seconds)
        except grpc.aio.AioRpcError as error:
            raise _translate(error) from None

    async def stream(
        self, method: MethodDescriptor, request: Message, metadata: Metadata
    ) -> AsyncGenerator[Any, None]:
        call = self._stub(method)(request.SerializeToString(), metadata=metadata)
        self._open_streams += 1
        if self._heartbeat is None or self._heartbeat.done():
            self._heartbeat = asyncio.create_task(self._beat())
        try:
            async for response in call:
                yield response
        except grpc.aio.AioRpcError as error:
            raise _translate(error) from None
        finally:
            self._open_streams -= 1
            call.cancel()

    async def close(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        await self._channel.close(None)

    async def _beat(self) -> None:
        """Keeps a connection with a quiet stream from needing pings while its server is alive.

        A server or proxy with gRPC's default settings hangs up after a few pings in a row, and the
        channel then pings half as often for good. Any answer to a call starts that count again.
        """
        check: Any = self._channel.unary_unary("/grpc.health.v1.Health/Check")
        await asyncio.sleep(_HEARTBEAT_SECONDS)
        while self._open_streams:
            with suppress(grpc.aio.AioRpcError):
                await check(b"", timeout=_HEARTBEAT_SECONDS)
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    def _make_stub(self, method: MethodDescriptor) -> Any:
        make = self._channel.unary_stream if method.server_streaming else self._channel.unary_unary
        return make(
            f"/{method.containing_service.full_name}/{method.name}",
            response_deserializer=GetMessageClass(method.output_type).FromString,
        )


def _translate(error: grpc.aio.AioRpcError) -> LastroError:
    status = Status(code=error.code().value[0], message=error.details())
    if isinstance(rich := error.trailing_metadata().get(STATUS_TRAILER), bytes):
        status.ParseFromString(rich)
    elif error.code() in _TRANSPORT_CODES:
        return OutcomeUnknown(f"the service gave no answer ({error.details()})")
    return LastroError.from_status(status)
