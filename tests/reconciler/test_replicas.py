"""Three replicas of the reconciler share its copies, and one of them leads."""

from types import SimpleNamespace
from uuid import uuid4

import pytest
from msgspec.structs import replace

from lastro.brasilia import accounting_date
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_CARD, COUNTERPARTY_PIX
from tests.one_service_replicas import replicas_of, replicate_only
from tests.payments.pix import path
from tests.reconciler.desk import running
from tests.reconciler.test_unknown_outcomes import ended
from tests.support import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
async def shared(own_stack):
    async with (
        running(own_stack, adjust=replicate_only("reconciler"), replicas=3) as desk,
        replicas_of(desk.stack, "reconciler") as replicas,
    ):
        await replicas.owners()
        yield SimpleNamespace(desk=desk, replicas=replicas)


async def reconcile_on(bank):
    result = [step async for step in bank.reconciler.run_reconciliation()][-1]
    assert result.done and not result.problem
    return result


async def test_a_difference_is_one_break_whichever_replica_is_asked(shared):
    desk, replicas = shared.desk, shared.replicas
    paid = await desk.settled(await desk.account(), 2_00)
    await desk.spi.plant(replace(paid, amount_cents=2_32))
    for bank in replicas.banks.values():
        assert (await reconcile_on(bank)).open_break_count == 2
    assert await desk.open_breaks() == {paid.id: ("AMOUNT", -32), "balance": ("BALANCE", -32)}
    assert [event.type for event in (await desk.the_break(paid.id)).history] == ["BreakRaised"]

    async def the_leader_alone_counts_them():
        assert await replicas.gauge("lastro_open_breaks") == {await replicas.leader(): 2}

    await eventually(the_leader_alone_counts_them)
    await desk.spi.plant(paid)
    assert await desk.run() == {}


async def test_doubts_end_and_the_day_closes_to_the_cent_though_the_leader_is_killed(shared):
    desk, replicas = shared.desk, shared.replicas
    today = accounting_date(desk.stack.now())
    known_breaks = await desk.open_breaks(show_closed=True)
    cards = [await desk.card() for _ in range(8)]
    for card in cards:
        await card.buy(3_00)
        await desk.settled(card.account_id, 5_00)
    payer = await desk.account()
    silent, lost = [await desk.send(payer, 100_00, fate) for fate in ("silent", "lost")]
    for reference in silent, lost:
        await desk.posted(reference)

    await desk.stack.kill(await replicas.leader(), restart=False)
    for card in cards:
        await card.buy(4_00)
    desk.advance(seconds=45)
    outcomes = [path(await ended(desk, reference))[-1] for reference in (silent, lost)]
    assert outcomes == ["SETTLED", "REJECTED"]
    assert await desk.balance(payer) == (900_00, 0)

    references, days, amounts = zip(*await desk.statement("card"), strict=True)
    desk.advance(days=1)
    first, second = (replicas.banks[name] for name in replicas.running)
    upload = {"upload_id": uuid4().hex}
    await first.reconciler.upload_lines(
        **upload, references=references, dates=map(str, days), amounts_cents=amounts
    )
    await second.reconciler.compare_file(**upload, counterparty=COUNTERPARTY_CARD, part_count=1)

    for bank in first, second:
        await reconcile_on(bank)
        for counterparty in COUNTERPARTY_PIX, COUNTERPARTY_CARD:
            day = (await bank.reconciler.get_day(counterparty=counterparty, date=str(today))).day
            assert day.HasField("close_time") and day.theirs == day.ours and day.ours.count > 8
            assert day.balance.difference_cents == 0
    assert await desk.open_breaks() == {}
    ever_raised = await desk.open_breaks(show_closed=True)
    # A review between the clock's jump and the upload rightly finds the day's file missing.
    assert ever_raised.pop(str(today), None) in (None, ("MISSING_FILE", 56_00))
    assert ever_raised == known_breaks, "a break came and went"
    closes = await desk.sql("reconciler", "SELECT key FROM facts WHERE type = 'DayClosed'")
    assert len(closes) == len({row["key"] for row in closes}), "a day was closed twice"
