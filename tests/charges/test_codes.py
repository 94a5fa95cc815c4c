"""Our customers pay BR Codes: another bank's dynamic ones, and static ones."""

import asyncio
import csv
from datetime import UTC, date, timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import Store
from validate_docbr import CPF

from lastro.brasilia import accounting_date, start_of
from lastro.errors import InvalidRequest
from lastro.payments import errors
from lastro.payments.errors import (
    PaymentNotFound,
    PixLimitExceeded,
    PixSaqueNotSupported,
    ResolutionNotFound,
)
from lastro_rails import brcode, spi
from lastro_rails.calendars import NATIONAL
from lastro_rails.payloads.locations import Location
from lastro_rails.payloads.signatures import SignedPayload
from lastro_sandbox.charges.control import NewCharge
from lastro_sandbox.pix.parties import OTHER_ISPB
from tests.charges.payer import open_payer, static


async def foreign(outside, cents=50_00, *arguments, **fields):
    (issued,) = await outside.create_charges(NewCharge(cents, *arguments, **fields))
    return issued


async def order_of(pix, payment):
    """The pacs.008 that the SPI got."""
    for message in await pix.spi.messages():
        if message.kind == "pacs.008" and payment.rail_reference.encode() in message.raw:
            transfers = spi.read_unverified(message.raw).body.transfers
            return next(each for each in transfers if each.end_to_end_id == payment.rail_reference)


async def test_a_static_code_gets_both_its_confirmation_screen_and_its_txid(pix, payer):
    preview = await payer.preview(static(amount_cents=12_00, tx_id="MESA4", description="Almoco"))
    assert (preview.payee.holder.name, preview.payee.holder.tax_id) == (
        "Fulano de Tal",
        "***.444.777-**",
    )
    assert (preview.amount.final_cents, preview.amount_may_change, preview.message) == (
        12_00,
        False,
        "Almoco",
    )
    with pytest.raises(InvalidRequest, match=r"is for R\$ 12,00"):
        await payer.send(preview, amount_cents=13_00)

    order = await order_of(pix, await payer.pay(preview))
    assert (order.end_to_end_id, order.tx_id, order.initiation) == (
        preview.end_to_end_id,
        "MESA4",
        "QRES",
    )
    with pytest.raises(ResolutionNotFound):
        await payer.send(preview)
    assert await payer.spent_cents() == 12_00


async def test_a_dynamic_code_is_paid_as_shown_and_its_signed_payload_is_kept(pix, outside, payer):
    charge = await foreign(outside, prompt="Mesa?")
    preview = await payer.preview(charge.code)
    assert (preview.txid, preview.amount.final_cents, preview.message) == (
        charge.txid,
        50_00,
        "Mesa?",
    )
    stranger = await open_payer(pix)
    with pytest.raises(ResolutionNotFound):
        await stranger.send(preview)

    payment = await payer.pay(preview)
    order = await order_of(pix, payment)
    assert (order.tx_id, order.initiation, order.key) == (charge.txid, "QRDN", "ok@sandbox.test")
    assert (await outside.charge(charge.txid)).end_to_end_id == preview.end_to_end_id

    evidence = (await pix.api.get_paid_br_code(payment_id=payment.payment_id)).evidence
    roots = x509.load_pem_x509_certificates(pix.stack.plan.internet.certificate_file.read_bytes())
    signed = SignedPayload(evidence.jws.encode(), Location.parse(brcode.decode(charge.code).url))
    content = signed.verify(
        evidence.key_set.encode(), Store(roots), evidence.verify_time.ToDatetime(UTC)
    )
    assert charge.txid.encode() in content
    own_view = await payer.api.get_paid_br_code(payment_id=payment.rail_reference)
    assert own_view.preview == preview and not own_view.HasField("evidence")
    with pytest.raises(PaymentNotFound):
        await stranger.api.get_paid_br_code(payment_id=payment.payment_id)


