"""Who may decide a payment or work on a break."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from lastro.accounts.errors import SecondPersonRequired
from lastro.accounts.v1.resources_pb2 import PERMISSION_DEBIT
from lastro.errors import BanksOwnAct
from lastro.reconciler.errors import ProposalNotFound
from lastro.reconciler.v1.resources_pb2 import Proposal
from lastro_reconciler.domain import outcomes
from lastro_reconciler.domain.case import CASES, Case
from lastro_runtime.domain import EPOCH, Access, CallContext
from lastro_runtime.eventstore.cache import Current
from lastro_runtime.eventstore.pending import PendingFacts
from lastro_runtime.eventstore.records import Head
from lastro_sandbox.pix.control import Faults

HOLDER, DELEGATE, OPERATOR = "529.982.247-25", "Dora Lima", "390.533.447-05"


async def share(desk, account_id, person):
    await desk.bank.accounts.grant_permission(
        account_id=account_id, person=person, permission=PERMISSION_DEBIT
    )


def operator(desk, person):
    return desk.bank.with_options(caller="cli", person=person).reconciler


async def test_nobody_decides_a_payment_of_an_account_that_they_can_use(desk):
    payer = await desk.account()
    await share(desk, payer, DELEGATE)
    await desk.spi.set_faults(Faults(entry_lists="silent"))
    reference = await desk.in_doubt(payer, "lost")
    payment_id = (await desk.reaches(reference, "INDETERMINATE")).payment_id
    desk.advance(minutes=16)
    await desk.breaks_become({reference: ("UNKNOWN_OUTCOME", -100_00)})

    async def propose(person):
        wanted = {"payment_id": payment_id, "settled": False, "evidence": "ticket 4471"}
        return (await operator(desk, person).propose_outcome(**wanted)).proposal_id

    async def approve(person, proposal_id):
        await operator(desk, person).approve_outcome(payment_id=payment_id, proposal_id=proposal_id)

    proposal_id = await propose(OPERATOR)
    with pytest.raises(SecondPersonRequired):
        await approve("39053344705", proposal_id)
    for person in (HOLDER, "dora  lima"):
        with pytest.raises(BanksOwnAct):
            await propose(person)
        with pytest.raises(BanksOwnAct):
            await approve(person, proposal_id)
    await share(desk, payer, OPERATOR)
    with pytest.raises(BanksOwnAct):
        await approve("Second", proposal_id)
    assert await desk.balance(payer) == (1000_00, 100_00)

    await approve("Second", await propose("First"))
    await desk.reaches(reference, "REJECTED")


def test_a_proposal_stored_under_another_spelling_still_needs_a_second_person():
    payment_id, proposal = "0" * 15, Proposal(proposal_id="reconciler/0/2", person=OPERATOR)
    cases = PendingFacts(CASES, {0: Head()}, datetime.now(UTC))
    cases.states[payment_id] = Current(Case(escalated=True, proposal=proposal), 2, b"")
    approval = outcomes.approve(payment_id, proposal.proposal_id, Access.of("", ()), in_doubt=True)
    approval.context = CallContext("cli", "39053344705")
    with pytest.raises(SecondPersonRequired):
        cases.decide(approval)


def test_an_approval_of_a_proposal_that_a_restore_lost_approves_no_other():
    payment_id, nobody = "0" * 15, Access.of("", ())

    def propose_in_the_first_position(settled, restore_time):
        cases = PendingFacts(CASES, {0: Head()}, datetime.now(UTC))
        cases.restore_time = restore_time
        cases.states[payment_id] = Current(Case(escalated=True), 1, b"")
        proposal = outcomes.propose(payment_id, settled, "ticket", nobody, in_doubt=True)
        proposal.cause, proposal.context = "request", CallContext("cli", "First")
        cases.decide(proposal)
        return cases

    lost = propose_in_the_first_position(False, EPOCH)[payment_id].proposal
    restored = propose_in_the_first_position(True, datetime.now(UTC))
    approval = outcomes.approve(payment_id, lost.proposal_id, nobody, in_doubt=True)
    approval.cause, approval.context = "approval", CallContext("cli", "Second")
    with pytest.raises(ProposalNotFound):
        restored.decide(approval)


async def require_operators_only(desk, reference):
    note = {"break_id": (await desk.the_break(reference)).break_id, "note": "nothing to see"}
    for person in (HOLDER, DELEGATE):
        with pytest.raises(BanksOwnAct):
            await operator(desk, person).annotate_break(**note)
        with pytest.raises(BanksOwnAct):
            await operator(desk, person).resolve_break(**note)
    await operator(desk, OPERATOR).annotate_break(**note)
    assert reference in await desk.open_breaks()


async def test_nobody_works_on_a_break_about_a_pix_of_an_account_that_they_can_use(desk):
    payer = await desk.account()
    await share(desk, payer, DELEGATE)
    paid = await desk.settled(payer, 2_00)
    await desk.run()
    await desk.spi.plant(replace(paid, amount_cents=2_32))
    try:
        await desk.run()
        await require_operators_only(desk, paid.id)
    finally:
        await desk.spi.plant(paid)
        await desk.run()


async def test_nobody_works_on_a_break_about_a_purchase_of_an_account_that_they_can_use(desk):
    card = await desk.card()
    await share(desk, card.account_id, DELEGATE)
    await card.buy(2_00)
    await desk.run()
    *others, (reference, day, cents) = lines = await desk.statement("card")
    await desk.compare("card", [*others, (reference, day, cents - 32)])
    try:
        await require_operators_only(desk, reference)
    finally:
        await desk.compare("card", lines, again=True)
