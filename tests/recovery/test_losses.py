"""Audit is short too, so some facts are gone for good."""

from datetime import timedelta

import pytest

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.posting_ids import without_suffix
from lastro.errors import ForkedHistory, LogFenced
from lastro.facts.v1.recovery_facts_pb2 import FactDiscarded, LossAccepted
from lastro.payments.errors import RequestLost
from lastro.services import SERVICES
from tests.accounts.test_replicas import one_database_each
from tests.payments.pix import path
from tests.recovery.bank import running
from tests.support import eventually


@pytest.fixture(scope="module")
async def world(own_stack):
    async with running(own_stack) as world:
        await world.channel_is(up=True)
        yield world


async def test_a_posting_that_nobody_kept_takes_two_people_and_becomes_a_break(world):
    payer, shop = await world.account(500_00), await world.account(0)
    await world.back_up("accounts", "audit")
    lost = await world.bank.accounts.transfer(account_id=payer, to_account_id=shop, amount_cents=70)
    await world.credited(shop, 9_00)
    await world.stack.caught_up()
    cursor = (await anext(world.bank.accounts.stream_facts(from_now=True))).cursor
    await world.restore("accounts", "audit")
    await world.gets_fenced("accounts")

    alone = await world.lastro("recover")
    assert alone.code == 1 and "4 facts of accounts cannot be put back" in alone.out
    for spelling in ("First", " first "):
        one = await world.lastro("recover", "--accept-loss", "none", "--as", spelling)
        assert one.code == 1
    with pytest.raises(LogFenced):
        await world.bank.with_options(retry=False).accounts.deposit(account_id=shop, amount_cents=1)

    report = await world.recover("--accept-loss", "I looked too", "--as", "second")

    assert report["lost_count"] == 4
    # The Pix is posted again, from payments' fact. The transfer was known only to the ledger.
    assert (await world.balance(payer), await world.balance(shop)) == ((500_00, 0), (9_00, 0))
    assert (await world.bank.accounts.get_balance(account_id=shop)).posted_cents == 9_00
    assert await world.breaks() == [("LOST_FACTS", 0), ("LOST_POSTING", -70), ("LOST_POSTING", 70)]
    assert await world.breaks(payer) == [("LOST_POSTING", -70)]
    assert {tuple(loss.people) for loss in await losses(world, "accounts")} == {("First", "second")}
    later = await world.bank.accounts.transfer(account_id=payer, to_account_id=shop, amount_cents=1)
    assert position_of(later) > position_of(lost)

    with pytest.raises(ForkedHistory) as forked:
        [_ async for _ in world.bank.accounts.stream_facts(cursor=cursor)]
    async for response in world.bank.accounts.stream_facts(cursor=forked.value.details["cursor"]):
        if any(fact.body.Is(LossAccepted.DESCRIPTOR) for fact in response.facts):
            break


def position_of(posting):
    _, position = ACCOUNTS.locate(without_suffix(posting.posting_id))
    return position


async def losses(world, service):
    async with world.stack.superuser(service) as db:
        rows = await db.fetch("SELECT body FROM facts WHERE type = 'LossAccepted'")
    return [LossAccepted.FromString(row["body"]) for row in rows]


@pytest.mark.slow
async def test_payments_that_the_ledger_has_posted_are_not_posted_again(world):
    payer, payee = await world.account(1000_00), await world.account(0)
    await world.stack.caught_up()
    incoming = await world.pay_in(payee, 50_00, fate="silent")
    await world.reaches(incoming, "ACCEPTED")
    await world.stop("accounts")
    unsent = await world.send(payer, 400_00)
    await world.copy("payments")
    await world.copy("audit")
    await world.start("accounts")
    await world.spi.report(incoming)
    gone = await world.send(payer, 100_00, request_id="gone")
    in_doubt = await world.send(payer, 7_00, fate="silent")
    for name, state in (unsent, "SETTLED"), (gone, "SETTLED"), (in_doubt, "SENT"):
        await world.reaches(name, state)
    await world.reaches(incoming, "CREDITED")
    await world.drained()
    await world.stack.caught_up()

    await world.restore("payments", "audit")
    await world.gets_fenced("payments")
    await world.accept_loss()

    for name in (unsent, gone, in_doubt):
        await world.ends_as(name, "SETTLED")
    await world.ends_as(incoming, "CREDITED")
    assert (await world.balance(payer), await world.balance(payee)) == ((493_00, 0), (50_00, 0))
    with pytest.raises(RequestLost):
        await world.send(payer, 100_00, request_id="gone")
    assert (await world.lastro("audit", "verify")).code == 0
    assert await world.breaks(payer) == await world.breaks(payee) == []


