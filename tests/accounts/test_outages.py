import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

import asyncpg
import pytest

from lastro.accounts.errors import AccountNotEmpty
from lastro.accounts.v1 import resources_pb2 as resources
from lastro.errors import Unavailable
from lastro_runtime.eventstore.shard_moves import move_shard
from tests.accounts.support import ending_of, open_in, query_logs, traffic
from tests.support import balance, eventually


async def test_money_is_conserved_when_one_of_two_servers_is_killed_mid_transfer(stack, bank):
    async with traffic(stack, bank):
        await stack.kill("postgres-2")


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["postgres", "accounts", "valkey"])
async def test_money_is_conserved_whatever_else_is_killed(stack, bank, victim):
    async with traffic(stack, bank):
        await stack.kill(victim)


async def test_a_transfer_to_a_stopped_database_waits_in_transit(stack, bank, ledger):
    source, target = await open_in(bank, 0, 10), await open_in(bank, 1)
    await stack.stop("postgres-2")
    try:
        sent = await ledger.transfer(account_id=source, to_account_id=target, amount_cents=10)
        with pytest.raises(AccountNotEmpty, match="in transit"):
            await ledger.close_account(account_id=source)
    finally:
        await stack.start("postgres-2")
    assert (await ending_of(bank, sent)).state == resources.TRANSFER_STATE_COMPLETED
    assert await balance(bank, target) == (10, 0)


@asynccontextmanager
async def refusing(stack, index):
    """One of the ledger's databases turns every connection away, and its server stays up."""
    store = stack.plan.stores["accounts"]
    name, db = store.names[index], await asyncpg.connect(store.urls()[index], database="postgres")
    await db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    try:
        query = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1"
        await db.execute(query, name)
        yield
    finally:
        await db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        await db.close()


@asynccontextmanager
async def silent(stack, index):
    """One of the ledger's databases leaves every query of the service unanswered."""
    async with stack.superuser("accounts", index) as db, db.transaction():
        await db.execute("LOCK TABLE heads")
        yield


@pytest.fixture(scope="module")
async def three(own_stack):
    """Shards 0, 1 and 2 are in three databases."""
    async with (
        own_stack(only=["accounts"], databases=3, replicas=2) as stack,
        stack.bank(timeout_seconds=60) as bank,
    ):
        yield stack, bank


@pytest.mark.parametrize("outage", [refusing, pytest.param(silent, marks=pytest.mark.slow)])
async def test_transfers_to_a_healthy_database_pass_those_bound_for_one_that_is_down(three, outage):
    stack, bank = three
    source, healthy, down = [await open_in(bank, shard, 100) for shard in range(3)]

    def send(to_id):
        return bank.accounts.transfer(account_id=source, to_account_id=to_id, amount_cents=1)

    async with outage(stack, 2):
        waiting = [await send(down) for _ in range(5)]
        for _ in range(5):
            await ending_of(bank, await send(healthy))
        assert await balance(bank, healthy) == (105, 0)
        found = await bank.accounts.get_transfer(posting_id=waiting[0].posting_id)
        assert found.state == resources.TRANSFER_STATE_IN_TRANSIT

    await stack.caught_up()
    assert [await balance(bank, each) for each in (source, down)] == [(90, 0), (105, 0)]
    assert not any(await query_logs(stack, "SELECT position FROM postponed"))


@pytest.mark.slow
async def test_a_waiting_transfer_outlives_a_crash_and_a_move_of_its_shard(three):
    stack, bank = three
    source, down = await open_in(bank, 0, 100), await open_in(bank, 2)

    async def is_postponed():
        async with stack.superuser("accounts") as db:
            return await db.fetchval("SELECT count(*) = 1 FROM postponed")

    async def shows_as_lag():
        return await stack.metric("accounts", "lastro_consumer_lag_seconds", consumer="courier") > 3

    async with refusing(stack, 2):
        sent = await bank.accounts.transfer(account_id=source, to_account_id=down, amount_cents=7)
        await eventually(is_postponed)
        await eventually(shows_as_lag)
        await asyncio.gather(stack.kill("accounts"), stack.kill("accounts-2"))
        await move_shard(stack.plan.stores["accounts"].urls("owner")[:2], 0, 2, print)
    assert (await ending_of(bank, sent)).state == resources.TRANSFER_STATE_COMPLETED
    assert [await balance(bank, each) for each in (source, down)] == [(93, 0), (7, 0)]


async def test_reads_answer_while_the_event_store_is_stopped(stack, bank, ledger, lastro):
    account = await open_in(bank, 1, 100)
    held = await ledger.place_hold(account_id=account, amount_cents=30)
    await ledger.get_balance(account_id=account, min_version=held.version)

    async def admit(allowed):
        """The first database shares its server with the projections, so it is only shut off."""
        name = stack.plan.stores["accounts"].name
        async with stack.superuser("accounts_read") as db:
            await db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {allowed}")
            await db.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1", name
            )

    async def admits_its_age():
        read = await ledger.get_balance(account_id=account)
        return read.freshness.staleness.ToTimedelta() > timedelta(seconds=1.5)

    await stack.stop("postgres-2")
    await admit(False)
    try:
        with pytest.raises(Unavailable):
            once = bank.with_options(retry=False).accounts
            await once.withdraw(account_id=account, amount_cents=1)
        assert (await lastro.json("account", "balance", account))["available_cents"] == 70
        assert len((await ledger.list_entries(account_id=account)).entries) == 1
        assert len((await ledger.list_holds(account_id=account)).holds) == 1
        await eventually(admits_its_age)
    finally:
        await admit(True)
        await stack.start("postgres-2")
    await ledger.withdraw(account_id=account, amount_cents=1)
