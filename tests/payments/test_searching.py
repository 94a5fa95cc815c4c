"""Finding payments by what a customer can quote, and counts that equal their lists."""

from datetime import timedelta
from importlib.resources import files

import pytest
from msgspec.structs import replace

from lastro.errors import BackOfficeOnly, InvalidRequest
from lastro.payments import states
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.payments_pb2 import PaymentFilter
from lastro_payments.store.filters import Search, where
from lastro_sandbox.pix.control import Faults, PayIn, ReturnIn
from lastro_sandbox.pix.parties import account_of
from tests.payments.pix import elsewhere, new_holder
from tests.support import eventually


async def found(api, **chosen):
    return [each.payment_id async for each in api.iter_payments(filter=chosen)]


async def counted(pix, **chosen):
    """By direction and state. Each count is checked against the list that its filter gives."""
    counts = {}
    for group in (await pix.api.summarize_payments(filter=chosen)).groups:
        listed = [each async for each in pix.api.iter_payments(filter=group.filter, page_size=500)]
        assert len(listed) == group.count
        assert sum(each.amount_cents for each in listed) == group.amount_cents
        key = group.direction, states.name_of(group.state)
        counts[key] = counts.get(key, 0) + group.count
    return counts


async def test_a_payment_is_found_by_its_txid_its_request_id_and_its_reference_in_any_case(pix):
    account, txid = await pix.account(), new_holder().tax_id
    received = await pix.credited(account, key="shop@example.com", tx_id=txid)
    sent = await pix.ends(await pix.send(account, request_id="rent"))
    returned = await pix.api.return_pix(
        request_id="refund", payment_id=received.payment_id, amount_cents=1
    )

    assert await found(pix.api, txid=txid) == [received.payment_id]
    assert await found(pix.api, account_id=account, request_id="rent") == [sent.payment_id]
    assert await found(pix.api, account_id=account, request_id="refund") == [returned.payment_id]
    assert await found(pix.api, account_id=received.account_id, request_id="other") == []
    for respell in str.lower, str.upper, str.swapcase:
        assert await found(pix.api, rail_reference=respell(sent.rail_reference)) == [
            sent.payment_id
        ]
        assert (await pix.get(respell(sent.rail_reference))).request_id == "rent"
    assert await found(pix.api, rail_reference=sent.rail_reference[:-1]) == []
    with pytest.raises(InvalidRequest, match="its account"):
        await found(pix.api, request_id="rent")


async def test_an_incoming_pix_is_found_by_either_tax_id_even_if_it_named_no_account(pix):
    payer, payee = replace(account_of("ok"), tax_id=new_holder().tax_id), new_holder()
    account = await pix.account(0, holder=payee)
    credited = await pix.credited(account, payer=payer)
    nowhere = await pix.party(account, number="404")
    (reference,) = await pix.spi.pay_in(PayIn(nowhere, 1_00, payer=payer))
    rejected = await pix.reaches(reference, "REJECTED")

    for tax_id in payer.tax_id, payee.tax_id:
        both = [rejected.payment_id, credited.payment_id]
        assert await found(pix.api, party={"tax_id": tax_id}) == both
    with pytest.raises(InvalidRequest, match="check digits"):
        await found(pix.api, party={"tax_id": "529.982.247-26"})
    with pytest.raises(BackOfficeOnly):
        await found(pix.bank.with_options(person=payee.tax_id).payments, party=payee)


async def test_failures_are_listed_from_an_index_that_a_migration_fills(pix):
    account = await pix.account(0)
    await pix.credited(account)
    (reference,) = await pix.spi.pay_in(PayIn(await pix.party(account, number="404"), 1_00))
    rejected = await pix.reaches(reference, "REJECTED")
    failed = PaymentFilter(outcome=pb.OUTCOME_FAILED)
    listed = await found(pix.api, outcome=pb.OUTCOME_FAILED)
    assert rejected.payment_id in listed

    script = (files("lastro_payments") / "migrations/0016_failed_payments.sql").read_text()
    arguments = []
    clause = where(Search(failed, pix.stack.now()).conditions(), arguments)
    query = f"SELECT payment_id FROM payments WHERE {clause} ORDER BY create_time DESC"
    async with pix.stack.superuser("payments") as db:
        await db.execute("BEGIN; SET LOCAL enable_seqscan = off")
        assert "failed_payments" in await db.fetchval(f"EXPLAIN (FORMAT json) {query}", *arguments)
        await db.execute("""
            CREATE SCHEMA older; SET LOCAL search_path = older;
            CREATE TABLE payments AS SELECT payment_id, state, create_time FROM public.payments""")
        await db.execute(script)
        assert {row["payment_id"] for row in await db.fetch(query, *arguments)} >= set(listed)
        await db.execute("ROLLBACK")


