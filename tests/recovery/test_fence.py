"""What raises a fence, what must not, and what a recovery survives."""

import asyncio
import re
import shlex
from pathlib import Path

import pytest

from lastro.accounts.v1.accounts_pb2 import DepositRequest
from lastro.errors import CannotRecover, ForkedHistory, LogFenced
from lastro.ids import PARTITIONS
from lastro_dev.stack.backups import Backup
from lastro_runtime.rpc.paging import encode_token
from tests.recovery.bank import running
from tests.support import CommandLine, eventually

PAGE = Path(__file__).parents[2] / "docs/disaster-recovery.md"


@pytest.fixture(scope="module")
async def world(own_stack):
    env = {"LASTRO_WITNESS_SECONDS": "1"}
    async with running(own_stack, only=["accounts", "audit"], replicas=2, env=env) as world:
        yield world


async def deposit(world, account_id, **options):
    bank = world.bank.with_options(**options)
    return await bank.accounts.deposit(account_id=account_id, amount_cents=1)


async def test_a_callers_cursor_cannot_fence_a_log(world):
    account = await world.account(0)
    cursor = encode_token([[(10**6, b"\1" * 32)] * PARTITIONS])

    with pytest.raises(ForkedHistory):
        [_ async for _ in world.bank.accounts.stream_facts(cursor=cursor)]

    assert not (await world.bank.accounts.inspect_log()).fence_reason
    assert await deposit(world, account)


async def test_a_crash_that_loses_nothing_needs_nobody_even_while_audit_is_down(world):
    account = await world.account(0)
    await world.stop("audit")
    try:
        await world.stack.kill("postgres")
        await deposit(world, account)
    finally:
        await world.start("audit")

    assert await world.balance(account) == (1, 0)
    assert not await world.fenced()


async def test_every_replica_is_fenced_and_a_recovery_can_stop_at_any_step(world):
    account = await world.account(0)
    await world.back_up("accounts")
    for _ in range(2):
        cents = [DepositRequest(account_id=account, amount_cents=1) for _ in range(600)]
        await world.bank.accounts.batch_deposit(requests=cents)
    await world.stack.caught_up()

    await world.swap("accounts")  # Under the running replicas.

    async def refused():
        with pytest.raises(LogFenced):
            await deposit(world, account, retry=False)

    for _ in range(4):
        await eventually(refused)
    accounts = world.bank.accounts
    with pytest.raises(CannotRecover, match="still lacks facts"):
        await accounts.resume_log()
    assert (await accounts.refill_log()).added_count
    await world.stop("accounts")
    await world.start("accounts")
    while (await accounts.refill_log()).added_count:
        pass
    await refused()
    await accounts.resume_log()
    await refused()

    await world.recover()

    await deposit(world, account)
    assert await world.balance(account) == (1201, 0)


@pytest.mark.slow
async def test_a_copy_that_was_altered_is_not_put_back_and_counts_as_lost(own_stack):
    async with running(own_stack, only=["accounts", "audit"]) as world:
        account = await world.account(0)
        await world.back_up("accounts")
        for _ in range(2):
            await deposit(world, account)
        await world.stack.caught_up()
        async with world.stack.superuser("audit") as db:
            await db.execute(
                "UPDATE copies SET amount_cents = 900 WHERE type = 'Deposited' AND version = 3"
            )
        await world.swap("accounts")

        run = await world.lastro("recover")

        assert run.code == 1 and "Refilled 2 facts" in run.out
        await world.accept_loss()
        assert await world.balance(account) == (1, 0)


@pytest.mark.slow
async def test_an_audit_that_lost_its_own_trail_recovers_under_the_policy(own_stack):
    async with own_stack(only=["accounts", "audit"], tls=True) as stack:
        lastro, audit = CommandLine(stack.home.path), Backup(stack.plan.stores["audit"].urls()[0])
        await audit.take()
        await lastro.json("audit", "trail")
        await audit.restore()

        assert (await lastro("recover", "--accept-loss", "none", "--as", "one")).code == 1
        report = await lastro.json("recover", "--accept-loss", "none", "--as", "two")

        assert (report["fenced"], report["lost_count"]) == ([], 1)


@pytest.mark.slow
async def test_a_posting_of_which_audit_has_one_leg_is_balanced_in_suspense(own_stack):
    async with running(own_stack) as world:
        payer = await world.account(100_00)
        payee = await world.account(0)
        while payee[-1] == payer[-1]:
            payee = await world.account(0)
        await world.back_up("accounts", "accounts_read", "payments", "cards", "reconciler")
        await world.stop("payments", "cards", "reconciler")
        async with world.stack.superuser("audit") as db:
            # As if the copy of this partition had been a moment behind the others.
            query = "SELECT position, hash FROM checkpoints WHERE consumer = $1 AND partition = $2"
            place = ("copy-accounts", int(payee[-1], 16))
            kept = await db.fetchrow(query, *place)
            peaks = await db.fetchval(
                "SELECT peaks FROM trees WHERE service = 'accounts' AND partition = $1", place[1]
            )
            await world.bank.accounts.transfer(
                account_id=payer, to_account_id=payee, amount_cents=30_00
            )
            await eventually(lambda: db.fetch("SELECT FROM copies WHERE type = 'TransferReceived'"))
            await world.stop("accounts", "audit")
            await db.execute("DELETE FROM copies WHERE type = 'TransferReceived'")
            await db.execute(
                """UPDATE checkpoints SET position = $3, hash = $4
                   WHERE consumer = $1 AND partition = $2""",
                *(*place, *kept),
            )
            await db.execute(
                """UPDATE trees SET size = $2, peaks = $3
                   WHERE service = 'accounts' AND partition = $1""",
                *(place[1], kept["position"], peaks),
            )
        await world.stack.flush_redis()
        for store in ("accounts", "accounts_read"):
            await world.swap(store)
        await world.start("accounts", "payments", "cards", "reconciler", "audit")

        report = await world.recover()

        assert "1 postings lacked a leg" in report["notes"][0]
        assert await world.balance(payer) == (70_00, 0)
        assert (await world.bank.accounts.get_trial_balance()).total_cents == 0
        assert await world.breaks(payee) == [("LOST_POSTING", 30_00)]


@pytest.mark.slow
async def test_recovery_works_under_mutual_tls_and_the_policy(own_stack):
    async with own_stack(tls=True) as stack:
        lastro = CommandLine(stack.home.path)
        await lastro.json(
            "account", "open", "--name", "A", "--tax-id", "52998224725", "--external-id", 1
        )
        await lastro.json("rehearse", "backup", "accounts", "audit")
        await lastro.json("account", "deposit", "ext:1", "5")
        await lastro.json("account", "balance", "ext:1")
        await lastro.json("rehearse", "restore", "accounts", "audit")

        assert (await lastro("recover", "--accept-loss", "none", "--as", "one")).code == 1
        report = await lastro.json("recover", "--accept-loss", "none", "--as", "two")

        assert (report["fenced"], report["lost_count"], report["open_break_count"]) == ([], 2, 2)


@pytest.mark.slow
async def test_the_manuals_rehearsal_runs_word_for_word(tmp_path):
    (script,) = re.findall(r"```sh\n(lastro up .*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    lastro, printed = CommandLine(tmp_path), {}
    try:
        for line in script.splitlines():
            run = await lastro(*shlex.split(line)[1:])
            assert run.code == 0, (line, run)
            printed[line] = run.out
    finally:
        await asyncio.shield(lastro("down"))

    assert "accounts is fenced" in printed["lastro status"]
    assert "Refilled 2 facts" in printed["lastro recover"]
