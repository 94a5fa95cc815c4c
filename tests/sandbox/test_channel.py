import asyncio
import gzip
from datetime import timedelta

import aiohttp
import pytest

from lastro_rails import spi
from lastro_rails.http import XML, FateUnknown, NotStored, Throttled
from lastro_rails.unconfirmed import MAX_BODY_BYTES
from lastro_sandbox.pix.control import Faults
from lastro_sandbox.pix.faults import FaultInjector
from lastro_sandbox.pix.parties import BANK_ISPB

NOTICE = spi.SystemNotice("Aviso")
MESSAGES = f"/api/v1/in/{BANK_ISPB}/msgs"


@pytest.fixture
async def bare(world):
    """An HTTP client that shares nothing with ours."""
    headers = {"Host": "127.0.0.1", "Accept-Encoding": "gzip", "Content-Type": XML}
    async with aiohttp.ClientSession(world.url, headers=headers) as session:
        yield session


async def test_ten_messages_go_in_one_request_and_come_back_in_one_read(us):
    raws = [us.write(spi.EchoRequest(str(n))) for n in range(10)]
    assert len(set(await us.icom.send(raws))) == 10
    read = [spi.read(each.raw, us.certificates, us.now()).body for each in await us.stream.read()]
    assert read == [spi.EchoReply(str(n)) for n in range(10)]


async def test_what_was_not_acknowledged_comes_again_under_its_resource_id(us, control, bare):
    await control.send(NOTICE)
    first = await bare.get(f"/api/v1/out/{us.ispb}/stream/start")
    assert spi.read(await first.read(), us.certificates, us.now()).body == NOTICE
    await control.fail_next("read", 410)
    assert (await bare.get(first.headers["PI-Pull-Next"])).status == 410
    assert await us.stream.read() == [(first.headers["PI-ResourceId"], await first.read())]


async def test_a_test_can_have_any_bytes_or_version_delivered(us, control):
    await control.send_raw(b"\xff<not xml")
    await control.send(NOTICE, version="1.1")
    garbage, notice = await us.stream.read()
    assert garbage.raw == b"\xff<not xml"
    assert spi.read(notice.raw, us.certificates, us.now()).definition == "admi.004.spi.1.1"


async def test_an_old_pull_next_acknowledges_nothing(us, control, bare):
    for text in "12":
        await control.send(spi.SystemNotice(text))
    pull_next = (await bare.get(f"/api/v1/out/{us.ispb}/stream/start")).headers["PI-Pull-Next"]
    assert [(await bare.get(pull_next)).status for _ in range(2)] == [200, 410]
    assert await us.drain() == [spi.SystemNotice("2")]


async def test_a_seventh_stream_is_refused(us, control, eventually):
    reads = [asyncio.create_task(us.icom.consume(asyncio.sleep)) for _ in range(6)]

    async def open_streams(count):
        assert (await control.activity()).streams == count

    await eventually(lambda: open_streams(6))
    with pytest.raises(Throttled):
        await us.stream.read()
    for read in reads:
        read.cancel()
    await asyncio.wait(reads)
    await eventually(lambda: open_streams(0))


@pytest.mark.parametrize(
    ("path", "headers", "body", "status"),
    [
        (MESSAGES, {"traceparent": "00"}, b"", 403),
        (MESSAGES, {"Host": "127.0.0.1:1"}, b"", 403),
        (MESSAGES, {"Accept-Encoding": "gzip, deflate"}, b"", 403),
        ("/api/v1/in/12345678/msgs", {}, b"", 403),
        (MESSAGES, {"Content-Type": "application/xml; charset=latin1"}, b"", 400),
        (MESSAGES, {"Content-Type": "text/plain"}, b"", 415),
        (MESSAGES, {"Content-Type": "multipart/mixed; boundary=b"}, b"--b\r\n\r\ncut", 400),
        (MESSAGES, {"Content-Encoding": "gzip"}, b"plain", 400),
        (MESSAGES, {"Content-Encoding": "gzip"}, gzip.compress(bytes(MAX_BODY_BYTES + 1), 1), 400),
        (f"/secondary{MESSAGES}", {}, b"", 415),
    ],
)
async def test_a_request_against_the_rules_stores_nothing(us, bare, path, headers, body, status):
    response = await bare.post(path, headers=headers, data=body or us.write(spi.EchoRequest("x")))
    assert (response.status, response.content_type) == (status, "application/problem+xml")
    assert await us.drain() == []


