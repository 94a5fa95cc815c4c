"""Every store is restored to one instant, so only the caller knows of the lost postings."""

from dataclasses import dataclass

import pytest

from lastro.accounts import errors
from lastro.accounts.posting_ids import posting_id_of, suffix_of, without_suffix
from tests.accounts.support import ending_of, open_in, statement
from tests.recovery.bank import running
from tests.support import balance


@dataclass
class Ids:
    deposit: str
    transfer: str
    adjustment: str


async def make_one_of_each(bank, account, to, cents):
    ledger, money = bank.accounts, {"account_id": account, "amount_cents": cents}
    deposit = await ledger.deposit(**money, request_id=f"deposit of {cents}")
    proposer = bank.with_options(person="one").accounts
    proposal = await proposer.propose_adjustment(**money, reason="a credit went astray")
    transfer = await ledger.transfer(**money, to_account_id=to)
    await ending_of(bank, transfer)
    return Ids(deposit.posting_id, transfer.posting_id, proposal.adjustment_id)


@pytest.fixture(scope="module")
async def world(own_stack):
    async with running(own_stack, only=["accounts"], databases=2) as world:
        yield world


@pytest.fixture(scope="module")
async def accounts(world):
    """In two databases."""
    return await open_in(world.bank, 0), await open_in(world.bank, 1)


@pytest.fixture(scope="module")
async def ids(world, accounts):
    """From before the backup, from the lost time, and from after the restore."""
    stores = "accounts", "accounts:1", "accounts_read"
    kept = await make_one_of_each(world.bank, *accounts, 1)
    await world.back_up(*stores)
    lost = await make_one_of_each(world.bank, *accounts, 20)
    await world.restore(*stores)
    new = await make_one_of_each(world.bank, *accounts, 300)
    assert [without_suffix(each) for each in vars(new).values()] == list(vars(lost).values())
    return kept, lost, new


async def test_the_id_of_a_lost_posting_never_names_the_one_that_took_its_position(
    world, accounts, ids
):
    (account, to), (_, lost, _), ledger = accounts, ids, world.bank.accounts
    await ledger.deposit(account_id=account, amount_cents=4000)
    before = [await balance(world.bank, each) for each in accounts]

    with pytest.raises(errors.PostingNotFound):
        await ledger.reverse_posting(account_id=account, posting_id=lost.deposit)
    with pytest.raises(errors.PostingNotFound):
        await ledger.reverse_posting(account_id=to, posting_id=lost.transfer)
    with pytest.raises(errors.PostingNotFound):
        await ledger.get_transfer(posting_id=lost.transfer)
    with pytest.raises(errors.AdjustmentNotFound):
        await world.bank.with_options(person="two").accounts.approve_adjustment(
            account_id=account, adjustment_id=lost.adjustment
        )

    assert [await balance(world.bank, each) for each in accounts] == before


async def test_a_new_posting_has_the_same_id_wherever_it_is_shown(world, accounts, ids):
    (account, _), (_, _, new), ledger = accounts, ids, world.bank.accounts
    request = {"account_id": account, "request_id": "deposit of 300"}

    assert (await ledger.deposit(**request, amount_cents=300)).posting_id == new.deposit
    assert (await ledger.get_outcome(**request)).fact.id == new.deposit
    for side in account, "cash-0":
        assert new.deposit in [entry.posting_id for entry in await statement(world.bank, side)]
    exported = await world.lastro("account", "statement", account, "--format", "ofx")
    assert f"-{suffix_of(new.deposit)}</FITID>" in exported.out
    streamed = []
    async for response in ledger.stream_facts(types=["Deposited"]):
        streamed += [posting_id_of(fact) for fact in response.facts if fact.amount_cents == 300]
        if streamed:
            break
    assert streamed == [new.deposit]


async def test_ids_from_before_the_backup_and_from_after_the_restore_both_work(
    world, accounts, ids
):
    (account, to), (kept, _, new), ledger = accounts, ids, world.bank.accounts
    (posted_cents, _), approver = await balance(world.bank, account), "two"

    for each in kept, new:
        await world.bank.with_options(person=approver).accounts.approve_adjustment(
            account_id=account, adjustment_id=each.adjustment
        )
        await ledger.reverse_posting(account_id=account, posting_id=each.deposit)
        reversal = await ledger.reverse_posting(account_id=to, posting_id=each.transfer)
        await ending_of(world.bank, reversal)

    assert await balance(world.bank, account) == (posted_cents + 301, 0)
    assert await balance(world.bank, to) == (0, 0)
