"""Three replicas of audit share one copy. The last test leaves it broken."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from redis.asyncio import Redis

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1.accounts_pb2 import DepositRequest
from lastro.audit.checkpoints import Checkpoint
from lastro.audit.exports import export_bundle
from lastro.ids import PARTITIONS, partition_of, resolve_account
from lastro_audit.settings import SCHEMAS
from lastro_audit.store.copier import Copier
from lastro_audit.store.copies import consumer_name
from lastro_runtime.consumers import checkpoints
from lastro_runtime.consumers.feed import remote_log
from lastro_runtime.consumers.projection import project
from lastro_runtime.consumers.relay import stream_name
from lastro_runtime.db.pool import Database
from tests.audit import tampering
from tests.audit.tampering import located, verify
from tests.one_service_replicas import replicas_of, replicate_only
from tests.support import eventually, open_account

VERIFICATIONS = "SELECT count(*) FROM facts WHERE key = 'verifications-1' AND caller = 'audit'"
ALL_THREE_WAIT = """
    SELECT count(*) = 3 FROM pg_locks WHERE NOT granted AND relation = 'copies'::regclass"""


@pytest.fixture(scope="module")
async def shared(own_stack):
    env = {"LASTRO_CHECKPOINT_SECONDS": "0.5", "LASTRO_TIME_SCALE": "0.01"}
    options = {"only": ["accounts", "audit"], "replicas": 3, "env": env}
    async with (
        own_stack(replicate_only("audit"), **options) as stack,
        stack.bank(caller="tests", timeout_seconds=60) as bank,
        replicas_of(stack, "audit") as replicas,
    ):
        names = {partition_of(resolve_account(f"ext:{n}")): str(n) for n in range(200)}
        accounts = [await open_account(bank, external_id=names[n]) for n in range(PARTITIONS)]
        await replicas.owners()
        yield SimpleNamespace(stack=stack, bank=bank, replicas=replicas, accounts=accounts)


async def deposit_in_every_partition(shared):
    deposits = [DepositRequest(account_id=each, amount_cents=1) for each in shared.accounts * 3]
    await shared.bank.accounts.batch_deposit(requests=deposits)


@asynccontextmanager
async def deposits_going_on(shared):
    done = asyncio.Event()

    async def deposit():
        while not done.is_set():
            await deposit_in_every_partition(shared)
            await asyncio.sleep(0.05)  # A trickle is enough.

    depositing = asyncio.create_task(deposit())
    try:
        yield
    finally:
        done.set()
        await depositing


async def require_every_replica_agrees_with_the_ledger(shared):
    for name in shared.replicas.running:
        bank = shared.replicas.banks[name]
        await deposit_in_every_partition(shared)
        for account_id in shared.accounts[::5]:
            ledger = await bank.accounts.get_balance(account_id=account_id, consistent=True)
            audited = await bank.audit.get_balance(reason="test", account_id=account_id)
            assert (audited.posted_cents, audited.version) == (ledger.posted_cents, ledger.version)
        assert (await export_bundle(bank, account_id, "test")).version == ledger.version
        assert await verify(bank, services=["accounts"]) == []


async def drop_from_redis(shared, partition):
    """All that the ledger has written to the partition, once the relay has put it there."""
    head = (await shared.bank.accounts.get_progress()).head_positions[partition]
    stream = stream_name("accounts", partition)
    async with Redis.from_url(shared.stack.plan.redis_url) as redis:
        await eventually(lambda: redis.xrange(stream, min=f"{head}-0"))
        await redis.delete(stream)


async def test_every_replica_answers_with_what_was_just_written_in_any_partition(shared):
    await require_every_replica_agrees_with_the_ledger(shared)


async def test_two_owners_of_a_partition_copy_each_fact_once(shared):
    """The second owner is in this process. They take turns, so each one's cache goes stale."""
    name, copier = consumer_name("accounts"), Copier(ACCOUNTS, cached_keys=1000)
    read_log = remote_log(shared.bank.session, "accounts")
    url = shared.stack.plan.stores["audit"].urls("app")[0]
    async with Database(url, SCHEMAS["database_url"]) as database:
        for _ in range(3):
            await deposit_in_every_partition(shared)
            await shared.stack.caught_up()
            async with database.transaction() as db:
                # The real owners read the next deposits too, and wait at this lock with them.
                offsets = await checkpoints.lock(db, name, range(PARTITIONS))
                await deposit_in_every_partition(shared)
                chunks = await read_log(offsets)
                assert [bool(chunk.records) for chunk in chunks] == [True] * PARTITIONS
                await project(db, name, chunks, copier.apply)
    await deposit_in_every_partition(shared)
    assert await verify(shared.bank, services=["accounts"]) == []


