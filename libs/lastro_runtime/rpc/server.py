"""A gRPC server whose handlers take a valid request and raise Lastro's errors."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, cast

import grpc
import structlog
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from lastro.client.connection import MAX_REQUEST_BYTES, STATUS_TRAILER
from lastro.client.routing import is_batch
from lastro.client.splitting import call_in_shares
from lastro.errors import LastroError, Overloaded, Unavailable
from lastro_runtime.addresses import require_loopback
from lastro_runtime.domain import CallContext
from lastro_runtime.rpc.auth import GrpcContext, Guard, trust_headers
from lastro_runtime.rpc.calls import Call, Rpc
from lastro_runtime.rpc.contexts import CallContextReader, Headers
from lastro_runtime.rpc.forwarding import BatchHandler, Forwarder
from lastro_runtime.rpc.policy import AccessPolicy
from lastro_runtime.rpc.validation import validate

MAX_CALLS = 2_000
MAX_STREAMS = 500
MAX_UNREAD_CALLS = 20_000
GRACE_SECONDS = 10
_CODES = {code.value[0]: code for code in grpc.StatusCode}
_OPTIONS = {
    "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
    "grpc.so_reuseport": 0,  # Otherwise two stacks could share a port without knowing.
    # Left alone, gRPC cancels calls once 1,000 wait to be read, before we can call it an overload.
    "grpc.server.max_pending_requests": MAX_UNREAD_CALLS,
    "grpc.server.max_pending_requests_hard_limit": MAX_UNREAD_CALLS,
    # A caller that vanishes without closing its connection must not keep its streams for ever.
    "grpc.keepalive_time_ms": 20_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
    # Left alone, gRPC hangs up on a caller that pings more than once in five minutes.
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.min_ping_interval_without_data_ms": 1000,
}

_Identify = Callable[[GrpcContext, Message], CallContext]
logger = structlog.get_logger()


def public_error(error: Exception) -> LastroError:
    """What a caller may be told. A bug's details stay in the log."""
    if isinstance(error, LastroError):
        return error
    logger.error("a request failed", exc_info=error)
    return LastroError("internal error")


def handler_name(method: MethodDescriptor) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", method.name).lower()


