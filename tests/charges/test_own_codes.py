"""Our shops' BR Codes are paid, by our own customers and from other banks."""

import asyncio
from collections import Counter
from datetime import timedelta

import pytest

from lastro.payments import errors
from lastro_sandbox.charges.control import PayCode
from lastro_sandbox.pix.parties import BANK_ISPB
from tests.charges.payer import open_payer, static
from tests.charges.shop import state
from tests.support import CommandLine, eventually


async def test_twenty_of_our_customers_and_a_stranger_pay_one_of_our_charges_once(
    pix, outside, shop
):
    charge = await shop.charge()
    payers = await asyncio.gather(*(open_payer(pix) for _ in range(20)))
    previews = await asyncio.gather(*(each.preview(charge.br_code) for each in payers))

    (stranger,), *payments = await asyncio.gather(
        outside.pay_codes(PayCode(charge.br_code, unchecked=True)),
        *(each.pay(preview) for each, preview in zip(payers, previews, strict=True)),
    )

    codes = [each.reason.code for each in payments] + [
        (await pix.decided(stranger.end_to_end_id)).reason
    ]
    assert Counter(codes) == {"": 1, "DUPL": 20}

    async def is_paid():
        return state(await shop.get(charge)) == "PAID"

    await eventually(is_paid)
    assert await pix.balance(shop.account_id) == (100_00, 0)
    with pytest.raises(errors.ChargeAlreadyPaid):
        await payers[0].preview(charge.br_code)


async def test_our_own_customers_are_held_to_a_charge_that_changes_after_the_preview(
    pix, shop, payer
):
    revised, cancelled, brief = (
        await shop.charge(),
        await shop.charge(),
        await shop.charge(lifetime_seconds=600),
    )
    previews = [await payer.preview(each.br_code) for each in (revised, cancelled, brief)]
    await shop.api.revise_charge(txid=revised.txid, terms={"amount_cents": 120_00})
    await shop.api.cancel_charge(txid=cancelled.txid)
    pix.stack.advance(timedelta(minutes=11))

    assert [(await payer.pay(each)).reason.code for each in previews[:2]] == ["INDT", "BE17"]
    late = [payer.send(previews[2]), payer.send(brief.br_code), payer.send(cancelled.br_code)]
    refusals = await asyncio.gather(*late, return_exceptions=True)
    assert list(map(type, refusals)) == [
        errors.ChargeExpired,
        errors.ChargeExpired,
        errors.ChargeGone,
    ]
    payment = await payer.pay(revised.br_code)
    assert payment.on_us and await payer.spent_cents() == 120_00
    assert not (await pix.api.get_paid_br_code(payment_id=payment.payment_id)).HasField("evidence")


async def test_cash_between_our_own_customers_is_paid_part_by_part(pix, shop, payer):
    offer = {"amount_cents": 20_00, "agent_kind": "AGTEC", "facilitator_ispb": BANK_ISPB}
    for charge in await shop.charge(troco=offer), await shop.charge(amount_cents=0, saque=offer):
        await payer.pay(charge.br_code)
        assert (await shop.get(charge)).amount.cash_cents == 20_00
    assert await pix.balance(shop.account_id) == (140_00, 0)


async def test_another_banks_payer_verifies_and_pays_each_kind_of_our_codes_once(
    pix, outside, shop
):
    offer = {"amount_cents": 20_00, "agent_kind": "AGTEC", "facilitator_ispb": BANK_ISPB}
    charges = [await shop.charge(**terms) for terms in ({}, shop.due_terms(), {"troco": offer})]
    codes = [
        *(each.br_code for each in charges),
        static(key=shop.key, amount_cents=1_00, tx_id="A1"),
    ]
    asked = [PayCode(code, request_id=f"{shop.account_id}/{n}") for n, code in enumerate(codes)]

    sent = await outside.pay_codes(*asked)
    for each in sent:
        await pix.reaches(each.end_to_end_id, "CREDITED")

    assert await outside.pay_codes(*asked) == sent
    (second,) = await outside.pay_codes(PayCode(codes[0]))
    assert second.problem == "the charge is already paid"
    assert await pix.balance(shop.account_id) == (321_00, 0)


@pytest.mark.slow
async def test_the_commands_play_both_sides(pix, shop, payer):
    lastro = CommandLine(pix.stack.home.path)
    code = (await lastro.json("sandbox", "charge", "80", "--troco", "20", "--recurrence"))["code"]
    shown = await lastro("pix", "preview", payer.account_id, code)
    assert "R$ 100,00" in shown.out and "not supported" in shown.err
    reference = shown.out.split()[4]
    paid = await lastro.json("pix", "send", payer.account_id, "--resolved", reference, "--wait")
    assert (await lastro.json("pix", "evidence", paid["payment_id"]))["evidence"]["jws"]
    again = await lastro("pix", "send", payer.account_id, "--to", code)
    assert again.code == 1 and "already paid" in again.err

    ours = (await shop.charge()).br_code
    wrong = await lastro("sandbox", "pay", ours, "--amount", "1", "--wait")
    assert wrong.code == 1 and "INDT" in wrong.out
    assert (await lastro.json("sandbox", "pay", ours, "--wait"))["state"] == "SETTLED"
    assert (await lastro("sandbox", "pay", ours)).code == 1
