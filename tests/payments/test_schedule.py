"""Scheduled Pix have six hours, and start at the pace at which they can leave."""

from collections import Counter
from datetime import timedelta

import pytest

from lastro.ids import PARTITIONS, partition_of
from lastro.payments import states
from lastro_payments.domain.queues import SPI_ROUTE
from lastro_payments.store.schedule import next_to_start
from lastro_runtime.eventstore.log import BEGIN_PROBES
from lastro_sandbox.pix.control import Faults
from tests.payments.pix import elsewhere, path
from tests.support import eventually

WINDOW = 25


async def schedule(pix, account, count, **payee):
    order = {"account_id": account, "amount_cents": 1, **payee}
    order["schedule_time"] = pix.stack.now() + timedelta(hours=1)
    results = (await pix.api.batch_send_pix(requests=[order] * count)).results
    return [each.response.payment_id for each in results]


async def census_becomes(pix, account, **counts):
    async def check():
        found = Counter()
        for group in (await pix.api.summarize_payments(filter={"account_id": account})).groups:
            found[states.name_of(group.state)] += group.count
        assert found == counts

    await eventually(check, 30)


async def take_channels_down(pix):
    async def are_down():
        return not any(each.up for each in (await pix.api.get_channel_status()).channels)

    await pix.spi.set_faults(Faults(down=True))
    await eventually(are_down)


async def test_those_that_the_channel_cannot_carry_yet_wait_unheld_for_up_to_six_hours(pix):
    account, live = await pix.account(), await pix.account()
    key = (await pix.api.create_pix_key(account_id=await pix.account(0))).pix_key.key
    await schedule(pix, account, 3 * WINDOW, bank_account=elsewhere())
    await take_channels_down(pix)

    for hours in 1, 5.5:
        pix.stack.advance(timedelta(hours=hours))
        assert path(await pix.ends(await pix.send(live, key=key)))[-1] == "SETTLED"
        await census_becomes(pix, account, RESERVED=WINDOW, SCHEDULED=2 * WINDOW)
    assert await pix.balance(account) == (1000_00, WINDOW)

    await pix.spi.set_faults(Faults())
    await census_becomes(pix, account, SETTLED=3 * WINDOW)


async def test_after_six_hours_they_expire_whether_started_or_not(pix):
    account = await pix.account()
    await schedule(pix, account, WINDOW + 5, bank_account=elsewhere())
    await take_channels_down(pix)
    pix.stack.advance(timedelta(hours=1))
    await census_becomes(pix, account, RESERVED=WINDOW, SCHEDULED=5)

    pix.stack.advance(timedelta(hours=6, minutes=1))

    await census_becomes(pix, account, REJECTED=WINDOW + 5)
    assert await pix.balance(account) == (1000_00, 0)


async def test_one_between_our_customers_outlasts_an_outage_of_the_ledger(pix):
    account, payee = await pix.account(), await pix.account(0)
    key = (await pix.api.create_pix_key(account_id=payee)).pix_key.key
    (scheduled,) = await schedule(pix, account, 1, key=key)
    async with pix.stack.superuser("accounts") as db, db.transaction():
        await db.execute("SELECT FROM heads WHERE partition = $1 FOR UPDATE", partition_of(account))
        pix.stack.advance(timedelta(hours=1))
        await pix.reaches(scheduled, "VALIDATED")
        immediate = await pix.send(account, key=key)
        pix.stack.advance(timedelta(hours=5))
        assert (await pix.ends(immediate)).reason.code == "EXPIRED"

    assert path(await pix.ends(scheduled))[-1] == "SETTLED"


async def test_one_that_an_earlier_release_put_in_no_queue_still_runs(pix):
    (scheduled,) = await schedule(pix, await pix.account(), 1, bank_account=elsewhere())
    async with pix.stack.superuser("payments") as db:
        await db.execute("UPDATE agenda SET queue = '' WHERE key = $1", scheduled)

    pix.stack.advance(timedelta(hours=1))

    assert path(await pix.ends(scheduled))[-1] == "SETTLED"


@pytest.mark.slow
async def test_a_round_reads_a_few_hundred_rows_of_200_000_that_are_due(pix):
    rows_read = """SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
                   WHERE relname = 'agenda'"""
    async with pix.stack.superuser("payments") as db:
        await db.execute(BEGIN_PROBES)  # Never committed, so the service sees none of them.
        await db.execute(
            """INSERT INTO agenda (key, queue, due_time)
               SELECT md5(n::text), $1, $2 FROM generate_series(1, 200000) n""",
            SPI_ROUTE.waiting,
            now := pix.stack.now(),
        )
        before = await db.fetchval(rows_read)
        assert (
            len(await next_to_start(db, SPI_ROUTE, range(PARTITIONS), now, window=WINDOW, limit=35))
            == 35
        )
        assert await db.fetchval(rows_read) - before < 1000
