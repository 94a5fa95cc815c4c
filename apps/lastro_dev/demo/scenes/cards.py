from lastro.money import format_reais
from lastro_cli.output import table
from lastro_dev.demo.stage import Stage
from lastro_sandbox.cards.control import CardControl, CardDetails, Sale
from lastro_sandbox.cards.fates import Fate

ORDER = 40


async def play(stage: Stage) -> None:
    cards = stage.bank.cards
    stage.title("A card, over ISO 8583")
    posted_cents, held_cents = await stage.show_balance()
    issued = await cards.issue_card(account_id=stage.account_id)
    token = issued.card_token
    stage.say(f"Card {token} ends in {issued.last_four}. Only its vault knows the rest.")
    revealed = await stage.bank.with_options(caller="cardholder").cards.reveal_card(
        card_token=token
    )
    card = CardDetails.of(revealed)

    async with CardControl(f"http://{stage.stack.plan.addresses['sandbox']}") as network:
        await network.purchase(Sale(card, 42_00, Fate.DUPLICATE, "Bakery"))
        stage.say("A bakery charges R$ 42,00, and the network sends every message twice.")

        (dinner,) = await network.purchase(Sale(card, 100_00, Fate.TIP, "Restaurant"))
        stage.say("A restaurant holds R$ 100,00 and clears R$ 115,00: posted, and flagged.")
        found = await cards.get_purchase(
            card_token=token, purchase_reference=dinner.purchase_reference
        )
        steps = table(found.purchase.steps, "type", "rail_reference", "amount_cents", "flag")
        stage.say(*(f"  {line.removesuffix('UNSPECIFIED').rstrip()}" for line in steps))

        (late,) = await network.purchase(Sale(card, 60_00, Fate.REVERSAL_FIRST, "Taxi"))
        stage.say(f"A reversal overtakes its authorization, which then gets {late.response_code}.")

        too_much = posted_cents + 1
        (declined,) = await network.purchase(Sale(card, too_much, merchant="Jeweller"))
        stage.say(f"{format_reais(too_much)} is declined with {declined.response_code}: no funds.")
    stage.require(
        await stage.show_balance() == (posted_cents - 157_00, held_cents),
        "two purchases were debited once each, and the other two left nothing held",
    )
