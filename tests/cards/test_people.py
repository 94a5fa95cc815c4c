"""Who reads a card, who spends with it, and what becomes of it when its account closes."""

import asyncio

import pytest

from lastro.accounts.errors import AccountClosed, NotYourAccount, PersonNotAllowed
from lastro.cards.v1 import resources_pb2 as pb
from lastro.type.v1.party_pb2 import Party
from lastro_rails.iso8583 import Kind
from lastro_sandbox.cards.control import CardDetails
from tests.cards.world import HeldCard
from tests.support import HOLDER, eventually, open_account

BIA = "11144477735"


async def grant(world, account_id, *permissions, person=BIA):
    for each in permissions:
        await world.bank.accounts.grant_permission(
            account_id=account_id, person=person, permission=f"PERMISSION_{each}"
        )


async def revoke_debit(world, account_id):
    await world.bank.accounts.revoke_permission(
        account_id=account_id, person=BIA, permission="PERMISSION_DEBIT"
    )


async def issue_as(world, person, account_id):
    cards = world.bank.with_options(person=person).cards
    token = (await cards.issue_card(account_id=account_id)).card_token
    details = CardDetails.of(await cards.reveal_card(card_token=token))
    return HeldCard(world, account_id, token, details)


async def test_only_those_on_an_account_and_back_office_read_its_cards(world, card):
    reference = (await card.buy(1_00)).purchase_reference
    reads = [
        lambda cards: cards.get_card(card_token=card.token),
        lambda cards: cards.list_cards(account_id=card.account_id),
        lambda cards: cards.get_purchase(card_token=card.token, purchase_reference=reference),
        lambda cards: cards.list_purchases(card_token=card.token),
        lambda cards: cards.list_purchases(account_id=card.account_id),
    ]
    unknowable = [
        lambda cards: cards.get_purchase(card_token=card.token, purchase_reference="NONE"),
        lambda cards: cards.list_cards(account_id="ext:nobody"),
    ]
    for read in reads + unknowable:
        with pytest.raises(NotYourAccount):
            await read(world.bank.with_options(person=BIA).cards)
    await grant(world, card.account_id, "MANAGE")
    readers = {"person": BIA}, {"person": "529.982.247-25"}, {"caller": "cli", "person": "Rui"}
    for read in reads:
        whole = await read(world.bank.cards)
        for options in readers:
            assert await read(world.bank.with_options(**options).cards) == whole


async def test_a_customers_search_finds_only_the_purchases_of_their_accounts(world, card):
    caio = "39053344705"
    cards = world.bank.with_options(person=caio).cards
    others = (await card.buy(1_00)).purchase_reference
    assert not (await cards.list_purchases()).purchases
    own, shared = await world.card(holder=Party(name="Caio", tax_id=caio)), await world.card()
    await grant(world, shared.account_id, "DEBIT", person=caio)
    made = [(await each.buy(1_00)).purchase_reference for each in (shared, own)]
    await world.stack.caught_up()
    assert [p.purchase_reference async for p in cards.iter_purchases(page_size=1)] == made[::-1]
    assert not (await cards.list_purchases(purchase_reference=others)).purchases
    mixed = await cards.list_purchases(account_id=own.account_id, card_token=card.token)
    assert not mixed.purchases


async def test_managing_an_account_stops_its_cards_but_gives_no_number_to_spend_with(world, card):
    await grant(world, card.account_id, "MANAGE")
    cards = world.bank.with_options(person=BIA).cards
    with pytest.raises(PersonNotAllowed, match="DEBIT"):
        await cards.issue_card(account_id=card.account_id)
    for get_a_number in (cards.reveal_card, cards.replace_card):
        with pytest.raises(PersonNotAllowed, match="DEBIT"):
            await get_a_number(card_token=card.token)
    await cards.freeze_card(card_token=card.token)


async def test_the_right_to_spend_gives_a_card_of_ones_own_and_no_hold_on_others(world, card):
    await grant(world, card.account_id, "DEBIT")
    cards, hers = (
        world.bank.with_options(person=BIA).cards,
        await issue_as(world, BIA, card.account_id),
    )
    for act in (cards.reveal_card, cards.replace_card, cards.cancel_card):
        with pytest.raises(PersonNotAllowed, match="MANAGE"):
            await act(card_token=card.token)
    await cards.replace_card(card_token=hers.token)


async def test_a_card_stops_as_soon_as_its_person_may_no_longer_spend(world):
    account_id = await open_account(world.bank, 100_00)
    await grant(world, account_id, "DEBIT", "MANAGE")
    hers, holders = [await issue_as(world, each, account_id) for each in (BIA, HOLDER.tax_id)]
    earlier = hers.purchase()
    assert await earlier.authorize(10_00) == "00"
    await revoke_debit(world, account_id)
    assert [await earlier.authorize(1_00) for _ in world.gateways] == ["57", "57"]
    for kind in (Kind.BALANCE_INQUIRY, Kind.AUTHORIZATION):
        assert await earlier.send(earlier.message(kind)) == "57"
    assert await earlier.capture(10_00) == "00"
    assert (await holders.buy(5_00)).response_code == "00"
    assert await hers.balance() == (85_00, 0)


async def test_a_number_that_a_revoked_person_has_seen_works_for_nobody(world, card):
    await grant(world, card.account_id, "DEBIT", "MANAGE")
    await world.bank.with_options(person=BIA).cards.reveal_card(card_token=card.token)
    await revoke_debit(world, card.account_id)
    assert (await card.buy(1_00)).response_code == "57"
    replaced = await world.bank.cards.replace_card(card_token=card.token)
    new = await world.take(card.account_id, replaced.replacement_card_token)
    assert (await new.buy(1_00)).response_code == "00"


async def test_a_closed_accounts_cards_are_never_revealed_and_are_cancelled(world):
    cards, card = world.bank.cards, await world.card(0)
    await cards.replace_card(card_token=card.token)
    frozen = await cards.issue_card(account_id=card.account_id)
    await cards.freeze_card(card_token=frozen.card_token)
    await world.stack.caught_up()
    await world.bank.accounts.close_account(account_id=card.account_id)
    with pytest.raises(AccountClosed):
        await cards.reveal_card(card_token=frozen.card_token)
    await world.stack.caught_up()
    listed = await cards.list_cards(account_id=card.account_id)
    assert [each.state for each in listed.cards] == [pb.CARD_STATE_CANCELLED] * 3
    assert not (await cards.list_parked_facts()).parked_facts


async def test_a_card_issued_while_its_account_closes_is_cancelled(world):
    cards, account_id = world.bank.cards, await open_account(world.bank)
    async with world.stalled("cards", "vault") as waiting:
        issuing = asyncio.create_task(cards.issue_card(account_id=account_id))
        await eventually(waiting)
        await world.bank.accounts.close_account(account_id=account_id)
        await world.stack.caught_up()
    token = (await issuing).card_token
    await world.stack.caught_up()
    assert (await cards.get_card(card_token=token)).card.state == pb.CARD_STATE_CANCELLED
    async with world.stack.superuser("cards") as db:
        query = "SELECT cause FROM facts WHERE key = $1 AND type = 'CardCancelled'"
        assert await db.fetchval(query, token) == "@account closed"
