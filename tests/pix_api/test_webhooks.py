import ssl
from datetime import timedelta

import pytest

from lastro.payments.errors import WebhookDeliveryNotFound
from lastro.payments.v1.charge_resources_pb2 import CHARGE_STATE_BEING_PAID
from lastro.type.v1.party_pb2 import Party
from lastro_dev.stack.authority import Authority
from lastro_rails import spi
from lastro_sandbox.pix.parties import OTHER_ISPB
from tests.payments.pix import new_holder
from tests.pix_api.shop import ALWAYS, problem_of
from tests.support import CommandLine, eventually


async def test_a_webhook_is_told_of_each_pix_with_a_txid_and_of_each_end_of_a_return(market, shop):
    await market.pay(shop, "before")
    webhook = await market.webhook(shop)
    await market.pay(shop, "")

    paid = await market.pay(shop)

    assert await webhook.told(paid) == await shop.ok("GET", f"/pix/{paid}")
    await shop.ok("PUT", f"/pix/{paid}/devolucao/1", {"valor": "1.00"})
    await eventually(lambda: len(webhook.taken) == 2)
    assert webhook.taken[1]["devolucoes"][0]["status"] == "DEVOLVIDO"
    assert set(webhook.paths) == {"/webhook/pix"}
    await market.delivery(shop, "DELIVERED")
    assert len(await market.deliveries(shop, page_size=1)) == 2
    assert len(await market.deliveries(shop, payment_id=paid)) == 2


async def test_a_pix_between_our_own_customers_is_told_too(market, shop):
    webhook = await market.webhook(shop)
    code = await market.api.create_br_code(account_id=shop.account_id, txid="mesa4")

    paid = await market.pix.send(await market.pix.account(), br_code=code.br_code)

    assert (await webhook.told(paid))["txid"] == "mesa4"


async def test_money_under_a_precautionary_block_is_told_only_once_released(market, shop):
    webhook, suspect = await market.webhook(shop), "39053344705"
    await market.api.restrict_payer(
        payer=Party(tax_id=suspect), restriction="RESTRICTION_SUSPECTED"
    )
    payer = spi.Party(OTHER_ISPB, "0001", "5", "CACC", suspect, "Beltrano")
    fields = {"key": shop.key, "tx_id": "a", "return_fate": "closed"}
    paid = await market.pix.pay_in(shop.account_id, payer=payer, **fields)
    await market.pix.reaches(paid, "BLOCKED")
    staff = market.bank.with_options(person="ana").payments
    failing = await staff.return_pix_as_bank(
        payment_id=paid, amount_cents=100_00, reason="RETURN_REASON_FRAUD"
    )
    await market.pix.reaches(failing.payment_id, "REJECTED")
    assert await market.deliveries(shop) == []
    assert (await shop.call("GET", f"/pix/{paid}")).status == 404

    await market.api.release_precautionary_block(payment_id=paid)

    await webhook.told(paid)


async def test_a_pix_that_goes_back_from_its_block_concludes_no_charge_and_is_never_told(
    market, shop
):
    pix, staff = market.pix, market.bank.with_options(person="ana").payments
    await market.webhook(shop)
    payer = spi.Party(OTHER_ISPB, "0001", "5", "CACC", new_holder().tax_id, "Beltrano")
    await market.api.restrict_payer(
        payer=Party(tax_id=payer.tax_id), restriction="RESTRICTION_SUSPECTED"
    )
    txid = (await shop.ok("POST", "/cob", shop.cob()))["txid"]
    paid = await pix.pay_in(shop.account_id, 10_00, key=shop.key, tx_id=txid, payer=payer)
    await pix.reaches(paid, "BLOCKED")
    being_paid = {"account_id": shop.account_id, "states": [CHARGE_STATE_BEING_PAID]}
    (charge,) = (await market.api.list_charges(**being_paid)).charges
    assert (charge.txid, charge.state) == (txid, CHARGE_STATE_BEING_PAID)

    await staff.return_pix_as_bank(
        payment_id=paid, amount_cents=10_00, reason="RETURN_REASON_FRAUD"
    )

    await pix.reaches(paid, "RETURNED")
    assert (await shop.ok("GET", f"/cob/{txid}"))["status"] == "ATIVA"
    assert (await shop.ok("GET", "/cob", status="CONCLUIDA", **ALWAYS))["cobs"] == []
    assert (await shop.call("GET", f"/pix/{paid}")).status == 404
    assert await market.deliveries(shop) == []


