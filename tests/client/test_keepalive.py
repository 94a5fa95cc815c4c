"""Connections that go silent without closing. These wait out the real intervals, side by side."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import grpc
import pytest

from lastro import Bank
from lastro.facts.v1 import facts_pb2 as pb
from lastro_dev.stack.home import Home
from lastro_dev.stack.proxy import Proxy
from lastro_runtime.rpc.facts_api import FACTS_SERVICE
from lastro_runtime.rpc.server import Server, handler_name

# gRPC's default server hangs up at a client's third ping in a row, which would come after 30 s.
QUIET_SECONDS = 35


class QuietLog:
    """Gives each subscriber one response, and then nothing."""

    def __init__(self):
        self.ended = asyncio.Queue()

    async def stream_facts(self, request, _):
        try:
            yield pb.StreamFactsResponse(cursor=request.cursor + "x")
            await asyncio.Event().wait()
        finally:
            self.ended.put_nowait(request.cursor)


@asynccontextmanager
async def serving(log):
    server, names = Server(), map(handler_name, FACTS_SERVICE.methods)
    server.add(FACTS_SERVICE, SimpleNamespace(**{name: getattr(log, name, None) for name in names}))
    try:
        yield f"127.0.0.1:{await server.start('127.0.0.1:0')}"
    finally:
        await server.stop()


async def stays_open(pending):
    waiting = asyncio.ensure_future(pending)
    done, _ = await asyncio.wait([waiting], timeout=QUIET_SECONDS)
    waiting.cancel()
    await asyncio.wait([waiting])
    return not done


async def both_sides_give_up_a_silent_connection(home):
    async with (
        serving(log := QuietLog()) as address,
        Proxy(home.address("proxy"), address) as proxy,
        Bank({"accounts": proxy.address}, timeout_seconds=60) as bank,
        asyncio.timeout(60),
    ):
        stream = bank.accounts.stream_facts()
        await anext(stream)
        proxy.silence()

        async with asyncio.timeout(40):
            assert (await anext(stream)).cursor == "xx"
        assert await log.ended.get() == ""


async def a_server_with_default_settings_keeps_our_client():
    async def stream_facts(request, context):
        await context.write(pb.StreamFactsResponse())
        await asyncio.Event().wait()

    handler = grpc.unary_stream_rpc_method_handler(
        stream_facts, response_serializer=pb.StreamFactsResponse.SerializeToString
    )
    generic = grpc.method_handlers_generic_handler(
        FACTS_SERVICE.full_name, {"StreamFacts": handler}
    )
    server = grpc.aio.server(handlers=[generic])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    await server.start()
    try:
        async with Bank({"accounts": address}, retry=False, timeout_seconds=60) as bank:
            stream = bank.accounts.stream_facts()
            await anext(stream)
            assert await stays_open(anext(stream))
    finally:
        await server.stop(None)


async def our_server_keeps_a_client_with(options):
    async with (
        serving(QuietLog()) as address,
        grpc.aio.insecure_channel(address, list(options.items())) as channel,
    ):
        call = channel.unary_stream(f"/{FACTS_SERVICE.full_name}/StreamFacts")(b"")
        await call.read()
        assert await stays_open(call.read())


@pytest.mark.slow
async def test_a_silent_connection_is_given_up_and_a_quiet_one_is_kept(tmp_path):
    home = Home(tmp_path)
    eager = {"grpc.keepalive_time_ms": 2000, "grpc.http2.max_pings_without_data": 0}
    try:
        async with asyncio.TaskGroup() as cases:
            cases.create_task(both_sides_give_up_a_silent_connection(home))
            cases.create_task(a_server_with_default_settings_keeps_our_client())
            cases.create_task(our_server_keeps_a_client_with({}))
            cases.create_task(our_server_keeps_a_client_with(eager))
    finally:
        home.release_addresses()
