import asyncio
from collections import Counter
from types import SimpleNamespace

import grpc

from lastro.facts.v1 import facts_pb2 as pb
from lastro.facts.v1.facts_pb2_grpc import FactsServiceStub
from lastro_runtime.rpc.facts_api import FACTS_SERVICE
from lastro_runtime.rpc.server import MAX_CALLS, Server, handler_name


async def test_a_flood_of_calls_is_answered_or_refused_as_overload_and_never_cancelled():
    excess, codes, all_refused = MAX_CALLS, Counter(), asyncio.Event()

    async def linger(*_):
        await all_refused.wait()
        return pb.GetProgressResponse()

    async def note(call):
        codes[await call.code()] += 1
        if codes.total() == excess:
            all_refused.set()

    server, names = Server(), map(handler_name, FACTS_SERVICE.methods)
    server.add(FACTS_SERVICE, SimpleNamespace(**dict.fromkeys(names, linger)))
    async with grpc.aio.insecure_channel(f"127.0.0.1:{await server.start('127.0.0.1:0')}") as wire:
        await wire.channel_ready()
        ask = FactsServiceStub(wire).GetProgress
        calls = [ask(pb.GetProgressRequest()) for _ in range(MAX_CALLS + excess)]
        await asyncio.gather(*map(note, calls))
    await server.stop()

    assert codes == {grpc.StatusCode.OK: MAX_CALLS, grpc.StatusCode.RESOURCE_EXHAUSTED: excess}
