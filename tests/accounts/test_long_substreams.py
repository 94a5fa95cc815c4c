"""A hold or a posting with a long history costs no more to decide on than a new one."""

import pytest

from lastro.accounts import errors
from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.posting_ids import without_suffix
from lastro.accounts.v1.facts_pb2 import HoldReleased
from lastro_accounts.domain import holds
from lastro_accounts.domain.account import HOLD_SUBJECT
from lastro_accounts.domain.reversals import reverse
from lastro_runtime.domain import Command, Outcome
from lastro_runtime.eventstore import log
from tests.accounts.support import open_in, run_on_new_replica
from tests.support import balance

PARTS = 1000
# A replica that has just started also reads up to 100 facts after the snapshot of each key.
FEW_ROWS = 300


async def rows_read(stack, command):
    outcome, row_count = await run_on_new_replica(stack, command)
    assert isinstance(outcome, Outcome), outcome
    return row_count


async def long_hold(bank, parts=PARTS):
    """With 10 cents left."""
    hold = {"account_id": await open_in(bank, 0, 5000), "reference": "meter"}
    await bank.accounts.place_hold(**hold, amount_cents=parts + 10)
    await bank.accounts.batch_capture_holds(requests=[hold | {"amount_cents": 1}] * parts)
    return hold


def capture_a_cent(hold):
    return holds.capture_hold(*hold.values(), 1, None, to_id="", release_rest=False)


async def test_a_capture_does_not_read_the_earlier_captures(stack, bank, ledger):
    hold = await long_hold(bank)
    await ledger.deposit(account_id=hold["account_id"], amount_cents=1)
    assert await rows_read(stack, capture_a_cent(hold)) < FEW_ROWS
    assert (await ledger.capture_hold(**hold)).captured_cents == 9


async def test_a_reversal_does_not_read_the_earlier_reversals(stack, bank, ledger):
    account = await open_in(bank, 0, 5000)
    posting_id = (await ledger.deposit(account_id=account, amount_cents=PARTS + 10)).posting_id
    part = {"account_id": account, "posting_id": posting_id, "amount_cents": 1}
    await ledger.batch_reverse_postings(requests=[part] * PARTS)
    async with stack.superuser("accounts") as db:
        _, position = ACCOUNTS.locate(without_suffix(posting_id))
        (original,) = await log.read_range(db, 0, position, position)

    command = reverse(account, posting_id, original, 1, None)
    assert await rows_read(stack, command) < FEW_ROWS
    with pytest.raises(errors.ReversalExceeded, match="only 9 cents"):
        await ledger.reverse_posting(**part | {"amount_cents": 10})


async def test_a_long_hold_with_no_snapshot_is_read_once_even_if_that_is_for_a_refusal(
    stack, bank, ledger
):
    hold = await long_hold(bank)
    async with stack.superuser("accounts") as db:
        await db.execute("DELETE FROM thread_snapshots")
    with pytest.raises(errors.HoldExceeded, match="only 10 cents"):
        await ledger.capture_hold(**hold, amount_cents=11)
    assert await rows_read(stack, capture_a_cent(hold)) < FEW_ROWS


@pytest.mark.parametrize("other_facts", [0, 150])
async def test_a_fact_that_joined_a_hold_behind_its_snapshot_counts(
    stack, bank, ledger, other_facts
):
    hold = await long_hold(bank, 30)
    account = hold["account_id"]

    def release_unread(unit):
        released = HoldReleased(reference="meter", owner="tests", held_cents=-4)
        unit.record(account, released, subject=HOLD_SUBJECT + "meter")

    await rows_read(stack, Command([account], release_unread))
    await ledger.batch_deposit(requests=[{"account_id": account, "amount_cents": 1}] * other_facts)
    assert (await ledger.capture_hold(**hold)).captured_cents == 6
    assert await balance(bank, account) == (5000 - 36 + other_facts, 0)
