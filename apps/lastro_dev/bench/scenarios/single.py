"""One call per transfer, over a plain stub: Lastro's client would merge them into batches."""

import os
import sys

import grpc

from lastro.accounts.v1.accounts_pb2_grpc import AccountsServiceStub
from lastro_dev.bench import idle_server
from lastro_dev.bench.customers import Customers
from lastro_dev.bench.measurement import Report
from lastro_dev.bench.rig import Rig, on_one_stack
from lastro_dev.stack.child import Child

_CALLERS_PER_REPLICA = 256
_ROUND_ROBIN = [("grpc.lb_policy_name", "round_robin")]


@on_one_stack()
async def run(rig: Rig) -> Report:
    baseline_rate = await _idle_rate(rig)
    customers = await Customers.open(rig)
    address = rig.stack.plan.addresses["accounts"]
    async with grpc.aio.insecure_channel(address, _ROUND_ROBIN) as channel:
        stub = AccountsServiceStub(channel)

        async def transfer() -> None:
            (request,) = customers.transfers(1)
            person = customers.holders[request.account_id]
            await stub.Transfer(request, metadata=[("lastro-person", person)])

        async with rig.timed("single transfers") as measured:
            await rig.keep_busy(measured, transfer, callers=rig.callers(_CALLERS_PER_REPLICA))
    await customers.verify_balances()
    return measured.report("a grpc.aio call that does nothing", baseline_rate)


async def _idle_rate(rig: Rig) -> float:
    home = rig.stack.home
    address = home.address("idle")
    command = [sys.executable, "-m", idle_server.__name__, address]
    rig.stack.children["idle"] = Child(
        "idle", command, address, home.log_file("idle"), {**os.environ}
    )
    await rig.stack.start("idle")
    async with grpc.aio.insecure_channel(address) as channel:
        nothing: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]
        nothing = channel.unary_unary(idle_server.METHOD)
        async with rig.timed("calls that do nothing") as measured:
            await rig.keep_busy(measured, lambda: nothing(b""), callers=_CALLERS_PER_REPLICA)
    await rig.stack.children.pop("idle").stop()
    return measured.rate
