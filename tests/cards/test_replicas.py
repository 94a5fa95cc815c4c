"""The network calls any replica, and the card's owner decides."""

import asyncio
import signal
from datetime import timedelta
from types import SimpleNamespace

import pytest

from lastro.ids import PARTITIONS, partition_of
from lastro_cards.settings import SCHEMAS
from lastro_cards.store.queries import Queries
from lastro_rails.iso8583 import Kind, frame
from lastro_runtime.db.pool import Database
from lastro_sandbox.cards.control import Sale
from lastro_sandbox.cards.fates import Fate
from tests.cards.world import converse, exchange
from tests.support import eventually

REPLICAS = "cards", "cards-2"
END_OF_STREAM = b"\xff\xff"


async def owner_and_other(world, card):
    """The names of the two replicas, once they have shared the partitions out."""

    async def owned_by(name):
        owns = [
            await world.stack.metric(name, "lastro_partition_owned", partition=str(partition))
            for partition in range(PARTITIONS)
        ]
        return {partition for partition in range(PARTITIONS) if owns[partition]}

    async def settled():
        first, second = await asyncio.gather(*map(owned_by, REPLICAS))
        assert len(first) == len(second) == 8 and not first & second
        listed = (await world.bank.cards.list_partition_owners()).owners
        assert len(listed) == PARTITIONS
        return REPLICAS if partition_of(card.token) in first else REPLICAS[::-1]

    owner, other = await eventually(settled)

    async def other_knows():
        before = await forwarded(world, other)
        await exchange(gateway_of(world, other), card.purchase().elements())
        return await forwarded(world, other) > before

    await eventually(other_knows)
    return owner, other


def gateway_of(world, name):
    return world.gateways[REPLICAS.index(name)]


async def forwarded(world, name, answered="yes"):
    return await world.stack.metric(name, "lastro_card_messages_forwarded_total", answered=answered)


async def peer_calls(world, name):
    return await world.stack.metric(name, "lastro_card_forwarding_calls_total")


async def test_messages_at_another_replica_reach_the_owner_in_one_hop_and_few_calls(world, card):
    owner, other = await owner_and_other(world, card)
    counters = [(forwarded, other), (forwarded, owner), (peer_calls, owner), (peer_calls, other)]
    before = [await read(world, name) for read, name in counters]

    for name in (other, owner):
        messages = [card.purchase().elements(1) for _ in range(300)]
        answers = await exchange(gateway_of(world, name), *messages)
        assert [answer["39"] for answer in answers] == ["00"] * 300

    after = [await read(world, name) for read, name in counters]
    *exact, calls = (new - old for old, new in zip(before, after, strict=True))
    assert exact == [300, 0, 0] and 1 <= calls <= 30
    assert await card.balance() == (1000_00, 600)


async def test_a_forwarded_message_is_answered_as_the_owner_would_answer_it(world, card):
    wrong_code = f"{(int(card.details.security_code) + 1) % 1000:03}"
    await world.stack.caught_up()
    answers = []
    for name in await owner_and_other(world, card):
        messages = [
            card.purchase().elements(e3="300000"),
            card.purchase().elements(1, e48=wrong_code),
            card.purchase().elements(1, e14="0001"),
            card.purchase().elements(5000_00, e48=card.details.security_code),
        ]
        each = [(await exchange(gateway_of(world, name), message))[0] for message in messages]
        answers.append([(answer["39"], answer.get("54")) for answer in each])

    assert answers[0] == answers[1]
    assert [code for code, _ in answers[1]] == ["00", "82", "54", "51"]


async def test_copies_and_reversals_that_race_through_both_replicas_hold_nothing_twice(world, card):
    kept = [card.purchase().message(Kind.AUTHORIZATION, 1_00) for _ in range(40)]
    purchases = [card.purchase() for _ in range(40)]
    undone = [purchase.message(Kind.AUTHORIZATION, 2_00) for purchase in purchases]
    reversals = [each.message(Kind.REVERSAL, original_trace_number="000001") for each in purchases]

    async def send(gateway, messages):
        frames = (frame(message.encode(world.stack.now())) for message in messages)
        responses = await converse(gateway, *frames, END_OF_STREAM)
        return {each.match_key: (each.code, each.approval_code) for each in responses}

    first, second = await asyncio.gather(
        send(world.gateways[0], [*undone, *kept, *reversals]),
        send(world.gateways[1], [*reversals, *kept, *undone]),
    )

    assert first == second and len(first) == 120
    assert await card.balance() == (1000_00, 40_00)


async def test_a_replica_s_timer_finds_only_the_holds_of_its_own_partitions(world, card):
    await card.purchase().authorize(1_00)
    own, much_later = partition_of(card.token), world.stack.now() + timedelta(days=30)
    url = world.stack.plan.stores["cards"].urls("app")[0]

    async with Database(url, SCHEMAS["database_url"]) as database:
        queries = Queries(SimpleNamespace(database=database))
        ours = await queries.find_overdue_holds({own}, much_later, 10_000)
        theirs = await queries.find_overdue_holds({*range(PARTITIONS)} - {own}, much_later, 10_000)

    assert any(hold.reference.startswith(card.token) for hold in ours)
    assert not any(hold.reference.startswith(card.token) for hold in theirs)


@pytest.mark.slow
async def test_a_replica_decides_by_itself_when_the_owner_is_paused(world, card):
    owner, other = await owner_and_other(world, card)
    await world.stack.caught_up()
    message = card.purchase().elements(10_00)
    unanswered_before = await forwarded(world, other, answered="no")
    world.stack.children[owner].send_signal(signal.SIGSTOP)
    try:
        (first,) = await exchange(gateway_of(world, other), message)
    finally:
        world.stack.children[owner].send_signal(signal.SIGCONT)
    (repeat,) = await exchange(gateway_of(world, owner), message | {"t": "0101"})

    assert (first["39"], first["38"]) == ("00", repeat["38"])
    assert await forwarded(world, other, answered="no") == unanswered_before + 1
    assert await card.balance() == (1000_00, 10_00)


@pytest.mark.slow
async def test_a_rolling_restart_fails_no_purchase(world):
    cards = [await world.card(100_000_00) for _ in range(6)]
    fates = Fate.OK, Fate.DUPLICATE, Fate.PARTLY_REVERSED
    sales = [Sale(card.details, 2_00, fate) for card in cards for fate in fates]
    receipts = []

    async def shop():
        while not restarting.done():
            receipts.extend(await world.network.purchase(*sales))

    async def some_more_purchases():
        seen = len(receipts)
        await eventually(lambda: len(receipts) > seen)

    async def restart_in_turn():
        for name in REPLICAS:
            await some_more_purchases()
            await world.stack.stop(name)
            await some_more_purchases()
            await world.stack.start(name)

    restarting = asyncio.create_task(restart_in_turn())
    await asyncio.gather(shop(), shop(), restarting)

    assert {receipt.response_code for receipt in receipts} == {"00"}
    assert await world.network.undelivered() == 0
    spent_cents = sum(receipt.captured_cents for receipt in receipts)
    posted, held = map(sum, zip(*[await card.balance() for card in cards], strict=True))
    assert (posted, held) == (600_000_00 - spent_cents, 0)
