"""The rules on closed months, the journal and blocks hold for one seed, and each can fail."""

from copy import copy
from dataclasses import replace

import pytest

from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1.resources_pb2 import BlockBalance
from lastro_dev.chaos import checker
from lastro_dev.chaos.checker.books import refusable_debits
from lastro_dev.chaos.history import READ_PREFIX, TRIAL_BALANCE
from tests.chaos.spoiling import a_deposit, with_call, with_edited, with_facts, with_log

pytestmark = pytest.mark.timeout(600)


def test_a_month_closes_and_blocks_pay_out(run):
    _, evidence = run
    assert {row.type for row, _ in evidence.ledger} >= {"MonthClosed", "BlockPayoutCompleted"}
    assert evidence.trial_balances[0].closed
    assert any(line.book == "yield" for line in evidence.journal)
    assert any(line.original_date for line in evidence.journal), "there should be late items"


def closed_from_the_start(closing):
    closing.positions[:] = [0] * len(closing.positions)


def undated(posted):
    posted.memo.original_date = "2000-01-01"


def with_final_figures_changed(evidence):
    (shown := copy(evidence.trial_balances[0])).books[0].credits_cents += 1
    return with_call(evidence, kind=READ_PREFIX + TRIAL_BALANCE, answers=[shown])


def with_overdrawn_changed(evidence):
    (shown := copy(evidence.trial_balances[0])).overdrawn.closing_cents -= 1
    return replace(evidence, trial_balances=[shown])


def with_block(evidence, *payout_facts, cents=10**9):
    """As if each account had had this block, and these facts, from its opening."""
    placed = facts.BlockPlaced(block={"reference": "b", "amount_cents": cents})
    rows = []
    for row, _ in evidence.ledger:
        rows.append(row)
        if row.type == "AccountOpened":
            rows += [
                row._replace(type=fact.DESCRIPTOR.name, body=fact.SerializeToString())
                for fact in (placed, *payout_facts)
            ]
    return with_log(evidence, "accounts", rows=rows)


def with_a_block_shown(evidence):
    account = a_deposit(evidence).account_id
    shown = evidence.shown[account]._replace(blocks=[BlockBalance(reference="b")])
    return replace(evidence, shown=evidence.shown | {account: shown})


PAYOUT = {"block_reference": "b", "reference": "p", "amount_cents": 1}
STARTED, FAILED = facts.BlockPayoutStarted(**PAYOUT), facts.BlockPayoutFailed(**PAYOUT)
RELEASED, COMPLETED = facts.HoldReleased(reference="p"), facts.BlockPayoutCompleted(**PAYOUT)
SPOILED = [
    (
        "closed-month",
        "after it had closed",
        lambda e: with_edited(e, "accounts", "MonthClosed", closed_from_the_start),
    ),
    ("closed-month", "was dated", lambda e: with_edited(e, "accounts", "Posted", undated)),
    (
        "closed-month",
        "never finished",
        lambda e: with_facts(e, "MonthClosed", type="AccountClosed"),
    ),
    ("closed-month", "called its figures final", with_final_figures_changed),
    ("journal", "in the journal 0 times", lambda e: replace(e, journal=e.journal[1:])),
    ("journal", "in the trial balance", lambda e: replace(e, journal=e.journal + e.journal[:1])),
    ("journal", "overdrawn", with_overdrawn_changed),
    ("journal", "differ in time", lambda e: with_facts(e, "Deposited", effective_microseconds=0)),
    ("block", "from under a block", with_block),
    ("block", "from under a block", lambda e: with_block(e, cents=0)),
    ("block", "out of a block that had 0", with_block),
    ("block", "never ended", lambda e: with_block(e, STARTED)),
    ("block", "did not come back", lambda e: with_block(e, STARTED, FAILED)),
    ("block", "counts as paid", lambda e: with_block(e, STARTED, RELEASED, COMPLETED)),
    ("block", "in the blocks of", with_a_block_shown),
]


@pytest.mark.parametrize(("rule", "report", "spoil"), SPOILED, ids=[c[1] for c in SPOILED])
def test_each_clause_can_fail(run, rule, report, spoil):
    _, evidence = run
    assert any(report in found for found in checker.RULES[rule](spoil(evidence)))


@pytest.mark.parametrize(
    ("cause", "is_refusable"), [("@payments/4/21", True), ("@cards/4/21", False)]
)
def test_a_hold_placed_again_for_an_approved_purchase_may_pass_a_block(run, cause, is_refusable):
    _, evidence = run
    spoiled = with_facts(evidence, "HoldPlaced", cause=cause)
    assert any(row.type == "HoldPlaced" for row in refusable_debits(spoiled)) == is_refusable
