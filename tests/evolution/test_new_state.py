"""Payments runs another release than the ledger and the other readers, as during a rollout."""

import pytest
from aiohttp.test_utils import TestClient, TestServer

from lastro.payments.v1.resources_pb2 import OUTCOME_SUCCEEDED
from lastro_console.settings import ConsoleSettings
from lastro_console.site import build_site
from lastro_runtime.clock import Clock
from lastro_sandbox.pix.control import PayIn
from tests import support
from tests.evolution import releases
from tests.evolution.releases import PAID, UNDER_INQUIRY, upgrade
from tests.evolution.waiting import require_waits_visibly
from tests.payments.pix import path

pytestmark = pytest.mark.slow


async def test_transitions_stored_without_an_action_are_acted_on_after_the_upgrade(desk):
    account_id = await desk.account(1000_00)
    await upgrade(desk.stack, releases.payments_without_ledger_actions, "payments")
    await desk.stack.caught_up()
    payee = await desk.party(account_id)
    await desk.stack.stop("accounts")
    (received,) = await desk.spi.pay_in(PayIn(payee, 70_00))
    await desk.reaches(received, "SETTLED")
    sent = await desk.send(account_id, 100_00)
    refused = await desk.send(account_id, 30_00, "closed")

    await desk.stack.start("accounts")

    await desk.reaches(received, "CREDITED")
    assert (await desk.reaches(sent, "SETTLED")).outcome == OUTCOME_SUCCEEDED
    await desk.reaches(refused, "REJECTED")
    assert await desk.balance(account_id) == (970_00, 0)
    assert await desk.run() == {}


async def test_the_ledger_waits_at_an_action_that_it_does_not_know_and_then_credits(desk):
    account_id = await desk.account(0)
    await upgrade(desk.stack, releases.payments_with_a_new_action, "payments")
    received = await desk.pay_in(account_id, 70_00)
    await desk.reaches(received, "SETTLED")

    await require_waits_visibly(desk, "accounts", "payments", "ledger action 100")
    assert await support.balance(desk.bank, account_id) == (0, 0)

    await upgrade(desk.stack, releases.ledger_with_the_new_action, "accounts")
    await desk.reaches(received, "CREDITED")
    assert await desk.balance(account_id) == (70_00, 0)


@pytest.fixture(scope="module")
async def paid(desk):
    """A Pix that went through two states that only payments knows."""
    account_id = await desk.account(1000_00)
    await upgrade(desk.stack, releases.payments_with_new_states, "payments")
    return await desk.ends(await desk.in_doubt(account_id, "silent", 100_00))


async def test_the_reconciler_settles_a_doubt_in_a_new_state_and_the_ledger_captures(desk, paid):
    assert path(paid)[-3:] == ["SENT", f"STATE_{UNDER_INQUIRY}", f"STATE_{PAID}"]
    assert paid.outcome == OUTCOME_SUCCEEDED
    assert await desk.balance(paid.account_id) == (900_00, 0)
    assert await desk.run() == {}
    assert await desk.sql("reconciler", "SELECT payment_id FROM doubts") == []


async def test_audit_the_metrics_and_the_command_line_show_a_new_state(desk, paid):
    await desk.stack.caught_up()
    dossier = await desk.bank.audit.get_dossier(reason="test", id=paid.payment_id)
    assert any(step.summary.endswith(str(PAID)) for step in dossier.steps)
    assert await desk.stack.metric("payments", "lastro_payment_transitions_total", state="PAID")

    assert (await desk.lastro.json("pix", "show", paid.payment_id))["outcome"] == "SUCCEEDED"
    for command in (("show", paid.payment_id), ("list",)):
        shown = await desk.lastro("pix", *command)
        assert shown.code == 0 and f"STATE_{PAID}" in shown.out, shown.err


async def test_the_console_shows_a_new_state(desk, paid):
    token = "t" * 32
    clock = Clock(desk.stack.home.path / "clocks" / "payments")
    site = build_site(
        desk.bank.with_options(caller="console"), clock, ConsoleSettings(console_token=token)
    )
    async with TestClient(TestServer(site)) as browser:
        assert (await browser.get("/", params={"token": token})).status == 200
        for address in ("/payments", f"/payments/{paid.payment_id}"):
            page = await browser.get(address)
            assert page.status == 200 and paid.rail_reference in await page.text()
