"""Three replicas share two databases, and each projects only its own shards."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from lastro import Bank
from lastro.accounts import errors
from lastro.accounts.v1.accounts_pb2 import DepositRequest
from tests.accounts.support import ending_of, open_in, traffic
from tests.accounts.test_rebuild import run_rebuild, tables_of
from tests.support import HOLDER, balance, eventually

REPLICAS = "accounts", "accounts-2", "accounts-3"


@pytest.fixture(scope="module")
async def stack(own_stack):
    async with own_stack(only=["accounts"], databases=2, replicas=3) as stack:
        yield stack


@pytest.fixture(scope="module")
async def bank(stack):
    async with stack.bank(caller="tests", timeout_seconds=60) as bank:
        yield bank


@pytest.fixture(scope="module", autouse=True)
async def owners(bank):
    """The address of each shard's owner, once all replicas have their share of each database."""

    async def shared_out():
        found = (await bank.accounts.list_partition_owners()).owners
        assert len(found) == 16
        for database in range(2):
            shares = Counter(each.address for each in found if each.partition % 2 == database)
            assert sorted(shares.values()) == [2, 3, 3]
        return {each.partition: each.address for each in found}

    return await eventually(shared_out)


def shard_of_another_owner(owners, database):
    """Than shard 0's. Even shards are in the first database, as shard 0 is."""
    return next(shard for shard in range(database, 16, 2) if owners[shard] != owners[0])


@asynccontextmanager
async def projection_paused(stack, shard):
    async with stack.superuser("accounts_read") as db, db.transaction():
        await db.execute("SELECT FROM checkpoints WHERE partition = $1 FOR UPDATE", shard)
        yield


async def test_the_trial_balance_counts_both_legs_while_only_one_is_projected(stack, bank, owners):
    ledger, late_shard = bank.accounts, shard_of_another_owner(owners, 0)
    payer, payee = await open_in(bank, 0, 100), await open_in(bank, late_shard)
    await stack.caught_up()

    async with projection_paused(stack, late_shard):
        sent = await ledger.transfer(account_id=payer, to_account_id=payee, amount_cents=30)
        debited = await ledger.get_balance(account_id=payer, min_version=sent.version)
        stale = await ledger.get_balance(account_id=payee)
        during = await ledger.get_trial_balance()

    assert (debited.posted_cents, stale.posted_cents, during.total_cents) == (70, 0, 0)
    complete_times = (each.freshness.complete_time.ToDatetime() for each in (during, debited))
    assert next(complete_times) < next(complete_times)
    assert (await ledger.get_balance(account_id=payee, min_version=2)).posted_cents == 30
    assert during.books == (await ledger.get_trial_balance()).books


async def test_the_trial_balance_shows_a_real_imbalance(stack, bank):
    await open_in(bank, 0, 1)
    await stack.caught_up()
    damage = "UPDATE live.days SET credits_cents = credits_cents + $1 WHERE partition = 0"
    async with stack.superuser("accounts_read") as db:
        row_count = len(await db.fetch(f"{damage} RETURNING day", 7))
        try:
            assert (await bank.accounts.get_trial_balance()).total_cents == 7 * row_count != 0
        finally:
            await db.execute(damage, -7)


@pytest.mark.slow
async def test_under_load_and_through_a_rebuild_the_trial_balance_is_always_zero(stack, bank):
    totals = []

    async def keep_reading(flow):
        while flow.running:
            totals.append((await bank.accounts.get_trial_balance()).total_cents)

    async with traffic(stack, bank) as flow:
        reader = asyncio.create_task(keep_reading(flow))
        await run_rebuild(stack)
    await reader

    assert set(totals) == {0}
    built_under_load = await tables_of(stack)
    await run_rebuild(stack)
    assert await tables_of(stack) == built_under_load


async def test_every_read_answers_while_a_writer_holds_the_head_rows(stack, bank):
    ledger = bank.with_options(person=HOLDER.tax_id, retry=False).accounts
    account, other = await open_in(bank, 0, 100), await open_in(bank, 1)
    await ledger.place_hold(account_id=account, amount_cents=5)
    sent = await ledger.transfer(
        account_id=account, to_account_id=other, amount_cents=1, request_id="t"
    )
    await ending_of(bank, sent)
    await stack.caught_up()

    async with stack.superuser("accounts") as db, db.transaction():
        await db.execute("SELECT FROM heads FOR UPDATE")
        assert (await ledger.get_account(account_id=account)).account.account_id == account
        assert (await ledger.get_outcome(account_id=account, request_id="t")).fact.key == account
        assert (await ledger.get_transfer(posting_id=sent.posting_id)).amount_cents == 1
        for consistent in (True, False):
            found = await ledger.get_balance(account_id=account, consistent=consistent)
            assert found.available_cents == 94
        assert len((await ledger.list_entries(account_id=account)).entries) == 2
        assert len((await ledger.list_holds(account_id=account)).holds) == 1
        assert (await bank.accounts.get_trial_balance()).total_cents == 0
        with pytest.raises(errors.AccountNotFound):
            await ledger.get_balance(account_id="000000000000000")


async def test_a_transfer_between_databases_is_credited_by_the_owner_of_its_destination(
    stack, bank, owners
):
    shard = shard_of_another_owner(owners, 1)
    payer, payee = await open_in(bank, 0, 10), await open_in(bank, shard)
    (owner,) = (name for name in REPLICAS if stack.children[name].address == owners[shard])

    def commands_written():
        return stack.metric(owner, "lastro_commands_total", shard=str(shard))

    before = await commands_written()
    sent = await bank.accounts.transfer(account_id=payer, to_account_id=payee, amount_cents=10)
    await ending_of(bank, sent)

    assert await balance(bank, payee) == (10, 0)
    assert await commands_written() == before + 1


async def test_each_item_of_a_batch_is_decided_and_replayed_for_its_own_person(stack, bank, owners):
    account = await open_in(bank, shard_of_another_owner(owners, 0))
    first, second = (
        DepositRequest(account_id=account, amount_cents=1, request_id=name) for name in "ab"
    )
    people = [HOLDER.tax_id, "stranger", "stranger", HOLDER.tax_id]
    async with Bank({"accounts": owners[0]}, caller="tests") as any_replica:
        response = await any_replica.accounts.batch_deposit(
            requests=[first, second, first, first],
            contexts=[{"person": person} for person in people],
        )

    results = response.results
    assert [result.HasField("error") for result in results] == [False, True, True, False]
    assert (results[0].response.replayed, results[3].response.replayed) == (False, True)
    assert await balance(bank, account) == (1, 0)


async def test_only_one_replica_reports_the_oldest_hold(stack, bank):
    await bank.accounts.place_hold(account_id=await open_in(bank, 0, 1), amount_cents=1)

    async def reported_once():
        ages = [await stack.metric(name, "lastro_oldest_hold_seconds") for name in REPLICAS]
        assert sorted(map(bool, ages)) == [False, False, True]

    await eventually(reported_once)
