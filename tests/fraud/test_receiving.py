"""Our customer received the money, from the victim or further down."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import pytest

from lastro.accounts.errors import BlockOfFraudCase, InsufficientFunds
from lastro.errors import BanksOwnAct, InvalidRequest, Refusal
from lastro.payments import cases
from lastro.payments.errors import FraudCaseNotDecidable, FraudCaseNotFound
from lastro.payments.v1 import resources_pb2 as pb
from lastro_runtime.scheduling.cancellation import cancel_all
from lastro_sandbox.pix.fraud.control import Receiver
from tests.fraud.world import ANALYST, EMPTY_BEFORE_US, path
from tests.payments.pix import new_holder
from tests.support import eventually


async def test_the_first_bank_blocks_at_once_catches_later_credits_and_returns_what_it_caught(
    world,
):
    holder = new_holder()
    account, reference = await world.receives(100_00, holder)
    await world.accounts.withdraw(account_id=account, amount_cents=70_00)

    case = await world.contested(reference)
    assert await world.money(account) == (30_00, 100_00)
    await world.accounts.deposit(account_id=account, amount_cents=25_00)
    await world.decide(case)

    case = await world.reaches(case, "REFUNDED", refunded_cents=55_00)
    assert await world.money(account) == (0, 0)
    refund = await world.pix.get(case.refunds[0].payment_id)
    assert (refund.pix.return_reason, refund.fraud_case_id) == (
        pb.RETURN_REASON_FRAUD,
        case.case_id,
    )
    answer = await world.answer_to(case)
    assert (answer.result, answer.transaction_id) == ("PARTIALLY_ACCEPTED", refund.rail_reference)

    told = await world.api_of(holder.tax_id).get_fraud_case(case_id=case.case_id)
    assert path(told.steps) == ["AWAITING_DECISION", "AGREED", "REFUNDED"]
    assert "R$ 55,00" in told.steps[-1].notice.message_pt
    assert not told.fraud_case.analyst and not any(step.person for step in told.steps)
    with pytest.raises(FraudCaseNotFound):
        await world.api_of(new_holder().tax_id).get_fraud_case(case_id=case.case_id)

    for name in reference, refund.rail_reference:
        steps = (await world.pix.bank.audit.get_dossier(id=name, reason="test")).steps
        assert "FraudCaseTransitioned INFRACTION REFUNDED" in [step.summary for step in steps]
    steps = (await world.pix.bank.audit.get_dossier(id=reference, reason="test")).steps
    assert {"BlockPlaced", "BlockLifted"} <= {step.summary for step in steps}


async def test_a_bank_further_down_pays_the_victim_in_its_own_name_and_takes_it_back_if_cancelled(
    world,
):
    holder = new_holder()
    account, reference = await world.receives(300_00, holder)
    case = await world.contested(reference, stolen_cents=250_00, **EMPTY_BEFORE_US)
    assert (case.depth, await world.money(account)) == (2, (300_00, 250_00))

    await world.decide(case)

    case = await world.reaches(case, "REFUNDED", refunded_cents=250_00)
    pix = (await world.pix.get(case.refunds[0].payment_id)).pix
    assert (pix.purpose, pix.root_reference) == ("IPRT", case.root_reference)
    assert pix.payer.holder.tax_id != holder.tax_id
    assert await world.money(account) == (50_00, 0)
    marker = await world.case_about(reference, cases.MARKER)

    await world.others.cancel(case.dict_recovery_id)

    await world.reaches(case, "CANCELLED")
    await world.reaches(marker, "CANCELLED")
    await world.money_becomes(account, 300_00)


async def test_reports_on_one_payment_are_capped_at_its_amount_and_each_is_judged_alone(world):
    account, reference = await world.receives(500_00)
    await world.accounts.deposit(account_id=account, amount_cents=1000_00)
    first, second, third = [
        await world.contested(reference, stolen_cents=cents, **EMPTY_BEFORE_US)
        for cents in (300_00, 400_00, 250_00)
    ]
    assert await world.money(account) == (1500_00, 500_00)

    await world.decide(second, agree=False)
    await world.decide(first)
    await world.reaches(first, "REFUNDED", refunded_cents=300_00)
    assert await world.money(account) == (1200_00, 200_00)
    await world.decide(third)

    await world.reaches(third, "REFUNDED", refunded_cents=200_00)
    await world.reaches(second, "DISAGREED")
    assert await world.money(account) == (1000_00, 0)


async def test_a_holder_who_races_the_block_and_the_refund_never_gets_blocked_money(world):
    account, reference = await world.receives(100_00)
    await world.accounts.deposit(account_id=account, amount_cents=20_00)

    refusals = []

    async def keep_withdrawing():
        while True:
            try:
                await world.accounts.withdraw(account_id=account, amount_cents=3_00)
            except InsufficientFunds as refusal:
                refusals.append(refusal)

    racers = [asyncio.create_task(keep_withdrawing()) for _ in range(2)]
    try:
        case = await world.contested(reference)
        await world.accounts.deposit(account_id=account, amount_cents=100_00)
        refusals.clear()
        await eventually(lambda: len(refusals) > len(racers))  # Only blocked money is left.
        await world.decide(case)
        await world.reaches(case, "REFUNDED", refunded_cents=100_00)
    finally:
        await cancel_all(racers)

    async with world.stack.superuser("accounts") as db:
        query = "SELECT type, amount_cents FROM facts WHERE key = $1 ORDER BY version"
        rows = await db.fetch(query, account)
    balance_cents, blocked_cents = 0, 0
    for kind, cents in rows:
        balance_cents += cents
        blocked_cents = {"BlockPlaced": 100_00, "HoldCaptured": 0}.get(kind, blocked_cents)
        assert kind != "Withdrawn" or balance_cents >= blocked_cents
    assert "Withdrawn" in [kind for kind, _ in rows]


async def test_a_holder_who_keeps_asking_for_returns_neither_shrinks_nor_stalls_the_refund(world):
    account, reference = await world.receives(100_00)
    case = await world.contested(reference)

    async def keep_returning():
        """The money is blocked, so each one that begins then fails."""
        while True:
            with suppress(Refusal):
                await world.api.return_pix(payment_id=reference, amount_cents=10_00)

    async def failed_returns():
        chosen = {"account_id": account, "outcome": pb.OUTCOME_FAILED}
        return list((await world.api.list_payments(filter=chosen)).payments)

    racers = [asyncio.create_task(keep_returning()) for _ in range(4)]
    try:
        await eventually(failed_returns)
        await world.decide(case)
        await world.reaches(case, "REFUNDED", refunded_cents=100_00)
    finally:
        await cancel_all(racers)

    assert await world.money(account) == (0, 0)


@pytest.mark.slow
async def test_nobody_but_the_case_lifts_or_spends_its_block_and_its_people_decide_nothing(world):
    holder, friend = new_holder(), new_holder().tax_id
    account, reference = await world.receives(holder=holder)
    grant = {"person": friend, "permission": "PERMISSION_DEBIT"}
    await world.accounts.grant_permission(account_id=account, **grant)
    case, other = await world.contested(reference), await world.account()
    block, operator = case.block_reference, world.api_of(ANALYST)
    ours = {"account_id": account, "amount_cents": 1}

    for attempt in (
        lambda: world.accounts.lift_block(account_id=account, reference=block),
        lambda: world.accounts.reduce_block(reference=block, **ours),
        lambda: world.accounts.transfer_from_block(
            block_reference=block, to_account_id=other, **ours
        ),
        lambda: world.api.send_pix_as_bank(block_reference=block, key="ok@sandbox.test", **ours),
        lambda: operator.return_pix_as_bank(
            payment_id=reference, amount_cents=1, block_reference=block
        ),
        lambda: world.accounts.place_block(
            account_id=other, reference=block, kind="BLOCK_KIND_JUDICIAL"
        ),
    ):
        with pytest.raises(BlockOfFraudCase):
            await attempt()
    with pytest.raises(Refusal, match="live case"):
        await operator.release_fraud_block(account_id=account, block_reference=block, reason="x")
    returned = await operator.return_pix_as_bank(
        payment_id=reference, amount_cents=1, reason=pb.RETURN_REASON_BANK_ERROR
    )
    assert (await world.pix.ends(returned.payment_id)).reason.code == "INSUFFICIENT_FUNDS"

    disagree = {"case_id": case.case_id, "decision": "FRAUD_DECISION_DISAGREE"}
    payer = (await world.pix.get(reference)).pix.payer.holder.tax_id
    for person in holder.tax_id, friend, payer:
        with pytest.raises(BanksOwnAct):
            await world.api_of(person).decide_fraud_case(**disagree)
    with pytest.raises(InvalidRequest, match="analyst"):
        await world.api.decide_fraud_case(**disagree)
    assert await world.money(account) == (100_00, 100_00)

    decided = await world.decide(case, agree=False, request_id="once")
    assert (await world.decide(case, agree=False, request_id="once")).replayed != decided.replayed
    with pytest.raises(FraudCaseNotDecidable):
        await world.decide(case)
    await world.reaches(case, "DISAGREED")
    assert await world.money(account) == (100_00, 0)


async def test_a_case_takes_over_a_precautionary_block_so_the_money_is_blocked_once(world):
    account = await world.account(40_00)
    payer = (await world.pix.credited(account, 1)).pix.payer.holder
    await world.api.restrict_payer(payer=payer, restriction="RESTRICTION_SUSPECTED", reason="test")
    try:
        reference = await world.pix.pay_in(account, 100_00)
        await world.pix.reaches(reference, "BLOCKED")
    finally:
        await world.api.restrict_payer(payer=payer, reason="test")

    case = await world.contested(reference)

    await world.pix.reaches(reference, "CREDITED")
    assert await world.money(account) == (140_01, 100_00)
    await world.decide(case)
    await world.reaches(case, "REFUNDED", refunded_cents=100_00)
    assert await world.money(account) == (40_01, 0)


@pytest.mark.slow
async def test_a_recovery_that_is_cancelled_before_its_refund_releases_the_block(world):
    account, reference = await world.receives()
    case = await world.contested(reference, then="cancel")

    await world.decide(case)

    await world.reaches(case, "CANCELLED", refunded_cents=0)
    assert await world.money(account) == (100_00, 0)


@pytest.mark.slow
async def test_an_empty_account_is_agreed_with_and_refunds_nothing(world):
    account, reference = await world.receives()
    await world.accounts.withdraw(account_id=account, amount_cents=100_00)
    await world.accounts.close_account(account_id=account)
    case = await world.contested(reference)

    await world.decide(case)

    answer = await world.answer_to(await world.reaches(case, "NOT_REFUNDED"))
    assert (answer.result, answer.rejection_reason) == ("REJECTED", "ACCOUNT_CLOSURE")


@pytest.mark.slow
async def test_a_contested_return_is_refunded_by_a_pix_with_the_parties_swapped(world):
    account, sent = await world.sends()
    await world.others.set_receiver(sent, Receiver(balance_cents=60_00))
    recovery = await world.api.open_funds_recovery(payment_id=sent)
    (refund,) = (await world.reaches(recovery, "COMPLETED")).refunds
    await world.accounts.deposit(account_id=account, amount_cents=500_00)
    case = await world.contested(refund.rail_reference, details="It was an honest sale")

    await world.decide(case)

    case = await world.reaches(case, "REFUNDED", refunded_cents=60_00)
    paid, original = await world.pix.get(case.refunds[0].payment_id), await world.pix.get(sent)
    assert (paid.pix.purpose, paid.pix.payee) == ("IPAY", original.pix.payee)
    await world.reaches(recovery, "CANCELLED")
    assert await world.money(account) == (500_00, 0), "the cancellation must not repay it again"


@pytest.mark.slow
async def test_another_banks_failure_is_refunded_only_once_an_analyst_agrees(world):
    (account, agreed), (_, refused), (_, withdrawn) = [await world.receives() for _ in range(3)]
    for reference in agreed, refused, withdrawn:
        await world.others.report_flaw(reference, 80_00, "Sent twice")
    first, second, third = [
        await world.case_about(each, cases.THEIR_FAILURE) for each in (agreed, refused, withdrawn)
    ]
    assert await world.money(account) == (100_00, 0)

    await world.decide(first)
    await world.decide(second, agree=False, details="The payer ordered both")
    await world.others.cancel_flaw(withdrawn)

    first = await world.reaches(first, "REFUNDED", refunded_cents=80_00)
    refund = await world.pix.get(first.refunds[0].payment_id)
    assert refund.pix.return_reason == pb.RETURN_REASON_BANK_ERROR
    assert await world.money(account) == (20_00, 0)
    answer = await world.answer_to(await world.reaches(second, "DISAGREED"))
    assert answer.rejection_reason == "INVALID_REQUEST"
    await world.reaches(third, "CANCELLED")


@pytest.mark.slow
async def test_a_missed_deadline_is_a_fact_and_a_metric_and_the_block_stays(world):
    account, reference = await world.receives()
    older = await world.contested(reference)
    world.stack.advance(timedelta(days=1))
    newer = await world.contested((await world.receives())[1])
    assert timedelta(days=6, hours=23) < newer.time_left.ToTimedelta() <= timedelta(days=7)

    world.stack.advance(timedelta(days=6, minutes=1))

    await world.reaches(older, "AWAITING_DECISION", overdue=True)
    assert await world.money(account) == (100_00, 100_00)
    by_time_left = world.api.iter_fraud_cases(order="FRAUD_CASE_ORDER_TIME_LEFT", page_size=1)
    left = {each.case_id: each.time_left.seconds async for each in by_time_left}
    assert list(left)[-2:] == [older.case_id, newer.case_id]
    assert left[older.case_id] < 0 < left[newer.case_id]

    async def is_exposed():
        name = "lastro_overdue_fraud_cases"
        return await world.stack.metric("payments", name, deadline="DECISION") >= 1

    await eventually(is_exposed)
    for case in older, newer:
        await world.decide(case, agree=False)
        await world.reaches(case, "DISAGREED")
