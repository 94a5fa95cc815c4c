import asyncio
from dataclasses import replace

import pytest

from tests.pix_api.shop import Market, Shop, running_with_api
from tests.support import eventually

pytestmark = pytest.mark.slow


def two_of_payments_and_of_pix_api(plan):
    del plan.programs["accounts-2"]
    plan.replicas["accounts"] = ["accounts"]
    plan.addresses["accounts"] = plan.programs["accounts"].address
    first, home = plan.programs["pix_api"].env, plan.home
    env = {
        k: v for k, v in first.items() if k.startswith(("LASTRO_API", "LASTRO_PAY", "LASTRO_WEB"))
    }
    env["LASTRO_PAYLOAD_LISTEN"] = home.address("pix-payloads-2")
    env["LASTRO_WEBHOOK_SENDER_LISTEN"] = home.address("pix_api-2-webhooks")
    plan.program("pix_api-2", env, module="lastro_pix_api")
    senders = ",".join(each["LASTRO_WEBHOOK_SENDER_LISTEN"] for each in (first, env))
    for name in plan.replicas_of("payments"):
        plan.programs[name].env["LASTRO_WEBHOOK_SENDER_ADDRESS"] = f"ipv4:{senders}"


@pytest.fixture(scope="module")
async def api_bank(own_stack):
    async with running_with_api(
        own_stack, replicas=2, adjust=two_of_payments_and_of_pix_api
    ) as pix:
        await pix.stack.balanced()
        yield pix


async def test_a_token_from_one_replica_works_at_another(market, shop):
    second = f"https://{market.stack.children['pix_api-2'].address}"

    async with Shop(replace(shop.credentials, base_url=second)) as same_shop:
        same_shop.token = shop.token
        txid = (await same_shop.ok("POST", "/cob", shop.cob()))["txid"]

    await shop.ok("GET", f"/cob/{txid}")


async def test_no_webhook_is_lost_whichever_process_is_killed(market: Market):
    shops = [await market.shop() for _ in range(4)]
    webhooks = [await market.webhook(shop) for shop in shops]
    stack, paid = market.stack, []

    async def pay_each_shop():
        for shop in shops:
            paid.append(await market.pix.pay_in(shop.account_id, key=shop.key, tx_id="a"))

    def told(attribute):
        calls = (call for each in webhooks for call in getattr(each, attribute))
        return {
            pix["endToEndId"]
            for call in calls
            for pix in (call if attribute == "calls" else [call])
        }

    services = ["pix_api", "pix_api-2"], ["payments"], ["accounts", "payments-2"]
    for victims in *services, ["valkey"], ["postgres"]:
        # Each dies with calls in flight, which the shops then refuse, and with more Pix arriving.
        for webhook in webhooks:
            webhook.status = 500
            webhook.open.clear()
        await pay_each_shop()
        await eventually(lambda: told("calls") >= set(paid))
        await pay_each_shop()
        await asyncio.gather(*map(stack.kill, victims))
        for webhook in webhooks:
            webhook.open.set()
        await asyncio.gather(*map(stack.start, victims))
        for webhook in webhooks:
            webhook.status = 200
        await eventually(lambda: told("taken") == set(paid))

    async def all_are_recorded():
        return not (await market.api.list_webhook_deliveries()).deliveries

    await eventually(all_are_recorded)
    for shop in shops:
        assert await market.pix.balance(shop.account_id) == (1000_00 + 10 * 100_00, 0)
