"""Once the bank has accepted an order, no way of ending the wait may read as "nothing was sent"."""

import asyncio
import signal
import sys
from types import SimpleNamespace

import pytest

from lastro.errors import Unavailable
from lastro.payments.v1 import payments_pb2, spi_pb2
from lastro_runtime.rpc.server import Server, handler_name
from tests.support import CommandLine


class Accepting:
    """Accepts every order, and never says how it ended."""

    def __init__(self):
        self.watched = asyncio.Event()

    async def batch_send_pix(self, batch, _):
        self.request_id = batch.requests[0].request_id
        return payments_pb2.BatchSendPixResponse(results=[{"response": {"payment_id": "p"}}])

    async def watch_payment(self, *_):
        self.watched.set()
        yield await asyncio.Event().wait()

    async def move_liquidity(self, *_):
        return spi_pb2.MoveLiquidityResponse(operation_id="0" * 15)

    async def get_operation(self, *_):
        raise Unavailable


@pytest.fixture
async def payments(tmp_path):
    payments, server = Accepting(), Server()
    for service in (
        payments_pb2.DESCRIPTOR.services_by_name["PaymentsService"],
        spi_pb2.DESCRIPTOR.services_by_name["SpiService"],
    ):
        names = map(handler_name, service.methods)
        server.add(service, SimpleNamespace(**{n: getattr(payments, n, None) for n in names}))
    address = f"127.0.0.1:{await server.start('127.0.0.1:0')}"
    payments.cli = CommandLine(
        tmp_path, LASTRO_PAYMENTS_ADDRESS=address, LASTRO_TIMEOUT_SECONDS="3"
    )
    yield payments
    await server.stop()


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_during_a_wait_exits_4_with_the_request_id(payments, sent):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "lastro_cli", "pix", "send", "ext:a", "1", "--to", "k"),
        "--wait",
        env=payments.cli.env,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
        # A shell starts background jobs with this signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    await asyncio.wait_for(payments.watched.wait(), 60)
    process.send_signal(sent)
    _, said = await process.communicate()

    assert process.returncode == 4 and f"--request-id {payments.request_id}" in said.decode()


async def test_an_outage_after_liquidity_was_asked_for_exits_4_with_the_request_id(payments):
    run = await payments.cli("pix", "liquidity", "top-up", "1", "--request-id", "a")

    assert run.code == 4 and "--request-id a" in run.err