@pytest.mark.slow
async def test_the_copy_and_the_leaders_jobs_outlive_the_leader(shared):
    stack, replicas = shared.stack, shared.replicas
    kept = (await shared.bank.audit.sign_checkpoint(reason="test")).checkpoint
    leader = await replicas.leader()
    async with deposits_going_on(shared):
        await stack.kill(leader, restart=False)
        new_leader = await replicas.leader()
    await require_every_replica_agrees_with_the_ledger(shared)

    await deposit_in_every_partition(shared)
    heads = (await shared.bank.accounts.get_progress()).head_positions

    async def everything_is_signed():
        latest = Checkpoint.from_proto((await shared.bank.audit.get_status()).checkpoint)
        assert [latest.tree("accounts", n).size for n in range(PARTITIONS)] == heads

    await eventually(everything_is_signed)

    async with deposits_going_on(shared):
        await stack.start(leader)  # The others give partitions back, and keep their caches.
        await replicas.owners()
    gauge = await replicas.gauge("lastro_audit_checkpoint_timestamp_seconds")
    assert gauge.keys() == {new_leader}

    async with stack.superuser("audit") as db:
        before = await db.fetchval(VERIFICATIONS)
        stack.advance(timedelta(days=1))

        async def verified_tonight():
            return await db.fetchval(VERIFICATIONS) > before

        await eventually(verified_tonight)
        # This one waits for its turn, behind any other replica's nightly one.
        assert await verify(shared.bank, earlier_checkpoint=kept) == []
        assert await db.fetchval(VERIFICATIONS) == before + 1


@pytest.mark.slow
async def test_every_replica_reports_that_one_of_them_has_stopped_copying(shared):
    stack, replicas = shared.stack, shared.replicas
    await stack.caught_up()
    async with stack.superuser("audit") as audit_db, audit_db.transaction():
        # Audit waits at this lock, with a first deposit in hand, while the fact is altered.
        await audit_db.execute("LOCK copies IN EXCLUSIVE MODE")
        await deposit_in_every_partition(shared)
        await eventually(lambda: audit_db.fetchval(ALL_THREE_WAIT))
        account_id = await open_account(shared.bank, 1)
        await shared.bank.accounts.deposit(account_id=account_id, amount_cents=2)
        async with stack.superuser("accounts") as db:
            await tampering.change_amount(db, "facts", account_id)
        partition = partition_of(account_id)
        await drop_from_redis(shared, partition)

    halted = partial(replicas.gauge, "lastro_consumer_halted", consumer="copy-accounts")
    assert (await eventually(halted)).keys() == {(await replicas.owners())[partition]}
    for bank in replicas.banks.values():
        assert located(await verify(bank)) == {
            ("ALTERED", "ORIGIN", partition, account_id, 3),
            ("COPY_STOPPED", "ORIGIN", None, "", 0),
        }

    async def the_leader_alone_shows_the_findings():
        assert await replicas.gauge("lastro_audit_findings") == {await replicas.leader(): 2}

    await eventually(the_leader_alone_shows_the_findings)
