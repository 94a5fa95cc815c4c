"""A case refunds exactly once, whatever happens to payments, its database or the refund."""

import asyncio

import pytest

from lastro.payments import cases
from lastro_sandbox.pix.control import Faults
from lastro_sandbox.pix.directory.control import DictFaults
from lastro_sandbox.pix.fraud.control import Contest, Receiver
from tests.fraud.world import ANALYST, EMPTY_BEFORE_US, running
from tests.support import eventually

pytestmark = pytest.mark.slow

KINDS = "ORPHAN_BLOCK", "REFUND_WITHOUT_PAYMENT"


def failing(*operations, fault="fail"):
    return DictFaults(operations=frozenset(operations), **{fault: 1})


async def refunded_once(world, account, case, cents=100_00):
    case = await world.reaches(case, "REFUNDED", refunded_cents=cents)
    assert (await world.answer_to(case)).refunded_cents == cents
    assert await world.money(account) == (1000_00, 0), "a second refund would take its other money"


async def rich_receiver(world):
    account, reference = await world.receives()
    await world.accounts.deposit(account_id=account, amount_cents=1000_00)
    return account, reference


async def until(world, case, is_there):
    async def check():
        return bool(is_there((await world.get(case)).fraud_case))

    await eventually(check, 30)


async def breaks_become(world, account, expected):
    async def check():
        await world.pix.lastro("reconcile", "run")
        assert [each for each in await world.pix.breaks(account) if each[0] in KINDS] == expected

    await eventually(check)


@pytest.mark.parametrize("role", [{}, EMPTY_BEFORE_US], ids=["first bank", "further down"])
async def test_payments_dies_at_each_step_of_a_case_and_it_refunds_once(world, role):
    stack = world.stack
    account, reference = await rich_receiver(world)

    async def kill_and_then(faults):
        await stack.kill("payments", restart=False)
        await world.dict.set_faults(faults)
        await stack.start("payments")

    await world.dict.set_faults(failing("GetInfractionReport"))
    recovery = (await world.others.contest(Contest(reference, **role))).recovery
    case = await world.case_about(reference, cases.INFRACTION)
    await kill_and_then(failing("CloseInfractionReport", "ListRefunds", fault="lose_answer"))
    await world.reaches(case, "AWAITING_DECISION")

    await world.decide(case)
    await eventually(lambda: has_request(world, str(recovery.id)))
    await world.pix.spi.fail_next("send", 429, count=100_000)
    await kill_and_then(failing("CloseRefund", fault="lose_answer"))

    await until(world, case, lambda latest: latest.paying_payment_id)
    await stack.kill("payments", restart=False)
    await world.pix.spi.set_faults(Faults())
    await world.dict.set_faults(failing("CloseRefund"))
    await stack.start("payments")

    await until(world, case, lambda latest: latest.refunds)
    await kill_and_then(DictFaults())
    await refunded_once(world, account, case)


async def has_request(world, reference):
    return (await world.others.recovery(reference)).refunds


async def test_a_refund_that_fails_goes_back_into_the_block_until_it_can_be_paid(world):
    victim = await world.account(100_00)
    account = await world.account(1000_00)
    key = (await world.api.create_pix_key(account_id=account)).pix_key.key
    reference = await world.pix.send(victim, key=key)
    await world.money_becomes(account, 1100_00)
    await world.pix.block(victim)
    await world.api.open_funds_recovery(payment_id=reference)
    case = await world.case_about(reference, cases.INFRACTION)

    await world.decide(case)

    await world.reaches(case, "REFUND_FAILED", problem="AC06")
    assert await world.money(account) == (1100_00, 100_00)
    await world.accounts.lift_block(account_id=victim, reference="order")
    await world.decide(case)
    await refunded_once(world, account, case)


async def test_a_refund_that_only_the_dict_speaks_of_is_a_break_until_it_is_credited(world):
    victim, sent = await world.sends()
    await world.others.set_receiver(sent, Receiver(fate="silent"))  # We never hear that it settled.
    recovery = await world.api.open_funds_recovery(payment_id=sent)
    await until(world, recovery, lambda latest: latest.refunds)

    await breaks_become(world, victim, [("REFUND_WITHOUT_PAYMENT", 100_00)])

    (refund,) = (await world.reaches(recovery, "REFUNDING", refunded_cents=0)).refunds
    await world.pix.ends_as(refund.rail_reference, "CREDITED")
    await world.reaches(recovery, "COMPLETED", refunded_cents=100_00)
    await breaks_become(world, victim, [])


async def test_after_a_loss_no_refund_is_paid_again_and_a_block_with_no_case_is_a_break(world):
    account, reference = await rich_receiver(world)
    orphan, withdrawn = await world.receives()
    case = await world.contested(reference)
    await world.pix.back_up("payments", "audit")
    lost_case = await world.contested(withdrawn)
    await world.dict.set_faults(failing("CloseRefund"))
    await world.decide(case)
    await until(world, case, lambda latest: latest.refunds)
    await world.stack.caught_up()
    await world.pix.stop("payments")
    await world.others.cancel(withdrawn)
    await world.dict.set_faults(DictFaults())

    await world.pix.restore("payments", "audit")
    await world.pix.gets_fenced("payments")
    await world.pix.accept_loss()

    await refunded_once(world, account, case)
    await breaks_become(world, orphan, [("ORPHAN_BLOCK", -100_00)])
    await world.api_of(ANALYST).release_fraud_block(
        account_id=orphan, block_reference=lost_case.block_reference, reason="Its case was lost"
    )
    await breaks_become(world, orphan, [])
    assert await world.money(orphan) == (100_00, 0)


async def test_replicas_refund_each_case_once_while_their_leader_is_killed(own_stack):
    async with running(own_stack, ("accounts", "payments", "sandbox"), replicas=2) as world:
        stack = world.stack
        await stack.balanced()
        received = await asyncio.gather(*(rich_receiver(world) for _ in range(6)))
        victim, sent = await world.sends(1000_00, fate="scam")
        opened = await asyncio.gather(*(world.contested(reference) for _, reference in received))
        leads = await stack.metric("payments", "lastro_partition_owned", partition="0")
        await world.dict.set_faults(DictFaults(seed=1, lose_answer=0.1, repeat=0.1))

        recovery = await world.api.open_funds_recovery(payment_id=sent)
        await asyncio.gather(*map(world.decide, opened))
        await until(world, opened[0], lambda latest: latest.attempt_count)
        await stack.kill("payments" if leads else "payments-2", restart=False)

        for (account, _), case in zip(received, opened, strict=True):
            await refunded_once(world, account, case)
        await world.reaches(recovery, "COMPLETED", refunded_cents=700_00)
        assert await world.money(victim) == (700_00, 0)