@pytest.mark.slow
async def test_an_unsent_pix_is_proved_even_if_no_witness_saw_it_leave(own_stack):
    async with running(own_stack) as world:
        await world.channel_is(up=True)
        payer = await world.account(1000_00)
        await world.stack.caught_up()
        await world.stop("accounts")
        pix = await world.send(payer, 400_00)
        stores = [*SERVICES, "accounts_read"]
        await world.stop("reconciler", "audit", "cards")
        for store in stores:
            await world.copy(store)
        await world.start("accounts")
        await world.reaches(pix, "SETTLED")
        await world.drained()
        await world.stop("accounts", "payments")
        world.stack.advance(timedelta(minutes=2))

        await world.restore(*stores)

        await world.ends_as(pix, "SETTLED")
        assert "INDETERMINATE" in path(await world.get(pix))
        assert await world.balance(payer) == (600_00, 0)
        assert not await world.fenced()


@pytest.mark.slow
async def test_a_bank_that_wrote_on_top_of_a_fork_has_a_way_out(own_stack):
    async with running(own_stack, env={"LASTRO_WITNESS_SECONDS": "1"}) as world:
        card = await world.cards.card(1000_00)
        await world.back_up("cards")
        assert await card.purchase().capture(1_00) == "00"
        await world.stack.caught_up()
        earlier = (await world.lastro("audit", "checkpoint")).code
        witnesses = "accounts", "reconciler", "audit"
        await world.stop(*witnesses)
        await world.restore("cards")
        assert await card.purchase().capture(300_00) == "00"

        await world.start(*witnesses)
        await world.gets_fenced("cards")
        assert earlier == 0 and "yes" in (await world.lastro("recover", "--dry-run")).out
        report = await world.accept_loss()

        assert await card.balance() == (699_00, 0)
        assert "audit: 1 facts of a forked history set aside" in report["notes"]
        assert ("LOST_FACTS", 0) in await world.breaks()
        assert await card.purchase().capture(9_00) == "00"
        assert await card.balance() == (690_00, 0)
        assert (await world.lastro("audit", "verify")).code == 0


@pytest.mark.slow
async def test_a_forked_ledger_names_each_posting_that_it_wrote_over(own_stack):
    async with running(own_stack, env={"LASTRO_WITNESS_SECONDS": "1"}) as world:
        payer, shop = await world.account(500_00), await world.account(0)
        await world.back_up("accounts", "accounts_read")
        await world.bank.accounts.transfer(
            account_id=payer, to_account_id=shop, amount_cents=500_00
        )
        await world.stack.caught_up()
        await world.stop("payments", "cards", "reconciler", "audit")
        await world.restore("accounts", "accounts_read")
        await world.bank.accounts.withdraw(account_id=payer, amount_cents=500_00)

        await world.start("payments", "cards", "reconciler", "audit")
        await world.gets_fenced("accounts")
        await world.accept_loss()

        assert await world.breaks(payer) == [("LOST_POSTING", -500_00)]
        assert await world.breaks(shop) == [("LOST_POSTING", 500_00)]
        assert await world.balance(payer) == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "layout", [{}, {"adjust": one_database_each, "replicas": 2}], ids=["shared", "peers"]
)
async def test_a_transfer_that_its_destination_lost_is_delivered_again(own_stack, layout):
    async with running(own_stack, only=["accounts"], databases=2, **layout) as world:
        accounts = [await world.account(100_00) for _ in range(24)]
        payer = next(each for each in accounts if int(each[-1], 16) % 2 == 0)
        payee = next(each for each in accounts if int(each[-1], 16) % 2 == 1)
        await world.back_up("accounts:1", "accounts_read")
        await world.bank.accounts.transfer(account_id=payer, to_account_id=payee, amount_cents=40)
        await world.stack.caught_up()

        await world.restore("accounts:1", "accounts_read")

        async def check():
            assert await world.balance(payee) == (100_40, 0)

        await eventually(check)
        assert await world.balance(payer) == (99_60, 0)


