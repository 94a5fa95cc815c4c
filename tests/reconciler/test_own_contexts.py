"""Money that our own services leave lying is reported, and left where it is."""

import pytest

from lastro_sandbox.cards.fates import Fate
from tests.reconciler.desk import running
from tests.support import balance

PARK = """INSERT INTO parked (consumer, partition, position, key, record, error, park_time)
          VALUES ($1, 0, 0, $2, '', 'planted', now())"""

pytestmark = pytest.mark.slow


async def unpark(desk):
    await desk.sql("accounts", "DELETE FROM parked WHERE position = 0")
    await desk.bank.accounts.redrive_facts()


async def test_a_hold_that_outlives_its_authorization_is_reported_and_kept(desk):
    """The ledger is made to park the reversal. A live authorization's hold is no break."""
    live, ended = await desk.card(), await desk.card()
    await live.buy(5_00, fate=Fate.UNCAPTURED)
    await desk.bank.accounts.place_hold(account_id=live.account_id, amount_cents=1_00)
    await desk.sql("accounts", PARK, "cards", ended.token)
    await ended.buy(7_00, fate=Fate.REVERSED)
    [hold] = [
        each
        async for each in desk.bank.accounts.iter_holds(account_id=ended.account_id, min_version=3)
    ]
    await desk.stack.caught_up()
    desk.advance(minutes=6)

    await desk.breaks_become({hold.reference: ("ORPHAN_HOLD", -7_00)})
    assert await ended.balance() == (1000_00, 7_00)
    await unpark(desk)


async def test_money_sent_to_suspense_is_a_break_until_an_adjustment_takes_it_out(desk):
    closing, heir = await desk.account(0), await desk.account(0)
    reference = await desk.pay_in(closing, 30_00, fate="silent")
    await desk.decided(reference)
    await desk.bank.accounts.close_account(account_id=closing)
    await desk.spi.report(reference)

    await desk.breaks_become({reference: ("SUSPENSE", -30_00)})
    found = await desk.the_break(reference)
    assert found.account_id == closing
    await desk.adjust(heir, 10_00, "suspense", found.break_id)
    await desk.breaks_become({reference: ("SUSPENSE", -20_00)})
    await desk.adjust(heir, 20_00, "suspense", found.break_id)


async def test_a_settled_payment_that_the_ledger_never_posts_is_reported(desk):
    """A fact of the payment is parked in the ledger, so all its later ones wait behind it."""
    account_id = await desk.account()
    outgoing = await desk.send(account_id, 10_00, "silent")
    payment = await desk.reaches(outgoing, "SENT")
    await desk.decided(outgoing)
    await desk.stack.caught_up()
    await desk.sql("accounts", PARK, "payments", payment.payment_id)
    await desk.spi.report(outgoing)
    await desk.reaches(outgoing, "SETTLED")
    await desk.stack.caught_up()
    desk.advance(minutes=6)

    await desk.breaks_become(
        {
            outgoing: ("UNPOSTED", -10_00),
            payment.payment_id: ("ORPHAN_HOLD", -10_00),
            "balance": ("BALANCE", -10_00),
        }
    )
    assert await desk.balance(account_id) == (1000_00, 10_00)
    await unpark(desk)


async def test_a_transfer_that_stays_in_transit_is_reported_until_it_arrives(own_stack):
    async with running(own_stack, databases=2) as desk:
        accounts = [await desk.account() for _ in range(24)]
        source, destination = (
            next(each for each in accounts if int(each[-1], 16) % 2 == side) for side in (0, 1)
        )
        await desk.bank.accounts.transfer(
            account_id=source, to_account_id=destination, amount_cents=1_00
        )
        await desk.stack.caught_up()
        await desk.sql("accounts", PARK, "courier", source)
        stuck = await desk.bank.accounts.transfer(
            account_id=source, to_account_id=destination, amount_cents=2_00
        )
        await desk.stack.caught_up()
        desk.advance(minutes=6)
        await desk.breaks_become({stuck.posting_id: ("IN_TRANSIT", -2_00)})

        await unpark(desk)
        await desk.breaks_become({})
        assert await balance(desk.bank, destination) == (1003_00, 0)