async def test_a_pix_that_went_to_suspense_concludes_no_charge_and_is_never_told(market, shop):
    pix, staff = market.pix, market.bank.with_options(person="ana").payments
    await market.webhook(shop)
    txid = (await shop.ok("POST", "/cob", shop.cob()))["txid"]
    paid = await pix.pay_in(shop.account_id, 10_00, key=shop.key, tx_id=txid, fate="silent")
    await pix.decided(paid)
    await market.bank.accounts.withdraw(account_id=shop.account_id, amount_cents=1000_00)
    await market.bank.accounts.close_account(account_id=shop.account_id)
    await pix.spi.report(paid)
    assert (await pix.reaches(paid, "CREDITED")).suspense_cents == 10_00

    assert (await shop.ok("GET", f"/cob/{txid}"))["status"] == "ATIVA"
    assert (await shop.call("GET", f"/pix/{paid}")).status == 404
    await staff.return_pix_as_bank(
        payment_id=paid, amount_cents=1_00, reason="RETURN_REASON_BANK_ERROR"
    )
    await pix.reaches(paid, "PARTIALLY_RETURNED")
    assert await market.deliveries(shop) == []


async def test_a_pix_that_spells_its_key_in_another_case_is_told(market, shop):
    webhook = await market.webhook(shop)
    txid = (await shop.ok("POST", "/cob", shop.cob()))["txid"]

    paid = await market.pay(shop, txid, key=shop.key.upper())

    assert (await webhook.told(paid))["chave"] == shop.key


async def test_a_webhook_can_be_read_listed_and_deleted(market, shop):
    webhook, path = await market.webhook(shop), f"/webhook/{shop.key}"
    found = await shop.ok("GET", path)
    assert (found["webhookUrl"], found["chave"], found["cnpj"]) == (
        webhook.url,
        shop.key,
        shop.tax_id,
    )
    assert (await shop.ok("GET", "/webhook"))["webhooks"] == [found]
    webhook.status = 500
    await market.pay(shop)

    assert await shop.call("DELETE", path) == (204, None)

    await market.delivery(shop, "CANCELLED", attempt_count=0)
    assert problem_of(await shop.call("GET", path)) == (404, "WebhookNaoEncontrado")
    await market.pay(shop)
    assert len(await market.deliveries(shop)) == 1


async def test_a_failed_call_is_retried_until_its_time_is_up_and_can_be_replayed(market, shop):
    webhook, lastro = await market.webhook(shop), CommandLine(market.stack.home.path)
    webhook.status = 503
    paid = await market.pay(shop)
    pending = await market.delivery(shop, "PENDING")
    assert (pending.http_status, pending.problem) == (503, "it answered 503")
    assert pending.due_time.ToDatetime() > pending.attempt_time.ToDatetime()

    market.stack.advance(timedelta(hours=72))

    failed = await market.delivery(shop, "FAILED", attempt_count=2)
    whole_bank = [each.delivery_id async for each in market.api.iter_webhook_deliveries()]
    assert failed.delivery_id in whole_bank
    with pytest.raises(WebhookDeliveryNotFound):
        await market.api.replay_webhook_deliveries(
            account_id=await market.pix.account(), delivery_ids=[failed.delivery_id]
        )
    webhook.status = 200
    replayed = await lastro.json("pix", "webhook", "replay", shop.account_id)
    assert replayed["delivery_ids"] == [failed.delivery_id]
    await webhook.told(paid)
    assert await market.pix.balance(shop.account_id) == (1010_00, 0)


async def test_a_slow_shop_delays_no_other_and_gets_what_gathered_in_one_call(market, shop):
    other = await market.shop()
    slow, quick = await market.webhook(shop), await market.webhook(other)
    slow.open.clear()
    await market.pay(shop)
    await eventually(lambda: slow.calls)
    gathered = [await market.pay(shop) for _ in range(2)]

    await quick.told(await market.pay(other))

    assert slow.taken == []
    slow.open.set()
    await slow.told(gathered[-1])
    assert [each["endToEndId"] for each in slow.calls[-1]] == gathered


async def test_no_call_follows_a_redirect_or_reaches_an_address_that_no_setting_names(market, shop):
    webhook, inside = await market.webhook(shop), await market.listener(host="127.0.0.2")
    webhook.status, webhook.headers = 307, {"Location": inside.url}
    await market.pay(shop)
    assert "no redirect is followed" in (await market.delivery(shop, "PENDING")).problem

    refused = await shop.call("PUT", f"/webhook/{shop.key}", {"webhookUrl": inside.url})
    assert problem_of(refused) == (400, "WebhookOperacaoInvalida", "webhook.webhookUrl")
    # Payments takes it, as it would a name that only later leads there.
    await market.api.set_webhook(account_id=shop.account_id, key=shop.key, url=inside.url)
    await market.pay(shop)

    assert "only call a public address" in (await market.delivery(shop, "PENDING")).problem
    assert inside.paths == []


async def test_a_shop_whose_certificate_is_not_trusted_is_told_nothing(market, shop, tmp_path):
    await market.webhook(shop)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(Authority(tmp_path).key_and_chain("shop"))
    untrusted = await market.listener(tls)
    await shop.ok("PUT", f"/webhook/{shop.key}", {"webhookUrl": untrusted.url})

    await market.pay(shop)

    assert "certificate is not trusted" in (await market.delivery(shop, "PENDING")).problem
    assert untrusted.paths == []