async def test_a_retry_of_a_paid_dynamic_code_replays_and_another_request_is_refused(
    pix, outside, payer
):
    charge = await foreign(outside)
    payment = await payer.pay(charge.code, request_id="once")

    again = await payer.send(charge.code, request_id="once")
    assert (again.replayed, again.payment_id) == (True, payment.payment_id)
    with pytest.raises(errors.ChargeAlreadyPaid):
        await payer.send(charge.code)
    with pytest.raises(ResolutionNotFound):
        await payer.api.send_pix(account_id=payer.account_id, end_to_end_id=payment.rail_reference)
    assert (await pix.api.get_paid_br_code(payment_id=payment.payment_id)).evidence.jws
    assert await payer.spent_cents() == 50_00


async def test_a_charge_that_cannot_be_trusted_or_paid_is_refused_with_its_cause(
    pix, outside, payer
):
    fates = "bad-signature", "tampered", "unsigned", "silent", "redirect", "oversized"
    codes = [(await foreign(outside, 50_00, fate)).code for fate in fates]
    codes.append((await foreign(outside, lifetime_seconds=0)).code)
    codes.append((await foreign(outside, due_date=date(2020, 1, 2))).code)
    shop_host = pix.stack.home.address("sandbox-shop")
    codes.append(static(key="", url=f"{shop_host}/qr/{'0' * 32}"))
    # The same server under a name that is not listed.
    codes.append(static(key="", url=brcode.decode(codes[0]).url.replace("127.0.0.1", "localhost")))

    refusals = await asyncio.gather(*map(payer.send, codes), return_exceptions=True)

    assert [each.reason.removeprefix("CHARGE_") for each in refusals] == [
        *["UNVERIFIED"] * 3,
        *["UNREACHABLE"] * 3,
        *["EXPIRED"] * 2,
        "GONE",
        "HOST_NOT_LISTED",
    ]
    for refusal, words in zip(
        refusals[2:6], ("not signed", "within", "redirect", "larger"), strict=True
    ):
        assert words in refusal.message
    assert "prazo" in refusals[6].message_pt
    assert not (await pix.api.list_payments(filter={"account_id": payer.account_id})).payments


async def test_a_shop_that_raises_its_price_after_the_preview_gets_no_more_than_was_shown(
    outside, payer
):
    payment = await payer.pay(
        await payer.preview((await foreign(outside, 50_00, "changed-amount")).code)
    )

    assert (payment.amount_cents, payment.reason.code) == (50_00, "INDT")
    assert await payer.spent_cents() == 0


async def test_the_payer_chooses_an_amount_only_where_the_charge_lets_them(outside, payer):
    fixed, open_ended = await foreign(outside), await foreign(outside, 0, may_change=True)
    for code, cents in (fixed.code, 49_00), (open_ended.code, 0):
        with pytest.raises(InvalidRequest):
            await payer.send(code, amount_cents=cents)

    await payer.pay(open_ended.code, amount_cents=7_00)
    assert await payer.spent_cents() == 7_00


async def test_an_overdue_bill_is_shown_and_paid_with_its_fine_and_interest(pix, outside, payer):
    today = accounting_date(pix.stack.now())
    due = NATIONAL.business_day(today - timedelta(days=10))
    bill = await foreign(outside, 100_00, due_date=due, fine_cents=2_00, daily_interest_cents=10)

    preview = await payer.preview(bill.code)
    amount, interest_cents = preview.amount, 10 * (today - due).days
    assert (amount.original_cents, amount.fine_cents, amount.interest_cents) == (
        100_00,
        2_00,
        interest_cents,
    )
    assert (preview.due_date, preview.debtor.tax_id) == (str(due), "***.456.789-**")
    await payer.pay(preview)
    assert await payer.spent_cents() == 102_00 + interest_cents


