import asyncio
import secrets

import pytest
from cryptography.exceptions import InvalidTag

from lastro.cards.catalog import CARDS
from lastro.cards.errors import RevealNotAllowed
from lastro.errors import Unavailable
from lastro_cards.adapters.keyring import read_keys
from lastro_cards.adapters.vault import Vault
from lastro_cards.settings import SCHEMAS, CardsSettings
from lastro_runtime.db.pool import Database
from tests.support import HOLDER, CommandLine

REPLICAS = "cards", "cards-2"


async def test_only_a_listed_caller_sees_a_number_and_each_look_is_recorded(world, card):
    with pytest.raises(RevealNotAllowed):
        await world.bank.with_options(caller="console").cards.reveal_card(card_token=card.token)
    await world.bank.with_options(person=HOLDER.tax_id).cards.reveal_card(card_token=card.token)
    async with world.stack.superuser(CARDS.service) as db:
        looks = await db.fetch(
            "SELECT caller, person FROM facts WHERE key = $1 AND type = $2 ORDER BY version",
            card.token,
            "CardRevealed",
        )
    assert list(map(tuple, looks)) == [("cardholder", ""), ("cardholder", HOLDER.tax_id)]


async def test_cards_work_all_through_a_rotation_and_a_missing_key_is_an_outage(world, card):
    stack, number = world.stack, card.details.number
    env = stack.children["cards"].env
    old, new = env["LASTRO_VAULT_KEYS"], f"next:{secrets.token_hex(32)}"

    async def tokenize(keys):
        settings = CardsSettings(
            database_url=env["LASTRO_DATABASE_URL"],
            redis_url="",
            vault_keys=keys,
            security_code_key=env["LASTRO_SECURITY_CODE_KEY"],
            card_bin=env["LASTRO_CARD_BIN"],
        )
        async with Database(env["LASTRO_DATABASE_URL"], SCHEMAS["database_url"]) as database:
            return await Vault(database, settings).tokenize(number)

    async def restart(name):
        await stack.kill(name, restart=False)
        stack.children[name].env["LASTRO_VAULT_KEYS"] = f"{new} {old}"
        await stack.start(name)

    await asyncio.gather(*map(restart, REPLICAS))
    assert (await card.buy(1_00)).response_code == "00"
    with pytest.raises(Unavailable, match="lacks the right key for 'local'"):
        await tokenize(new)

    done = await CommandLine(stack.home.path).json("card", "rotate-keys")
    assert done["key_id"] == "next" and done["rotated"] > 0
    assert await tokenize(new) == card.token
    assert (await world.take(card.account_id, card.token)).details == card.details
    with pytest.raises(Unavailable, match="lacks the right key for 'next'"):
        await tokenize(f"next:{secrets.token_hex(32)}")


def test_a_sealed_number_opens_only_for_its_own_card():
    (key,) = read_keys(f"a:{secrets.token_hex(32)}")
    sealed = key.seal("card_one", "4000001234567899")
    assert key.open("card_one", sealed) == "4000001234567899"
    with pytest.raises(InvalidTag):
        key.open("card_two", sealed)


@pytest.mark.parametrize("setting", ["", "a:1234", "0" * 64, f"a:{'0' * 64} a:{'1' * 64}"])
def test_bad_keys_are_refused_without_being_shown(setting):
    with pytest.raises(ValueError, match="takes `id:key` pairs") as refusal:
        read_keys(setting)
    assert "0000" not in str(refusal.value)
