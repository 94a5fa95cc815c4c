import asyncio

import pytest

from lastro.accounts.errors import InsufficientFunds
from lastro.errors import Rejected, Unavailable
from lastro_runtime.eventstore import shard_moves
from tests.accounts.support import open_in, query_logs, traffic
from tests.support import balance


def move(stack, shard, to):
    return shard_moves.move_shard(stack.plan.stores["accounts"].urls("owner"), shard, to, print)


async def test_money_is_conserved_while_a_shard_moves_under_load(stack, bank, lastro):
    async with traffic(stack, bank) as flow:
        moved = await lastro.json("shard", "move", 6, "--to", 2)
        assert (moved["from_database"], moved["to_database"]) == (1, 2)
        await flow.flows(200)
        counts = await query_logs(stack, "SELECT count(*) FROM facts_6")
        assert [count > 0 for (count,) in counts] == [False, True]
        await move(stack, 6, 1)
    listed = (await lastro.json("shard", "list"))["shards"]
    assert [each["database"] for each in listed] == [1, 2] * 8


@pytest.fixture
def interrupt_when_paused(monkeypatch):
    """A move then fails after the source has let go, and before the target takes over."""

    async def copy_rows(source, target, table, *rest):
        if table == "checkpoints":
            raise ConnectionResetError
        await real(source, target, table, *rest)

    real = shard_moves._copy_rows
    monkeypatch.setattr(shard_moves, "_copy_rows", copy_rows)
    return monkeypatch.undo


@pytest.mark.parametrize("then_to", [2, 1], ids=["finished", "called off"])
async def test_an_interrupted_move_pauses_one_shard_until_it_is_asked_for_again(
    stack, bank, ledger, interrupt_when_paused, then_to
):
    moving, staying = await open_in(bank, 8), await open_in(bank, 10)
    refused = {"account_id": moving, "amount_cents": 5, "request_id": "refused"}
    accepted = {"account_id": moving, "amount_cents": 7, "request_id": "accepted"}
    with pytest.raises(InsufficientFunds):
        await ledger.withdraw(**refused)
    await ledger.deposit(**accepted)

    with pytest.raises(Unavailable):
        await move(stack, 8, 2)
    once = bank.with_options(retry=False).accounts
    with pytest.raises(Unavailable, match="shard 8"):
        await once.deposit(account_id=moving, amount_cents=1)
    await once.deposit(account_id=staying, amount_cents=1)

    interrupt_when_paused()
    await move(stack, 8, then_to)
    with pytest.raises(InsufficientFunds):
        await ledger.withdraw(**refused)
    assert (await ledger.deposit(**accepted)).replayed
    assert await balance(bank, moving) == (7, 0)
    await move(stack, 8, 1)
    await ledger.deposit(account_id=moving, amount_cents=1)


async def test_a_refusal_made_just_before_the_pause_moves_too(stack, bank, ledger, monkeypatch):
    debit = {"account_id": await open_in(bank, 12), "amount_cents": 5, "request_id": "late"}

    async def copy_rows(source, target, table, *rest):
        await real(source, target, table, *rest)
        if table == "snapshots":
            await asyncio.gather(ledger.withdraw(**debit), return_exceptions=True)
            with pytest.raises(Rejected, match="already being moved"):
                await move(stack, 12, 2)

    real = shard_moves._copy_rows
    monkeypatch.setattr(shard_moves, "_copy_rows", copy_rows)
    await move(stack, 12, 2)
    monkeypatch.undo()
    await ledger.deposit(account_id=debit["account_id"], amount_cents=5)
    with pytest.raises(InsufficientFunds):
        await ledger.withdraw(**debit)
    await move(stack, 12, 1)
    assert await balance(bank, debit["account_id"]) == (5, 0)