class Server:
    def __init__(
        self,
        guard: Guard | None = None,
        connection_seconds: float = 60,
        forwarder: Forwarder | None = None,
    ) -> None:
        options = dict(_OPTIONS)
        if guard:
            # A client looks for new replicas, and shows its certificate, only when it connects.
            options["grpc.max_connection_age_ms"] = int(connection_seconds * 1000)
        self._guard = guard
        self._policy = guard.policy if guard else AccessPolicy()
        self._forwarder = forwarder
        self._server = grpc.aio.server(options=list(options.items()))
        self._probes: grpc.aio.Server | None = None
        self._health = health.aio.HealthServicer()
        self._probed_health = health.aio.HealthServicer()
        self._bank_services: list[str] = []
        self.require_serving: Callable[[], None] = lambda: None
        """Raises if the service's own RPCs cannot be served now. The runtime's always are."""
        self._services = [health.SERVICE_NAME, reflection.SERVICE_NAME]
        self._calls: set[asyncio.Task[Any] | None] = set()
        self._streams: set[asyncio.Task[Any] | None] = set()
        self._stopping = False

    def add(self, service: ServiceDescriptor, *handlers: object) -> None:
        """Serve each RPC by the method, on one of `handlers`, that has its name in snake case.

        A method takes `(request, context)`. For a stream, it is an asynchronous generator. For a
        batch, it takes `(batch, contexts)`, with the context of each item.
        """
        methods = {method.name: self._wrap(method, handlers) for method in service.methods}
        generic = grpc.method_handlers_generic_handler(service.full_name, methods)
        self._server.add_generic_rpc_handlers([generic])
        self._services.append(service.full_name)
        if not _is_runtime(service):
            self._bank_services.append(service.full_name)

    async def set_serving(self, serving: bool) -> None:
        """On the probes' port the process stays healthy, so that recovery's calls can reach it."""
        statuses = health_pb2.HealthCheckResponse
        status = statuses.SERVING if serving else statuses.NOT_SERVING
        await self._health.set("", status)
        for name in self._bank_services:
            await self._health.set(name, status)
            await self._probed_health.set(name, status)

    async def start(self, address: str, health_address: str = "") -> int:
        """Returns the port. `health_address` answers health checks alone, and without TLS."""
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(self._services, self._server)
        for name in self._services:
            await self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
            await self._probed_health.set(name, health_pb2.HealthCheckResponse.SERVING)
        if self._guard:
            port = _bind(self._server, address, self._guard.credentials())
        else:
            require_loopback(address)
            port = _bind(self._server, address)
        await self._server.start()
        if health_address:
            self._probes = grpc.aio.server(options=list(_OPTIONS.items()))
            health_pb2_grpc.add_HealthServicer_to_server(self._probed_health, self._probes)
            _bind(self._probes, health_address)
            await self._probes.start()
        return port

    async def stop(self) -> None:
        """Returns once no handler runs, so that what they use can be closed."""
        self._stopping = True
        await self._health.enter_graceful_shutdown()
        await self._probed_health.enter_graceful_shutdown()
        stopped = asyncio.create_task(self._server.stop(GRACE_SECONDS))
        for stream in filter(None, self._streams):
            stream.cancel()
        await stopped
        if running := list(filter(None, self._calls | self._streams)):
            await asyncio.wait(running, timeout=GRACE_SECONDS)
        if self._probes:
            await self._probes.stop(None)

    def _wrap(
        self, method: MethodDescriptor, handlers: tuple[object, ...]
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        name = handler_name(method)
        found = [getattr(handler, name) for handler in handlers if hasattr(handler, name)]
        if len(found) != 1:
            raise TypeError(f"{method.full_name} needs one handler named {name}, not {len(found)}")
        parse = GetMessageClass(method.input_type).FromString
        serialize = GetMessageClass(method.output_type).SerializeToString
        service = method.containing_service.file.package.split(".")[1]  # lastro.<service>.v1
        contexts = CallContextReader(method, service, self._policy)
        identify = self._identifier(method, contexts)
        (handle,) = found
        if method.server_streaming:
            stream = self._stream(Rpc(method), handle, identify)
            return grpc.unary_stream_rpc_method_handler(stream, parse, serialize)
        # What replicas ask of each other has already been sent to the right one.
        forwarder = None if method.containing_service.name == "PeersService" else self._forwarder
        if is_batch(method):
            if forwarder:
                handle = partial(forwarder.serve_batch, method, handle)
            handle = partial(_serve_items, method, handle, contexts)
        elif forwarder:
            handle = partial(forwarder.serve, method, handle)
        unary = self._unary(Rpc(method), handle, identify)
        return grpc.unary_unary_rpc_method_handler(unary, parse, serialize)

    def _identifier(self, method: MethodDescriptor, contexts: CallContextReader) -> _Identify:
        authorize = self._guard.protect(method) if self._guard else trust_headers
        is_runtime = _is_runtime(method.containing_service)

        def identify(grpc_context: GrpcContext, request: Message) -> CallContext:
            headers: Headers = dict(grpc_context.invocation_metadata() or ())
            caller, by_replica = authorize(grpc_context, headers)
            context = contexts.read(headers, caller, request, by_replica=by_replica)
            if not is_runtime:
                self.require_serving()
            return context

        return identify

    def _unary(
        self,
        rpc: Rpc,
        handle: Callable[[Any, CallContext], Awaitable[Message]],
        identify: _Identify,
    ) -> Callable[..., Any]:
        async def call(request: Message, grpc_context: GrpcContext) -> Message:
            self._calls.add(task := asyncio.current_task())
            try:
                with Call(rpc, request) as observed:
                    if len(self._calls) > MAX_CALLS:
                        raise Overloaded
                    context = observed.start_span(identify(grpc_context, request))
                    validate(request)
                    observed.response = response = await handle(request, context)
                return response
            except Exception as error:
                await _abort(grpc_context, error)
            finally:
                self._calls.remove(task)

        return call

    def _stream(
        self,
        rpc: Rpc,
        handle: Callable[[Any, CallContext], AsyncIterator[Message]],
        identify: _Identify,
    ) -> Callable[..., Any]:
        async def call(request: Message, grpc_context: GrpcContext) -> None:
            self._streams.add(task := asyncio.current_task())
            try:
                # An InternalError means that the caller hung up during a write.
                with Call(rpc, request) as observed, suppress(grpc.aio.InternalError):
                    if len(self._streams) > MAX_STREAMS:
                        raise Overloaded
                    context = observed.start_span(identify(grpc_context, request))
                    validate(request)
                    async for response in handle(request, context):
                        await grpc_context.write(response)
            except asyncio.CancelledError:
                if not self._stopping:
                    raise
                await _abort(grpc_context, Unavailable("this replica is shutting down"))
            except Exception as error:
                await _abort(grpc_context, error)
            finally:
                self._streams.remove(task)

        return call


async def _serve_items(
    method: MethodDescriptor,
    handle: BatchHandler,
    reader: CallContextReader,
    batch: Any,
    call: CallContext,
) -> Any:
    """An item whose person is refused fails alone."""
    contexts = reader.read_items(batch, call)

    async def send(refusal: LastroError | None, share: Any, indexes: Sequence[int]) -> Any:
        if refusal:
            response: Any = GetMessageClass(method.output_type)()
            # Each refusal is an object of its own, so its share is exactly one item.
            response.results.add(error=refusal.to_status())
            return response
        return await handle(share, [cast(CallContext, contexts[index]) for index in indexes])

    refusals = [each if isinstance(each, LastroError) else None for each in contexts]
    if not any(refusals):
        return await send(None, batch, range(len(contexts)))
    return await call_in_shares(method, batch, refusals, send)


def _is_runtime(service: ServiceDescriptor) -> bool:
    return bool(service.file.package == "lastro.facts.v1")


def _bind(server: grpc.aio.Server, address: str, tls: grpc.ServerCredentials | None = None) -> int:
    try:
        return server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
    except RuntimeError:
        raise OSError(f"cannot listen on {address}: it is taken, or not this machine's") from None


async def _abort(grpc_context: GrpcContext, error: Exception) -> NoReturn:
    status = public_error(error).to_status()
    trailer = (STATUS_TRAILER, status.SerializeToString())
    await grpc_context.abort(_CODES[status.code], status.message, (trailer,))
