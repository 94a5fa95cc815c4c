"""Every card number used here is then searched for in all that the whole bank has written."""

import asyncio

import aiohttp
import iso8583
import pytest
from iso8583.specs import default_ascii
from redis.asyncio import Redis

from lastro_rails.iso8583 import Kind, frame
from lastro_sandbox.cards.control import CardControl, Sale
from lastro_sandbox.cards.fates import Fate
from tests.cards.world import World, converse
from tests.observability.receiver import receiving

STRANGER = "4000001234567899"
PIN_BLOCK = "0123ABCD4567EF89"
TRACK_TAIL = "D3112101987654321"

pytestmark = pytest.mark.slow


async def use_cards_in_every_way(world):
    cards = [await world.card() for _ in range(3)]
    first = cards[0]
    await world.network.purchase(*(Sale(c.details, 10_00, fate) for c in cards for fate in Fate))
    await first.buy(5000_00)
    await first.purchase().authorize(1_00, number=STRANGER)
    await first.purchase().capture(1_00, number=STRANGER)
    await first.purchase().send(first.purchase().message(Kind.BALANCE_INQUIRY))
    await first.purchase().authorize(1_00, merchant_name=f"SHOP {first.details.number}")
    replaced = await world.bank.cards.replace_card(card_token=cards[1].token)
    cards.append(await world.take(cards[1].account_id, replaced.replacement_card_token))

    plain = first.purchase().message(Kind.AUTHORIZATION, 1_00, merchant_name="Shop")
    elements, _ = iso8583.decode(plain.encode(world.stack.now()), default_ascii)
    elements |= {"35": first.details.number + TRACK_TAIL, "52": PIN_BLOCK}
    swiped = bytes(iso8583.encode(elements, default_ascii)[0])
    answers = await converse(world.gateways[0], frame(swiped), frame(swiped[:-9]), b"\xff\xff")
    assert sorted(answer.code for answer in answers) == ["00", "30"]
    assert await converse(world.gateways[0], b"\xff\xff" + swiped) == []
    return cards


async def dump_databases(stack):
    async def dump(url):
        command = stack.plan.bin_dir / "pg_dump", url
        process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        text, _ = await process.communicate()
        assert process.returncode == 0
        return text

    urls = [url for store in stack.plan.stores.values() for url in store.urls()]
    return b"".join(await asyncio.gather(*map(dump, urls)))


async def dump_redis(stack):
    async with Redis.from_url(stack.plan.redis_url) as redis:
        streams = {key: await redis.xrange(key) async for key in redis.scan_iter()}
    values = [
        value for stream in streams.values() for _, entry in stream for value in entry.values()
    ]
    return b"".join([*streams, *values])


async def scrape_metrics(stack):
    async with aiohttp.ClientSession() as session:
        addresses = (child.env["LASTRO_METRICS_LISTEN"] for child in stack.plan.programs.values())
        return b"".join([await (await session.get(f"http://{a}")).read() for a in addresses])


def read_files(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def spellings(secret):
    """As text, as PostgreSQL dumps bytes, and as packed digits."""
    text = secret.encode()
    return text, text.hex().encode(), bytes.fromhex(secret[:16])


async def test_no_card_number_pin_or_track_is_written_anywhere(own_stack):
    async with (
        receiving() as receiver,
        own_stack(env=receiver.env | {"LASTRO_LOG_LEVEL": "debug"}, replicas=2) as stack,
        stack.bank(caller="cardholder", timeout_seconds=60) as bank,
        CardControl(f"http://{stack.plan.addresses['sandbox']}") as network,
    ):
        cards = await use_cards_in_every_way(World(stack, bank, network))
        await stack.caught_up()
        token, home = cards[0].token.encode(), stack.home.path
        # Each with something that must be in it, to show that the right thing was searched.
        places = {
            "databases": (await dump_databases(stack), token),
            "redis": (await dump_redis(stack), token),
            "logs": (read_files(home / "logs"), b'"service": "cards"'),
            "metrics": (await scrape_metrics(stack), b'kind="malformed"'),
            "sandbox": (read_files(home / "sandbox"), b"-000002"),
        }
    # A process that stops sends its last spans.
    places["spans"] = receiver.raw, b"forwarded card authorization"
    secrets = [STRANGER, PIN_BLOCK, TRACK_TAIL, *(card.details.number for card in cards)]
    for name, (content, expected) in places.items():
        assert expected in content, name
        assert [s for s in secrets if any(each in content for each in spellings(s))] == [], name
