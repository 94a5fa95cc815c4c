"""A release in which some facts have successors, rolled out one service at a time."""

import json

import pytest

from tests import support
from tests.audit.tampering import verify
from tests.evolution import releases
from tests.evolution.releases import upgrade, with_successors
from tests.evolution.waiting import require_waits_visibly

pytestmark = pytest.mark.slow

STREAM_TRANSITIONS = """
import asyncio, json
from lastro import Bank
from lastro.payments.catalog import PAYMENTS

async def main():
    read = []
    async with Bank() as bank:
        async for page in bank.payments.stream_facts(types=["PaymentTransitionedV2"]):
            for fact in page.facts:
                body = PAYMENTS.unpack(fact)
                read.append([fact.body.TypeName(), type(body).__name__, body.rail_reference])
            if len(read) >= {count}:
                return print(json.dumps(read))

asyncio.run(asyncio.wait_for(main(), 30))
"""
REBUILD = "import sys; sys.argv[1:] = ['projection', 'rebuild']; import lastro_cli.__main__"


@pytest.fixture(scope="module")
async def upgraded(desk):
    """An account that received one Pix before the rollout, and one in the middle of it."""
    # The reconciler meets even the older facts only after its upgrade.
    await desk.stack.stop("reconciler")
    account_id = await desk.account(0)
    deposit = {"account_id": account_id, "amount_cents": 5_00, "description": "older"}
    await desk.bank.accounts.deposit(**deposit, request_id="older")
    older = await desk.credited(account_id, 10_00)

    await upgrade(desk.stack, with_successors, "payments")
    reference = await desk.pay_in(account_id, 200_00)
    await desk.reaches(reference, "SETTLED")
    await desk.stack.start("reconciler")
    for service in ("accounts", "reconciler", "audit"):
        await require_waits_visibly(desk, service, "payments", "PaymentTransitionedV2")
    assert await support.balance(desk.bank, account_id) == (15_00, 0)

    await upgrade(desk.stack, with_successors, "accounts", "reconciler", "audit", "cards")
    newer = await desk.reaches(reference, "CREDITED")
    return account_id, older, newer


async def test_an_old_consumer_waits_at_a_successor_and_the_new_one_loses_no_credit(desk, upgraded):
    account_id, _, _ = upgraded
    stored = await desk.sql("accounts", "SELECT type FROM facts WHERE key = $1", account_id)

    assert {"Settled", "SettledV2"} <= {row["type"] for row in stored}
    assert await desk.balance(account_id) == (215_00, 0)


async def test_statements_and_dossiers_read_both_versions(desk, upgraded):
    account_id, older, newer = upgraded
    await desk.stack.caught_up()

    async def statement(client, **asked):
        entries = client.iter_entries(account_id=account_id, **asked)
        return [(e.amount_cents, e.rail_reference or e.description) async for e in entries]

    expected = [(5_00, "older"), (10_00, older.rail_reference), (200_00, newer.rail_reference)]
    assert await statement(desk.bank.accounts) == expected
    assert await statement(desk.bank.audit, reason="test") == expected
    await releases.run(desk.stack, with_successors, REBUILD)
    assert await statement(desk.bank.accounts) == expected

    stories = []
    for payment in (older, newer):
        dossier = await desk.bank.audit.get_dossier(reason="test", id=payment.rail_reference)
        stories.append([step.summary.replace("V2", "") for step in dossier.steps])
    assert stories[0] == stories[1]
    assert {"PaymentTransitioned SETTLED", "Settled"} <= set(stories[0])


async def test_a_client_streams_both_versions_and_unpacks_them_as_the_successor(desk, upgraded):
    _, older, newer = upgraded
    count = len(older.transitions) + len(newer.transitions)

    printed = await releases.run(
        desk.stack, with_successors, STREAM_TRANSITIONS.format(count=count)
    )

    assert {tuple(each) for each in json.loads(printed)} == {
        ("lastro.payments.v1.PaymentTransitioned", "PaymentTransitionedV2", older.rail_reference),
        ("lastro.payments.v1.PaymentTransitionedV2", "PaymentTransitionedV2", newer.rail_reference),
    }


async def test_decisions_go_on_from_older_facts_and_the_books_reconcile(desk, upgraded):
    account_id, older, _ = upgraded
    deposit = {"account_id": account_id, "amount_cents": 5_00, "description": "older"}
    assert (await desk.bank.accounts.deposit(**deposit, request_id="older")).replayed

    await desk.api.return_pix(payment_id=older.payment_id, amount_cents=10_00)

    await desk.reaches(older.payment_id, "RETURNED")
    assert await desk.balance(account_id) == (205_00, 0)
    assert await desk.run() == {}
    assert not await verify(desk.bank)
