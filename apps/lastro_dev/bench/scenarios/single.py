"""One call per transfer, over a plain stub: Lastro's client would merge them into batches."""

import os
import sys

import grpc

from lastro.accounts.v1.accounts_pb2_grpc import AccountsServiceStub
from lastro_dev.bench import idle_server
from lastro_dev.bench.customers import Customers
from lastro_dev.bench.rig import Report, Rig
from lastro_dev.stack.child import Child

_CALLERS = 256


async def run(rig: Rig) -> Report:
    baseline_rate = await _idle_rate(rig)
    customers = await Customers.open(rig)
    async with grpc.aio.insecure_channel(rig.stack.plan.addresses["accounts"]) as channel:
        stub = AccountsServiceStub(channel)

        async def call() -> int:
            await stub.Transfer(*customers.transfers(1))
            return 1

        async with rig.timed("single transfers") as measured:
            await rig.keep_busy(measured, _CALLERS, call)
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

        async def call() -> int:
            await nothing(b"")
            return 1

        async with rig.timed("calls that do nothing") as measured:
            await rig.keep_busy(measured, _CALLERS, call)
    await rig.stack.children.pop("idle").stop()
    return measured.rate
