"""The sandbox with other settings, and across its own death."""

import ssl
import sys

import pytest

from lastro_dev.stack.child import StackFailed
from lastro_rails import spi
from lastro_rails.http import NotStored, RequestFailed, Throttled, mutual_tls
from lastro_rails.icom import IcomClient
from lastro_sandbox.pix.control import PayIn
from tests.sandbox.harness import CUSTOMER, SECOND_ISPB, Participant, World


@pytest.fixture(scope="module")
async def fast(tmp_path_factory):
    settings = {"TIME_SCALE": 0.02, "SPI_RATE_LIMITED": True, "KEPT_MESSAGES": 1}
    async with World(tmp_path_factory.mktemp("fast"), **settings).running() as world:
        yield world


async def test_limits_follow_the_time_scale_and_old_messages_go(fast, eventually):
    async with Participant(fast) as us:
        assert await us.stream.read() == []
        await fast.control.pay_in(PayIn(CUSTOMER, 1))
        while not isinstance(body := await us.receive(), spi.StatusReport):
            pass
        assert body.statuses[0].reason == "AB03"

        async def only_the_latest_is_kept():
            await us.stream.read()
            assert [message.kind for message in await fast.control.messages()] == ["pacs.002"]

        await eventually(only_the_latest_is_kept)


async def test_a_batch_whose_commit_failed_is_delivered_again(fast):
    async def fail(deliveries):
        raise OSError(deliveries[0])

    await fast.control.send(spi.SystemNotice("Aviso"), ispb=SECOND_ISPB)
    async with Participant(fast, SECOND_ISPB) as them:
        with pytest.raises(OSError) as first:
            await them.icom.consume(fail)
        with pytest.raises(OSError) as second:
            await them.icom.consume(fail)
    assert first.value.args == second.value.args


async def test_an_empty_token_bucket_says_how_long_to_wait(fast):
    async with Participant(fast, channel="/secondary") as us:
        order = spi.PaymentOrder([us.transfer("lost")] * 500, spi.ServiceLevel.SCHEDULED)
        await us.icom.send([us.write(order)] * 4)
        with pytest.raises(Throttled) as refusal:
            await us.send(spi.EchoRequest("x"))
    assert 1 < refusal.value.retry_after_seconds <= (2000 - 350) / 35 + 1


async def test_books_and_unread_messages_survive_kill_9(us, world):
    sent = await us.pay()
    verdict, balance = await us.receive(), await world.control.balance()
    await world.process.kill()
    await world.start()
    assert await world.control.balance() == balance
    await us.send(spi.PaymentOrder([sent]))
    assert (await us.drain())[-2:] == [verdict, verdict]
    assert await world.control.balance() == balance


@pytest.mark.slow
async def test_it_leaves_loopback_only_with_mutual_tls(tmp_path):
    with pytest.raises(StackFailed, match="mutual TLS is required"):
        async with World(tmp_path, LISTEN="0.0.0.0:0").running():
            pass


async def test_it_serves_another_bank_over_mutual_tls(tmp_path):
    world = World(tmp_path)
    keys, address = world.keys, world.process.address
    world.process.command = [
        *(sys.executable, "-m", "lastro_cli", "sandbox", "serve", tmp_path),
        *("--ispb", SECOND_ISPB, "--listen", address, "--tls"),
    ]
    spi_certificate = keys.certificate_file(spi.SPI_ISPB)
    own = mutual_tls(spi_certificate, keys.key_file(SECOND_ISPB))
    foreign = mutual_tls(spi_certificate, keys.key_file(CUSTOMER.ispb))
    anonymous = ssl.create_default_context(cafile=spi_certificate)
    async with world.running(), Participant(world, SECOND_ISPB) as them:
        echo = [them.write(spi.EchoRequest("hello"))]
        async with IcomClient(f"https://{address}", SECOND_ISPB, own) as icom:
            await icom.send(echo)
            (reply,) = await icom.stream().read()
        assert spi.read(reply.raw, them.certificates, them.now()).body == spi.EchoReply("hello")
        for ispb, tls, failure in [
            (SECOND_ISPB, anonymous, RequestFailed),
            (CUSTOMER.ispb, foreign, RequestFailed),
            (CUSTOMER.ispb, own, NotStored),
        ]:
            async with IcomClient(f"https://{address}", ispb, tls) as icom:
                with pytest.raises(failure):
                    await icom.send(echo)