async def test_two_people_discard_a_parked_fact_and_those_behind_it_go_on(world):
    card = await world.cards.card(100_00)
    async with world.stack.superuser("accounts") as db:
        await db.execute("ALTER TABLE facts ADD CHECK (amount_cents <> -7_77) NOT VALID")
    assert await card.purchase().capture(7_77) == await card.purchase().capture(1_00) == "00"
    assert await card.balance() == (100_00, 0)
    stuck, _ = (await world.bank.accounts.list_parked_facts()).parked_facts
    discard = "facts", "discard", "accounts", stuck.fact_id, "--reason", "adjusted instead", "--as"

    for spelling in ("First", "FIRST"):
        assert not (await world.lastro.json(*discard, spelling))["discarded"]
    assert await card.balance() == (100_00, 0)
    assert (await world.lastro.json(*discard, "second"))["discarded"]

    assert await card.balance() == (99_00, 0)
    assert not (await world.bank.accounts.list_parked_facts()).parked_facts
    async with world.stack.superuser("accounts") as db:
        (body,) = await db.fetchrow("SELECT body FROM facts WHERE type = 'FactDiscarded'")
    discarded = FactDiscarded.FromString(body)
    assert (discarded.fact_id, discarded.people) == (stuck.fact_id, ["First", "second"])


@pytest.mark.slow
async def test_a_card_hold_that_the_ledger_lost_is_placed_again(world):
    card = await world.cards.card(500_00)
    await world.back_up("accounts", "audit")
    assert await card.purchase().authorize(500_00) == "00"
    await world.stack.caught_up()
    await world.restore("accounts", "audit")

    await world.accept_loss()

    assert await card.balance() == (500_00, 500_00)


@pytest.mark.slow
async def test_a_scheduled_pix_that_ran_in_the_lost_tail_is_never_taken_for_unsent(own_stack):
    async with running(own_stack) as world:
        payer = await world.account(1000_00)
        pix = await world.send(payer, 400_00, schedule_time=world.stack.now() + timedelta(hours=1))
        stores = [*SERVICES, "accounts_read"]
        await world.stack.caught_up()
        # Copies of one instant, so that no store can tell that another is short.
        await world.stop(*SERVICES)
        for store in stores:
            await world.copy(store)
        await world.start(*SERVICES)
        world.stack.advance(timedelta(minutes=61))
        await world.reaches(pix, "SETTLED")
        await world.drained()
        await world.stop(*SERVICES)
        world.stack.advance(timedelta(hours=7))

        await world.restore(*stores)

        await world.ends_as(pix, "SETTLED")
        assert await world.balance(payer) == (600_00, 0)


@pytest.mark.slow
async def test_a_pix_between_our_customers_that_the_ledger_posted_is_not_rejected(world):
    payer, payee = await world.account(100_00), await world.account(0)
    await world.stack.caught_up()
    key = (await world.api.create_pix_key(account_id=payee)).pix_key.key
    await world.stop("accounts")
    sent = await world.api.send_pix(account_id=payer, amount_cents=30_00, key=key)
    await world.copy("payments")
    await world.copy("audit")
    await world.start("accounts")
    await world.reaches(sent.payment_id, "SETTLED")
    await world.stack.caught_up()
    await world.block(payer)
    await world.restore("payments", "audit")

    await world.accept_loss()

    await world.reaches(sent.payment_id, "SETTLED")
    assert (await world.balance(payer), await world.balance(payee)) == ((70_00, 0), (30_00, 0))


@pytest.mark.slow
async def test_a_discarded_fact_stays_without_effect_after_a_refill(world):
    card = await world.cards.card(100_00)
    async with world.stack.superuser("accounts") as db:
        await db.execute("ALTER TABLE facts ADD CONSTRAINT bug CHECK (amount_cents <> -8_88)")
    assert await card.purchase().capture(8_88) == "00"
    await world.back_up("accounts")
    (stuck,) = (await world.bank.accounts.list_parked_facts()).parked_facts
    for person in ("first", "second"):
        discard = "facts", "discard", "accounts", stuck.fact_id, "--reason", "adjusted"
        await world.lastro.json(*discard, "--as", person)
    await world.stack.caught_up()
    await world.restore("accounts")
    async with world.stack.superuser("accounts") as db:
        await db.execute("ALTER TABLE facts DROP CONSTRAINT bug")

    await world.recover("--no-checks")

    assert await card.balance() == (100_00, 0)
    assert not (await world.bank.accounts.list_parked_facts()).parked_facts
