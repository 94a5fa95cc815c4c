"""The Conta PI against the ledger. Each difference is planted in the sandbox's books, or ours."""

from datetime import timedelta
from functools import partial
from unittest.mock import ANY

import pytest
from msgspec.structs import replace

from lastro.brasilia import accounting_date, end_of
from lastro.payments.v1.resources_pb2 import LIQUIDITY_DIRECTION_TOP_UP
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_PIX
from lastro_rails.spi.ids import new_end_to_end_id
from lastro_reconciler.domain.periods import day_around
from lastro_reconciler.domain.questions import for_list
from lastro_reconciler.store.entry_lists import OVERTAKEN
from lastro_sandbox.pix.control import Faults, ReturnIn
from lastro_sandbox.pix.parties import BANK_ISPB
from tests.reconciler.desk import state_of
from tests.support import eventually


async def conta_pi(desk):
    found = (await desk.reconciler.list_balances()).balances
    return next(each for each in found if each.counterparty == COUNTERPARTY_PIX)


async def test_mixed_traffic_leaves_no_break_and_the_balances_agree(desk):
    before = await conta_pi(desk)
    payer, payee = await desk.account(), await desk.account()
    key = (await desk.api.create_pix_key(account_id=payee)).pix_key.key
    sent = await desk.settled(payer, 100_00)
    incoming = await desk.pay_in(payer, 30_00)
    await desk.reaches(incoming, "CREDITED")
    others = [
        await desk.send(payer, 1_00, "closed"),
        await desk.send(payer, 2_00, "duplicate"),
        await desk.send(payer, 4_00, key=key),
        (await desk.api.return_pix(payment_id=incoming, amount_cents=8_00)).payment_id,
    ]
    await desk.spi.return_in(ReturnIn(sent.id, 16_00))
    moved = await desk.api.move_liquidity(direction=LIQUIDITY_DIRECTION_TOP_UP, amount_cents=500_00)
    for each in others:
        await desk.ends(each)
    await desk.reaches(sent.id, "PARTIALLY_RETURNED")

    async def topped_up():
        return (await desk.api.get_operation(operation_id=moved.operation_id)).reference

    await eventually(topped_up)
    await desk.stack.caught_up()
    desk.advance(minutes=6)  # Long enough for anything left lying to be reported.

    assert await desk.run() == {}
    after = await conta_pi(desk)
    assert after.their_cents == (await desk.spi.balance()).total_cents
    assert (
        after.ledger_cents - before.ledger_cents == -100_00 + 30_00 - 2_00 - 8_00 + 16_00 + 500_00
    )
    assert (after.in_flight_cents, after.difference_cents) == (0, 0)
    assert await desk.sql("reconciler", "SELECT * FROM movements") == []


async def test_each_kind_of_item_break_is_found_and_closes_when_the_spi_corrects_it(desk):
    payer = await desk.account()
    dropped, altered, repeated = [await desk.settled(payer, c) for c in (1_00, 2_00, 4_00)]
    await desk.reaches(failed := await desk.send(payer, 8_00, "closed"), "REJECTED")
    rejected, time = await desk.spi.operation(failed), repeated.settle_time
    stranger = replace(dropped, id=new_end_to_end_id(BANK_ISPB, time), amount_cents=16_00)
    copy = replace(repeated, id=f"{repeated.id}+2")
    for planted in (
        replace(dropped, state="rejected", settle_time=None),
        replace(altered, amount_cents=2_32),
        replace(rejected, state="settled", settle_time=time),
        stranger,
        copy,
    ):
        await desk.spi.plant(planted)

    assert await desk.run() == {
        dropped.id: ("MISSING_THERE", 1_00),
        altered.id: ("AMOUNT", -32),
        repeated.id: ("DUPLICATE", -4_00),
        rejected.id: ("OUTCOME", -8_00),
        stranger.id: ("MISSING_HERE", -16_00),
        "balance": ("BALANCE", 1_00 - 32 - 4_00 - 8_00 - 16_00),
    }
    assert (await desk.the_break(rejected.id)).account_id == payer

    undone = (replace(each, state="rejected", settle_time=None) for each in (stranger, copy))
    for original in (dropped, altered, rejected, *undone):
        await desk.spi.plant(original)
    assert await desk.run() == {}
    closed = await desk.the_break(altered.id)
    assert state_of(closed) == "EXPLAINED"
    assert [event.type for event in closed.history] == ["BreakRaised", "BreakExplained"]


@pytest.mark.slow
async def test_a_verdict_that_contradicts_an_ending_is_a_break_for_a_person(desk):
    await desk.reaches(
        reference := await desk.send(await desk.account(), 8_00, "closed"), "REJECTED"
    )
    rejected = await desk.spi.operation(reference)
    await desk.spi.plant(
        replace(rejected, state="settled", reason="", settle_time=desk.stack.now())
    )
    await desk.spi.report(reference)
    await desk.spi.plant(rejected)

    await desk.drained()
    assert await desk.run() == {reference: ("OUTCOME", 0)}
    found = await desk.the_break(reference)
    await desk.lastro.json("reconcile", "resolve", found.break_id, "withdrawn", "--as", "operator")


async def test_two_errors_that_cancel_in_the_balance_are_both_found(desk):
    payer = await desk.account()
    first, second = await desk.settled(payer, 50_00), await desk.settled(payer, 50_00)
    await desk.spi.plant(replace(first, amount_cents=57_00))
    await desk.spi.plant(replace(second, amount_cents=43_00))
    assert await desk.run() == {first.id: ("AMOUNT", -7_00), second.id: ("AMOUNT", 7_00)}
    for original in first, second:
        await desk.spi.plant(original)
    await desk.run()


