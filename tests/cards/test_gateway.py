import asyncio
import socket
import ssl
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from lastro_cards.adapters.gateway import Gateway
from lastro_dev.stack.home import Home
from lastro_rails.http import mutual_tls
from lastro_rails.iso8583 import Balances, Code, Kind, Request, frame
from lastro_sandbox.cards.connection import GatewayConnection
from tests.cards.certificates import write_identity
from tests.cards.world import converse
from tests.support import eventually

ECHO = Request(kind=Kind.ECHO, trace_number="000001")
OVERSIZED = b"\xff\xff"


async def test_a_stream_out_of_step_ends_after_what_came_before_is_answered(world, card):
    before, after = (card.purchase().message(Kind.AUTHORIZATION, 1_00) for _ in range(2))
    now = world.stack.now()
    stream = frame(before.encode(now)), OVERSIZED, frame(after.encode(now))
    (response,) = await converse(world.gateways[0], *stream)
    assert (response.retrieval_reference, response.code) == (before.retrieval_reference, "00")
    assert await card.balance() == (1000_00, 1_00)


async def test_a_message_with_a_bad_element_is_answered_and_its_connection_goes_on(world, card):
    now = world.stack.now()
    bad = card.purchase().message(Kind.AUTHORIZATION, -1).encode(now)
    responses = await converse(world.gateways[0], frame(bad), frame(ECHO.encode(now)), OVERSIZED)
    assert [response.code for response in responses] == ["30", "00"]


async def test_authorizations_in_flight_together_share_their_commits(world):
    card, now = await world.card(500), world.stack.now()
    messages = [card.purchase().message(Kind.AUTHORIZATION, 1) for _ in range(500)]
    responses = await converse(
        world.gateways[0], *(frame(m.encode(now)) for m in messages), OVERSIZED
    )
    assert [response.code for response in responses] == ["00"] * 500
    for store, key in (("cards", card.token), ("accounts", card.account_id)):
        async with world.stack.superuser(store) as db:
            query = "SELECT count(DISTINCT record_time) FROM facts WHERE key = $1"
            assert await db.fetchval(query, key) < 50


async def test_a_balance_inquiry_is_answered_while_the_ledger_cannot_be_written(world, card):
    await card.purchase().authorize(100_00)
    await world.stack.caught_up()

    async def answered():
        response = await world.network.send(card.purchase().message(Kind.BALANCE_INQUIRY))
        return response.balances == Balances(1000_00, 900_00)

    async with world.stalled("accounts", "heads"):
        await eventually(answered)


async def test_a_balance_inquiry_does_not_trust_a_stale_projection(world, card):
    await world.stack.caught_up()
    async with world.stalled("accounts_read", "checkpoints"):
        await world.bank.accounts.withdraw(account_id=card.account_id, amount_cents=400_00)
        world.stack.advance(timedelta(seconds=3))
        stale = await world.bank.accounts.get_balance(account_id=card.account_id)
        response = await world.network.send(card.purchase().message(Kind.BALANCE_INQUIRY))
    assert (stale.posted_cents, response.balances) == (1000_00, Balances(600_00, 600_00))


async def test_a_frozen_card_is_told_no_balance(world, card):
    await world.bank.cards.freeze_card(card_token=card.token)
    response = await world.network.send(card.purchase().message(Kind.BALANCE_INQUIRY))
    assert (response.code, response.balances) == ("62", None)


async def approve(request):
    return request.answer(Code.APPROVED)


def settings(listen, key_file=None, authorities_file=None):
    return SimpleNamespace(
        gateway_listen=listen, gateway_key_file=key_file, gateway_authorities_file=authorities_file
    )


async def test_without_tls_the_gateway_listens_on_loopback_only():
    with pytest.raises(ValueError, match="mutual TLS is required"):
        await Gateway(approve).listening(settings("0.0.0.0:0")).__aenter__()


async def test_the_system_is_asked_to_notice_a_peer_that_has_vanished():
    gateway, probed = Gateway(approve), asyncio.Future()

    def accept(reader, stream):
        gateway._accept(reader, stream)
        accepted = stream.get_extra_info("socket")
        probed.set_result(accepted.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))

    async with await asyncio.start_server(accept, "127.0.0.1", 0) as server:
        address = "{}:{}".format(*server.sockets[0].getsockname())
        (response,) = await converse(address, frame(ECHO.encode(datetime.now(UTC))), OVERSIZED)
    assert (response.code, bool(await probed)) == ("00", True)


async def test_a_gateway_that_stops_answers_what_it_has_read_and_takes_nothing_new(tmp_path):
    arrived, decided = asyncio.Event(), asyncio.Event()

    async def approve_later(request):
        arrived.set()
        await decided.wait()
        return request.answer(Code.APPROVED)

    gateway, home = Gateway(approve_later), Home(tmp_path)
    address, message = home.address("gateway"), frame(ECHO.encode(datetime.now(UTC)))
    listening = AsyncExitStack()
    await listening.enter_async_context(gateway.listening(settings(address)))
    asking = asyncio.create_task(converse(address, message))
    await arrived.wait()
    stopping = asyncio.create_task(listening.aclose())
    await asyncio.sleep(0)
    with pytest.raises(ConnectionRefusedError):
        await converse(address, message)
    assert not stopping.done()
    decided.set()
    await stopping
    assert [response.code for response in await asking] == ["00"]
    home.release_addresses()


async def test_with_tls_the_gateway_answers_only_the_networks_certificate(world, tmp_path):
    issuer, network, stranger = (write_identity(tmp_path / name) for name in "ins")
    home = Home(tmp_path)
    address, message = home.address("gateway"), ECHO.encode(world.stack.now())

    async def answers(tls):
        link = GatewayConnection(address, tls)
        try:
            with suppress(OSError):
                return (await asyncio.wait_for(link.exchange(ECHO, message), 60)).code
        finally:
            await link.close()

    async with Gateway(approve).listening(settings(address, issuer, network)):
        assert await answers(mutual_tls(issuer, network)) == "00"
        for tls in (mutual_tls(issuer, stranger), ssl.create_default_context(cafile=issuer), None):
            assert await answers(tls) is None
    home.release_addresses()
