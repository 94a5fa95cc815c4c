"""A second replica reviews in this process, so that a test can hold it up between two steps."""

import asyncio

import pytest
from msgspec.structs import replace

from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_PIX
from lastro_reconciler.domain.breaks import break_id, report
from lastro_reconciler.domain.case import CASES
from lastro_reconciler.domain.matching import ItemTotals
from lastro_reconciler.domain.thresholds import Thresholds
from lastro_reconciler.settings import SCHEMAS, ReconcilerSettings
from lastro_reconciler.store import log, review_queue
from lastro_reconciler.workers.review import Review
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.eventstore.writer import Writer
from tests.support import eventually


@pytest.fixture
async def replica(desk):
    env = desk.stack.plan.programs["reconciler"].env
    names = ReconcilerSettings.model_fields
    given = {name: env[key] for name in names if (key := f"LASTRO_{name.upper()}") in env}
    thresholds = Thresholds.of(ReconcilerSettings(**given))
    clock = Clock(desk.stack.home.path / "clocks" / "reconciler")
    async with Database(given["database_url"], SCHEMAS["database_url"]) as database:
        writer = Writer(
            database, CASES, clock, cached_keys=0, publish=lambda _: None, index=log.index
        )
        store, writing = EventStore(CASES, [writer], clock), asyncio.create_task(writer.run())
        await store.refresh_owner(writer)
        yield store, Review(store, database, thresholds, clock)
        writing.cancel()


async def story(desk, reference):
    return [event.type for event in (await desk.the_break(reference)).history]


async def test_a_stale_review_cannot_bury_a_break_that_another_replica_raised(
    desk, replica, monkeypatch
):
    store, review = replica
    paid = await desk.settled(await desk.account(), 2_00)

    async def overtaken_page(_, counterparty, after, skew):
        if counterparty != COUNTERPARTY_PIX or after:
            return []
        await desk.spi.plant(replace(paid, amount_cents=2_32))
        assert paid.id in await desk.run()
        return [review_queue.QueuedItem(paid.id, None, "", "", [ItemTotals(1, -2_00, 1, -2_00)])]

    monkeypatch.setattr(review_queue, "page", overtaken_page)
    await review.run()
    assert await story(desk, paid.id) == ["BreakRaised"]

    # No position shows a difference that went and came back between a review's read and its write.
    await store.submit(report(break_id(COUNTERPARTY_PIX, paid.id), None, 2**62, "stale"))

    async def raised_again():
        assert await story(desk, paid.id) == ["BreakRaised", "BreakExplained", "BreakRaised"]

    await eventually(raised_again, 20)
    await desk.spi.plant(paid)
    assert await desk.run() == {}
    assert not await desk.sql("reconciler", "SELECT FROM suspects WHERE reference = $1", paid.id)