async def test_the_last_24_hours_count_from_each_payments_last_change(pix):
    out, account = pb.DIRECTION_OUT, await pix.account(100_00)
    old = await pix.ends(await pix.send(account, 10_00))
    later = pix.stack.now() + timedelta(days=100)
    unfunded = await pix.send(account, 500_00, schedule_time=later)
    pix.stack.advance(timedelta(days=100))
    unfunded = await pix.ends(unfunded)
    # By its amount, since the clock's jump has ended other tests' payments too.
    assert await counted(pix, min_amount_cents=500_00, max_amount_cents=500_00, direction=out) == {
        (out, "REJECTED"): 1
    }

    async def settled_and_returned():
        counts = await counted(pix, direction=out)
        return counts.get((out, "SETTLED"), 0), counts.get((out, "RETURNED"), 0)

    settled, returned = await eventually(settled_and_returned)
    recent = await pix.ends(await pix.send(account, 10_00))
    assert await eventually(settled_and_returned) == (settled + 1, returned)
    await pix.spi.return_in(ReturnIn(recent.rail_reference, 10_00))
    await pix.reaches(recent.payment_id, "RETURNED")
    assert await eventually(settled_and_returned) == (settled, returned + 1)

    mine = {"account_id": account, "direction": out}
    changed = [recent.payment_id, unfunded.payment_id]
    assert await found(pix.api, state_start_time=later, **mine) == changed
    assert await found(pix.api, state_end_time=later, **mine) == [old.payment_id]
    pix.stack.advance(timedelta(hours=24, minutes=1))
    assert await eventually(settled_and_returned) == (0, 0)


async def test_a_pix_that_awaits_its_credit_is_under_way_and_a_scheduled_one_is_not(pix):
    account = await pix.account()
    await pix.ends(await pix.send(account))
    await pix.send(account, schedule_time=pix.stack.now() + timedelta(days=700))
    await pix.stack.caught_up()

    async with pix.stack.superuser("accounts") as db, db.transaction():
        await db.execute("SELECT FROM heads WHERE partition = $1 FOR UPDATE", int(account[-1], 16))
        waiting = await pix.reaches(await pix.pay_in(account), "SETTLED")
        assert await found(pix.api, account_id=account, under_way=True) == [waiting.payment_id]
        assert await counted(pix, account_id=account, under_way=True) == {
            (pb.DIRECTION_IN, "SETTLED"): 1
        }


async def test_each_channels_queue_equals_its_list(pix):
    account, later = await pix.account(), pix.stack.now() + timedelta(minutes=1)
    reference = await pix.send(account, bank_account=elsewhere(), schedule_time=later)
    await pix.spi.set_faults(Faults(down=True))

    async def secondary_is_down():
        return not (await pix.api.get_channel_status()).channels[1].up

    await eventually(secondary_is_down)
    pix.stack.advance(timedelta(minutes=1))
    queued = await pix.reaches(reference, "RESERVED")

    for status in (await pix.api.get_channel_status()).channels:
        listed = await found(pix.api, channel=status.channel, queued=True)
        assert len(listed) == status.queued_count
        assert (queued.payment_id in listed) == (status.channel == pb.CHANNEL_SECONDARY)
    await pix.spi.set_faults(Faults())
    await pix.ends(reference)


async def test_the_migration_fills_in_what_an_older_log_holds(pix):
    first, second = [await pix.account(holder=holder) for holder in [new_holder()] * 2]
    received = await pix.credited(first, key="shop@example.com", tx_id="migrated")
    await pix.api.return_pix(payment_id=received.payment_id, amount_cents=1)
    await pix.stack.caught_up()
    chosen = facts.PixLimitsSet(requested_limits={"daily_cents": 7})
    older_facts = [
        (first, facts.AllowanceUsed(amount_cents=999, day=9)),
        (first, facts.AllowanceUsed(amount_cents=500_00, day=10, night=9)),
        (first, facts.AllowanceUsed(amount_cents=-200_00, day=10, night=9)),
        (second, facts.AllowanceUsed(amount_cents=4, day=10)),
        (second, facts.PixLimitsSet(requested_limits={"daily_cents": 8})),
        (second, chosen),
    ]
    script = (files("lastro_payments") / "migrations/0006_limits_and_search.sql").read_text()
    searched = """SELECT payment_id, late_state_time, txid, payer_tax_id, return_request_id
                  FROM {}.payments ORDER BY payment_id"""
    counts = """SELECT direction, state, reason_code, sum(count) FROM {}.ended_counts
                WHERE minute > $1 GROUP BY 1, 2, 3 HAVING sum(count) > 0 ORDER BY 1, 2, 3"""

    async with pix.stack.superuser("payments") as db:
        # In one snapshot, and in a schema that hides the real tables from this session.
        await db.execute("""
            BEGIN ISOLATION LEVEL REPEATABLE READ;
            CREATE SCHEMA older; SET LOCAL search_path = older, public;
            CREATE TABLE older.facts AS
            SELECT key, partition, version, record_time, type, cause, body FROM public.facts
            WHERE type <> 'PixLimitsSet';
            CREATE TABLE older.payments AS
            SELECT payment_id, original_id, rail, direction, state, reason_code, amount_cents,
                   create_time, state_time FROM public.payments""")
        await db.executemany(
            "INSERT INTO facts VALUES ($1, $2, $3, $4, $5, '', $6)",
            [
                (key, int(key[-1], 16), version, pix.stack.now(), type(fact).__name__, body)
                for version, (key, fact) in enumerate(older_facts, 1)
                for body in [fact.SerializeToString()]
            ],
        )
        await db.execute(script.replace(":app", "PUBLIC"))

        assert await db.fetch(searched.format("older")) == await db.fetch(searched.format("public"))
        since = pix.stack.now() - timedelta(hours=24)
        older_counts = await db.fetch(counts.format("older"), since)
        assert older_counts and older_counts == await db.fetch(counts.format("public"), since)
        holder = await db.fetchval("SELECT tax_id FROM customers WHERE account_id = $1", first)
        row = await db.fetchrow("SELECT * FROM read_allowances($1, 10, 9)", [holder])
        assert tuple(row) == (holder, [chosen.SerializeToString()], 300_04, 300_00, 0, 0)
        await db.execute("ROLLBACK")
