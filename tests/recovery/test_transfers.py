"""Transfers between two ledger databases, when facts are lost for good."""

import pytest

from lastro_dev.stack.backups import Backup
from tests.recovery.bank import running
from tests.support import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
async def world(own_stack):
    async with running(own_stack, databases=2) as world:
        yield world


async def accounts_apart(world):
    """One in each database."""
    found = {}
    while len(found) < 2:
        account = await world.account(100_00)
        found[int(account[-1], 16) % 2] = account
    return found[0], found[1]


async def test_a_transfer_that_both_databases_lost_is_a_break_for_each_customer(world):
    payer, payee = await accounts_apart(world)
    await world.back_up("accounts", "accounts:1", "audit")
    await world.bank.accounts.transfer(account_id=payer, to_account_id=payee, amount_cents=40)
    await world.stack.caught_up()

    await world.restore("accounts", "accounts:1", "audit")
    await world.gets_fenced("accounts")
    await world.accept_loss()

    assert await world.breaks(payer) == [("LOST_POSTING", -40)]
    assert await world.breaks(payee) == [("LOST_POSTING", 40)]


async def test_a_transfer_whose_debit_was_kept_ends_again_and_is_no_break(world):
    (payer, payee), (_, blocked) = [await accounts_apart(world) for _ in range(2)]
    await world.bank.accounts.place_block(
        account_id=blocked, reference="order", kind="BLOCK_KIND_JUDICIAL"
    )
    await world.back_up("audit")
    await Backup(world.stack.plan.stores["accounts"].urls()[1]).disconnect()
    for to in payee, blocked:
        await world.bank.accounts.transfer(account_id=payer, to_account_id=to, amount_cents=40)
    await world.copy("accounts")
    await world.copy("accounts:1")  # Which lets the ledger use it again.

    async def have_ended():
        await world.stack.caught_up()
        assert (await world.balance(payer), await world.balance(payee)) == ((99_60, 0), (100_40, 0))

    await eventually(have_ended)
    await world.restore("accounts", "accounts:1", "audit")
    await world.gets_fenced("accounts")
    await world.accept_loss()

    await eventually(have_ended)
    assert await world.breaks(payer) == await world.breaks(payee) == []
