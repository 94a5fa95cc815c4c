"""A guarded server inside the test's own loop."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

from lastro.facts.v1 import facts_pb2 as pb
from lastro.tls import Identity
from lastro_runtime.rpc.auth import Guard
from lastro_runtime.rpc.facts_api import FACTS_SERVICE
from lastro_runtime.rpc.policy import AccessPolicy
from lastro_runtime.rpc.server import Server, handler_name


@asynccontextmanager
async def serving(folder, address="127.0.0.1:0", connection_seconds=60, gate=None):
    """Yields the address of a server whose GetProgress answers once `gate` has."""

    async def answer(*_):
        if gate:
            await gate()
        return pb.GetProgressResponse()

    server = Server(
        Guard("accounts", Identity.in_folder(folder), AccessPolicy()), connection_seconds
    )
    handlers = {handler_name(method): answer for method in FACTS_SERVICE.methods}
    server.add(FACTS_SERVICE, SimpleNamespace(**handlers))
    port = await server.start(address)
    try:
        yield f"{address.rpartition(':')[0]}:{port}"
    finally:
        await server.stop()
