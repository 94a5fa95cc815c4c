"""A purchase with a long history costs no more to decide on than a new one."""

import asyncio

from lastro.cards.v1.resources_pb2 import Merchant
from lastro_cards.domain import clearing
from lastro_cards.domain.card import CARD_MODEL
from lastro_cards.domain.steps import PurchaseMessage
from lastro_cards.settings import SCHEMAS
from lastro_cards.store.index import index
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import Outcome
from lastro_runtime.eventstore.writer import Writer
from tests.cards.world import exchange
from tests.runtime.lab import cancel

PARTS = 1000
# A replica that has just started also reads up to 100 facts after the card's snapshot.
FEW_ROWS = 300


async def rows_read_by_a_new_replica(stack, command):
    counts = []

    async def count_rows(db, written):
        query = """SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
                   WHERE relname LIKE 'facts%'"""
        counts.append(await db.fetchval(query))
        await index(db, written)

    url = stack.plan.stores["cards"].urls("app")[0]
    async with Database(url, SCHEMAS["database_url"]) as database:
        writer = Writer(
            database, CARD_MODEL, Clock(None), cached_keys=0, publish=len, index=count_rows
        )
        running = asyncio.create_task(writer.run())
        (outcome,) = await writer.submit([command])
        await cancel(running)
    assert isinstance(outcome, Outcome), outcome
    return counts[0]


async def test_a_capture_does_not_read_the_earlier_captures(world, card):
    meter = card.purchase()
    await meter.authorize(PARTS + 10)
    captures = [meter.elements(1, t="0220", e63="P") for _ in range(PARTS)]
    assert {answer["39"] for answer in await exchange(world.gateways[0], *captures)} == {"00"}
    message = PurchaseMessage(card.token, f"{meter.reference}-999999", 1, Merchant(), 1)
    one_more = clearing.capture(clearing.FIRST, message, final=False)
    assert await rows_read_by_a_new_replica(world.stack, one_more) < FEW_ROWS
    assert await card.balance() == (1000_00 - PARTS - 1, 9)
    await meter.reverse()
    assert await card.balance() == (1000_00 - PARTS - 1, 0)