async def test_a_scheduled_bill_pays_the_amount_of_its_day_and_keeps_its_evidence(
    pix, outside, shop, payer
):
    terms = shop.due_terms(1, fine={"mode": 1, "hundredths": 5_00})
    due = date.fromisoformat(terms["due_date"])
    ours, theirs = (
        await shop.charge(**terms),
        await foreign(outside, 100_00, due_date=due, fine_cents=2_00),
    )
    day = due + timedelta(days=1)
    noon = start_of(day) + timedelta(hours=12)

    preview = await payer.preview(theirs.code, payment_date=str(day))
    with pytest.raises(InvalidRequest, match=f"is for {day}"):
        await payer.send(preview)
    with pytest.raises(errors.ChargeExpired):
        await payer.preview(ours.br_code, payment_date=str(day + timedelta(days=60)))
    sent = [await payer.send(each, schedule_time=noon) for each in (preview, ours.br_code)]
    pix.stack.advance(noon - pix.stack.now())

    assert [(await pix.ends(each.payment_id)).reason.code for each in sent] == ["", ""]
    assert await payer.spent_cents() == 102_00 + 105_00
    kept = await pix.api.get_paid_br_code(payment_id=sent[0].payment_id)
    assert f"DPP={day}" in kept.evidence.url


async def test_saque_and_troco_go_out_with_their_own_purpose_and_parts(pix, outside, payer, shared):
    saque = await payer.pay((shared / "inputs" / "04-saque" / "code.txt").read_text())
    charge = await foreign(outside, 80_00, cash_cents=20_00, may_change=True)
    with pytest.raises(InvalidRequest, match="plus some cash"):
        await payer.send(charge.code, amount_cents=80_00)
    with pytest.raises(PixSaqueNotSupported, match="scheduled"):
        await payer.send(charge.code, schedule_time=pix.stack.now() + timedelta(hours=1))
    troco = await payer.pay(charge.code, amount_cents=110_00)

    orders = [await order_of(pix, each) for each in (saque, troco)]
    assert [(each.purpose, each.cash) for each in orders] == [
        ("OTHR", spi.Cash("AGTEC", OTHER_ISPB, 50_00)),
        ("GSCB", spi.Cash("AGTEC", OTHER_ISPB, 30_00, 80_00)),
    ]
    assert await payer.spent_cents() == 160_00


async def test_a_holders_cash_is_limited_by_day_and_by_night_across_their_accounts(pix, outside):
    tax_id = CPF().generate()
    first, second = await open_payer(pix, tax_id), await open_payer(pix, tax_id)
    saque = static(facilitator_ispb=OTHER_ISPB)
    pix.advance_to(12)

    rejected = await first.pay(
        static(key="closed@sandbox.test", facilitator_ispb=OTHER_ISPB), amount_cents=3000_00
    )
    assert rejected.reason.code == "AC07"
    rivals = [each.pay(saque, amount_cents=2000_00) for each in (first, second)]
    results = await asyncio.gather(*rivals, return_exceptions=True)
    (refusal,) = [each for each in results if isinstance(each, PixLimitExceeded)]
    assert refusal.details == {"limit": "cash-day", "available_cents": "100000"}
    await first.pay((await foreign(outside, 4000_00, cash_cents=1000_00)).code)
    limits = await first.api.get_pix_limits(account_id=first.account_id)
    assert (limits.cash_limit_cents, limits.used_cash_cents) == (3000_00, 3000_00)

    pix.advance_to(21)
    await second.pay(saque, amount_cents=1000_00)
    with pytest.raises(PixLimitExceeded, match="cash-night"):
        await first.send(saque, amount_cents=1)


async def test_a_composite_code_pays_its_charge_and_says_that_no_recurrence_is_set_up(
    pix, outside, payer, shared
):
    charge, other = await foreign(outside, recurrence=True), await foreign(outside, recurrence=True)
    assert (await payer.preview(charge.code)).recurrence_unsupported
    sent = await payer.send(charge.code)
    requests = [
        {"account_id": payer.account_id, "br_code": code}
        for code in (other.code, static(amount_cents=1))
    ]
    batch = [each.response for each in (await payer.api.batch_send_pix(requests=requests)).results]

    assert [each.recurrence_unsupported for each in (sent, *batch)] == [True, True, False]
    for each in sent, *batch:
        await pix.ends(each.payment_id)
    assert await payer.spent_cents() == 100_01
    vectors = csv.DictReader((shared / "pix" / "vectors" / "br-codes.csv").read_text().splitlines())
    with pytest.raises(errors.RecurrenceNotSupported):
        await payer.preview(next(each["code"] for each in vectors if "only" in each["case"]))
