"""Amounts of zero, the end of an import, and the limit of a credit account."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from lastro.accounts import errors
from lastro.accounts.v1 import resources_pb2 as resources
from lastro.accounts.v1.accounts_pb2 import CaptureHoldRequest
from lastro.accounts.v1.facts_pb2 import Imported, Memo
from lastro.errors import InvalidRequest, LastroError
from lastro_accounts.domain import postings, rails
from lastro_runtime.clock import shift_clock
from lastro_runtime.domain import Outcome
from tests.accounts.support import open_in, run_on_new_replica
from tests.support import balance

JUDICIAL = resources.BLOCK_KIND_JUDICIAL
PAST = datetime(2020, 1, 1, tzinfo=UTC)


async def test_a_block_of_zero_is_refused_and_one_with_no_amount_freezes(bank, ledger):
    account = await open_in(bank, 0, 10)
    block = {"account_id": account, "reference": "b", "kind": JUDICIAL, "request_id": "block"}
    with pytest.raises(InvalidRequest, match="must not be zero"):
        await ledger.place_block(**block, amount_cents=0)
    await ledger.withdraw(account_id=account, amount_cents=1)
    await ledger.place_block(**block)
    with pytest.raises(errors.AccountBlocked):
        await ledger.withdraw(account_id=account, amount_cents=1)


async def test_a_capture_release_or_reversal_of_zero_does_not_take_all(bank, ledger):
    account = await open_in(bank, 0, 10)
    deposit = await ledger.deposit(account_id=account, amount_cents=5)
    await ledger.place_hold(account_id=account, amount_cents=7, reference="h")
    for one, many, fields in (
        (ledger.capture_hold, ledger.batch_capture_holds, {"reference": "h"}),
        (ledger.release_hold, ledger.batch_release_holds, {"reference": "h"}),
        (ledger.reverse_posting, ledger.batch_reverse_postings, {"posting_id": deposit.posting_id}),
    ):
        request = fields | {"account_id": account, "amount_cents": 0}
        with pytest.raises(InvalidRequest, match="must not be zero"):
            await one(**request)
        (result,) = (await many(requests=[request])).results
        assert isinstance(LastroError.from_status(result.error), InvalidRequest)
    assert await balance(bank, account) == (15, 7)


async def test_a_zero_is_refused_from_any_client_of_the_contract(bank, ledger):
    """As a message and not as keywords, so nothing that the Python client adds can help."""
    request = CaptureHoldRequest(account_id=await open_in(bank, 0), reference="h", amount_cents=0)
    (result,) = (await ledger.batch_capture_holds(requests=[request])).results
    assert "must not be zero" in result.error.message


@pytest.mark.parametrize("use", ["deposit", "place_hold"])
async def test_an_account_in_use_replays_its_import_and_takes_no_more(bank, ledger, use):
    account = await open_in(bank, 0, imported=True)
    row = {"account_id": account, "amount_cents": 50, "request_id": "row"}
    await ledger.import_posting(**row)
    await getattr(ledger, use)(account_id=account, amount_cents=1)
    assert (await ledger.import_posting(**row)).replayed
    with pytest.raises(errors.ImportClosed, match="in use"):
        await ledger.import_posting(account_id=account, amount_cents=-5000)


async def test_a_blocked_account_takes_no_imported_posting_until_it_is_unblocked(bank, ledger):
    account = await open_in(bank, 0, imported=True)
    await ledger.place_block(account_id=account, reference="b", kind=JUDICIAL, amount_cents=9)
    with pytest.raises(errors.AccountBlocked):
        await ledger.import_posting(account_id=account, amount_cents=-5)
    await ledger.lift_block(account_id=account, reference="b")
    await ledger.import_posting(account_id=account, amount_cents=-5)


@pytest.mark.parametrize(("days", "expected"), [(29, Outcome), (31, errors.ImportClosed)])
async def test_an_unused_account_takes_imported_postings_for_thirty_days(
    stack, bank, tmp_path, days, expected
):
    command = postings.import_posting(await open_in(bank, 0, imported=True), 1, Imported(), PAST)
    shift_clock(tmp_path / "clock", timedelta(days=days))
    outcome, _ = await run_on_new_replica(stack, command, clock_file=tmp_path / "clock")
    assert isinstance(outcome, expected)


@pytest.mark.parametrize("in_use", [True, False])
async def test_a_snapshot_that_does_not_say_whether_an_account_is_in_use_is_not_trusted(
    stack, bank, ledger, in_use
):
    account = await open_in(bank, 0, imported=True)
    rows = [{"account_id": account, "amount_cents": 1}] * 97
    await ledger.batch_import_postings(requests=rows)
    await (ledger.deposit if in_use else ledger.import_posting)(**rows[0])
    await ledger.set_limit(account_id=account, limit_cents=1)
    async with stack.superuser("accounts") as db:
        state = await db.fetchval("SELECT state FROM snapshots WHERE key = $1", account)
        older = msgspec.msgpack.encode(msgspec.msgpack.decode(state)[:5])
        await db.execute("UPDATE snapshots SET state = $2 WHERE key = $1", account, older)

    command = postings.import_posting(account, 1, Imported(), None)
    outcome, _ = await run_on_new_replica(stack, command)
    assert isinstance(outcome, errors.ImportClosed if in_use else Outcome)


@pytest.fixture
async def credit(bank):
    """With 10 cents paid in."""
    return await open_in(bank, 0, 10, kind=resources.ACCOUNT_KIND_CREDIT, limit_cents=1000)


async def test_a_credit_limit_is_spent_only_by_card(stack, bank, ledger, credit):
    other, money = await open_in(bank, 0), {"account_id": credit, "amount_cents": 11}
    legs = [money | {"amount_cents": -11}, money | {"account_id": other}]
    for call, fields in (
        (ledger.withdraw, money),
        (ledger.place_hold, money),
        (ledger.transfer, money | {"to_account_id": other}),
        (ledger.create_posting, {"legs": legs}),
    ):
        with pytest.raises(errors.InsufficientFunds, match=r"10 cents .* only for cards"):
            await call(**fields)
    outcome, _ = await run_on_new_replica(stack, rails.hold(credit, "pix", 11, Memo()), "payments")
    assert outcome.record.type == "HoldRefused"

    await ledger.withdraw(account_id=credit, amount_cents=10)
    cards = bank.with_options(caller="cards").accounts
    await cards.place_hold(account_id=credit, amount_cents=1000)


async def test_a_capture_does_not_take_a_credit_account_into_its_limit(bank, ledger, credit):
    await ledger.place_hold(account_id=credit, amount_cents=10, reference="cash")
    cards = bank.with_options(caller="cards").accounts
    await cards.place_hold(account_id=credit, amount_cents=500, reference="card")
    await cards.capture_hold(account_id=credit, reference="card")
    with pytest.raises(errors.InsufficientFunds, match="only for cards"):
        await ledger.capture_hold(account_id=credit, reference="cash")


async def test_reversing_a_bills_payment_puts_the_debt_back(bank, ledger, credit):
    cards = bank.with_options(caller="cards").accounts
    await cards.place_hold(account_id=credit, amount_cents=500, reference="card")
    await cards.capture_hold(account_id=credit, reference="card")
    paid = await ledger.deposit(account_id=credit, amount_cents=490)
    await ledger.reverse_posting(account_id=credit, posting_id=paid.posting_id)
    assert await balance(bank, credit) == (-490, 0)