async def test_a_page_in_a_browser_cannot_steer_the_sandbox(bare):
    plain = {"Content-Type": "text/plain"}
    assert (await bare.post("/control/pix/set-faults", headers=plain, data=b"{}")).status == 415


async def test_the_catalogue_offers_what_we_write_and_read(us):
    accepted, emitted = await us.icom.catalogue("in"), await us.icom.catalogue("out")
    assert {"pacs.008.spi.1.16", "pacs.008.spi.1.13", "camt.060.spi.1.9"} <= accepted
    assert "pacs.002.spi.1.18" in emitted
    assert "pain.013.spi.2.2" in emitted - spi.CATALOGUE.keys()  # As the real one lists it.


async def test_after_a_5xx_the_order_may_have_been_stored_and_after_a_4xx_not(us, control):
    await control.fail_next("send", 429)
    await control.fail_next("send", 503)
    await control.fail_next("send", 500, stored=True)
    await control.fail_next("send", 400)
    for failure in (Throttled, FateUnknown, FateUnknown, NotStored):
        with pytest.raises(failure):
            await us.pay()
    assert await us.verdicts() == [(spi.SETTLED, "")]


async def test_messages_wait_while_the_spi_is_down(us, control):
    await control.set_faults(Faults(down=True))
    await control.send(NOTICE)
    for call in (us.pay, us.stream.read):
        with pytest.raises(FateUnknown, match="503"):
            await call()
    await control.set_faults(Faults())
    assert await us.drain() == [NOTICE]


@pytest.mark.parametrize(
    ("fault", "kind", "state", "verdicts"),
    [
        ("drop", "pacs.002", ["settled"], 0),
        ("drop", "pacs.008", [], 0),
        ("duplicate", "pacs.002", ["settled"], 2),
        ("duplicate", "pacs.008", ["settled"], 2),
    ],
)
async def test_faults_strike_only_the_kinds_named(us, control, fault, kind, state, verdicts):
    await control.set_faults(Faults(**{fault: 1}, kinds={kind}))
    sent = await us.pay()
    assert len(await us.verdicts()) == verdicts
    assert [op.state for op in await control.operations() if op.id == sent.end_to_end_id] == state


async def test_a_delayed_message_is_overtaken(us, world):
    await world.control.set_faults(Faults(delay=1, delay_seconds=600, kinds={NOTICE.KIND}))
    await world.control.send(NOTICE)
    assert await us.drain() == []
    world.advance(timedelta(seconds=600))
    assert await us.receive() == NOTICE


async def test_reordering_loses_nothing(us, control):
    await control.set_faults(Faults(seed=1, reorder=1))
    await us.icom.send([us.write(spi.EchoRequest(str(n))) for n in range(10)])
    replies = [int((await us.receive()).data) for _ in range(10)]
    assert replies != sorted(replies) == list(range(10))


def test_a_seed_decides_the_faults_of_each_message():
    def history(seed):
        injector = FaultInjector(1)
        injector.set(Faults(seed=seed, drop=0.2, duplicate=0.2, delay=0.2, errors=0.2))
        return [
            (injector.delays("pacs.002", "to_bank"), injector.failure("read")) for _ in range(200)
        ]

    assert history(7) == history(7) != history(8)
    assert {len(delays) for delays, _ in history(7)} == {0, 1, 2}
    assert {mishap.status for _, mishap in history(7) if mishap} == {410, 429, 500, 503}