@pytest.mark.slow
async def test_a_wrong_amount_in_our_own_posting_is_found_and_an_adjustment_resolves_it(desk):
    """Payments and the SPI agree on R$ 100,00. The ledger captures R$ 101,00."""
    payer = await desk.account()
    reference = await desk.send(payer, 100_00, "silent")
    payment = await desk.reaches(reference, "SENT")
    await desk.decided(reference)
    await desk.stack.stop("accounts")
    await desk.spi.report(reference)
    await desk.reaches(reference, "SETTLED")
    await desk.stack.flush_redis()
    falsify = "UPDATE facts SET amount_cents = $2 WHERE key = $1 AND amount_cents <> 0"
    await eventually(lambda: desk.sql("reconciler", SETTLED_COPY, payment.payment_id))
    await desk.sql("payments", falsify, payment.payment_id, 101_00)
    await desk.stack.start("accounts")
    assert await desk.balance(payer) == (899_00, 0)
    await desk.sql("payments", falsify, payment.payment_id, 100_00)

    await desk.breaks_become({reference: ("AMOUNT", 1_00), "balance": ("BALANCE", 1_00)})
    await desk.adjust(payer, 1_00, "conta-pi", (await desk.the_break(reference)).break_id)

    await desk.breaks_become({})
    resolved = await desk.the_break(reference)
    assert state_of(resolved) == "RESOLVED"
    assert [e.type for e in resolved.history] == ["BreakRaised", "Adjusted", "BreakResolved"]
    assert await desk.run() == {}


SETTLED_COPY = "SELECT true FROM movements WHERE key = $1 AND settled"


async def test_a_balance_that_no_entry_explains_is_a_break_and_a_low_one_is_a_warning(desk):
    drained_cents = (await desk.spi.balance()).total_cents - 5_00
    await desk.spi.shift_balance(-drained_cents)

    async def warned():
        found = await desk.reconciler.list_balances()
        assert (found.conta_pi_available_cents, found.conta_pi_low) == (5_00, True)
        assert (await desk.open_breaks()).keys() == {"balance"}
        metric = partial(desk.stack.metric, "reconciler")
        assert await metric("lastro_conta_pi_balance_cents") == 5_00
        assert await metric("lastro_conta_pi_low") == 1
        labels = {"counterparty": "pix", "kind": "balance"}
        assert await metric("lastro_open_breaks", **labels) == 1
        assert await metric("lastro_open_breaks_cents", **labels) == drained_cents

    await eventually(warned)
    await desk.spi.shift_balance(drained_cents)


@pytest.mark.slow
async def test_an_item_in_flight_at_midnight_is_no_break_and_the_day_closes_to_the_cent(desk):
    payer = await desk.account()
    await desk.settled(payer, 10_00)
    today = accounting_date(desk.stack.now())
    await desk.spi.set_faults(Faults(entry_queries="silent", entry_lists="silent"))
    reference = await desk.send(payer, 25_00, "silent")
    await desk.decided(reference)
    desk.advance(days=1)
    await desk.spi.report(reference)
    await desk.reaches(reference, "SETTLED")
    await desk.spi.set_faults(Faults())

    async def closed():
        found = await desk.reconciler.get_day(counterparty=COUNTERPARTY_PIX, date=str(today))
        desk.advance(seconds=1)
        return found.day.HasField("close_time") and found.day

    day = await eventually(closed)
    assert day.theirs.count - day.ours.count >= 1
    assert day.balance.in_flight_cents == -25_00
    assert day.balance.their_cents == (await desk.spi.balance()).total_cents
    assert (day.balance.difference_cents, day.open_break_count) == (0, 0)
    assert await desk.run() == {}
    assert (await conta_pi(desk)).in_flight_cents == 0
    assert not (await desk.reconciler.list_breaks(reference=reference, show_closed=True)).breaks


@pytest.mark.slow
@pytest.mark.parametrize("cancelling", [False, True])
async def test_a_past_day_whose_list_lagged_is_read_again_and_its_breaks_close(desk, cancelling):
    payer, today = await desk.account(), accounting_date(desk.stack.now())
    desk.stack.advance(end_of(today) - timedelta(seconds=30) - desk.stack.now())
    await desk.spi.set_faults(Faults(entry_lists="lagging"))
    late = [(await desk.settled(payer, 10_00)).id]
    if cancelling:
        late.append(await desk.pay_in(payer, 10_00))
        await desk.reaches(late[-1], "CREDITED")
    await desk.stack.caught_up()
    desk.stack.advance(end_of(today) - desk.stack.now())

    async def closed_day():
        day = (await desk.reconciler.get_day(counterparty=COUNTERPARTY_PIX, date=str(today))).day
        assert day.HasField("close_time")
        return day

    short = await eventually(closed_day)
    assert await desk.open_breaks() == dict.fromkeys(late, ("MISSING_THERE", ANY))
    await desk.spi.set_faults(Faults())
    desk.advance(hours=12)

    async def mended():
        day = await closed_day()
        assert (day.theirs.count, day.open_break_count) == (short.theirs.count + len(late), 0)

    await eventually(mended, 30)
    assert state_of(await desk.the_break(late[0])) == "EXPLAINED"


@pytest.mark.slow
async def test_a_list_that_was_fetched_before_its_turn_does_not_delay_its_day(desk):
    tomorrow = day_around(desk.stack.now() + timedelta(days=1))
    await desk.sql(
        "reconciler",
        """INSERT INTO questions (query_id, question, ask_time, problem)
           SELECT 'early ' || generate_series(1, 10), $1, $2, $3""",
        *(for_list(tomorrow).SerializeToString(), tomorrow.end + timedelta(days=1), OVERTAKEN),
    )
    desk.advance(days=2)

    assert await desk.run() == {}
