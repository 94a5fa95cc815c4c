"""Creating, revising, cancelling and reading charges."""

import asyncio
from datetime import UTC, timedelta

import pytest
from validate_docbr import CPF

from lastro.accounts.errors import AccountBlocked, NotYourAccount
from lastro.errors import InvalidRequest, LastroError, RequestIdReused
from lastro.ids import partition_of
from lastro.payments.errors import (
    ChargeNotActive,
    ChargeNotFound,
    ChargeRevisionNotFound,
    PixKeyNotFound,
    TxidTaken,
)
from lastro.payments.v1 import charge_resources_pb2 as pb
from lastro_rails import brcode
from tests.charges.shop import ADDRESS, DEBTOR, new_txid, open_shop, state, token


def reason(result):
    return LastroError.from_status(result.error).reason if result.HasField("error") else ""


async def test_a_charge_comes_with_a_code_that_leads_to_its_payload(pix, shop):
    details = [{"name": "Mesa", "value": "<4> & 5"}]
    charge = await shop.charge(payer_prompt="Seu nome?", details=details)

    code, host = brcode.decode(charge.br_code), pix.stack.home.address("pix-payloads")
    assert code.url == charge.location.url == f"{host}/qr/{token(charge.location)}"
    assert (code.name, code.single_use, code.amount_cents) == ("Padaria Sao Joao", True, None)
    assert (state(charge), charge.terms.key, len(charge.txid)) == ("ACTIVE", shop.key, 32)
    assert partition_of(charge.charge_id) == partition_of(shop.account_id)
    found = await shop.api.get_charge(txid=charge.txid, with_png=True)
    assert (found.charge, found.png) == (charge, brcode.picture(charge.br_code))
    payload = await shop.payload(charge)
    assert (payload.txid, payload.terms, payload.amount) == (
        charge.txid,
        charge.terms,
        charge.amount,
    )


async def test_a_retry_gets_its_first_answer_whatever_has_happened_since(shop):
    request = {"request_id": "a", "account_id": shop.account_id, "terms": {"amount_cents": 5}}
    first = await shop.api.create_charge(**request)
    await shop.api.cancel_charge(txid=first.charge.txid)
    await shop.api.delete_pix_key(account_id=shop.account_id, key=shop.key)

    again = await shop.api.create_charge(**request)
    assert (again.charge, again.replayed) == (first.charge, True)
    with pytest.raises(RequestIdReused):
        await shop.api.create_charge(**request | {"terms": {"amount_cents": 6}})
    with pytest.raises(PixKeyNotFound, match="create one first"):
        await shop.charge()


async def test_a_put_creates_then_revises_and_only_a_change_is_a_new_revision(shop):
    txid = new_txid()

    async def put(**terms):
        terms |= {"key": shop.key.upper()}
        return (await shop.api.create_charge(txid=txid, terms=terms, revise_existing=True)).charge

    first = await put(amount_cents=1_00, debtor=DEBTOR)
    assert await put(amount_cents=1_00, debtor=DEBTOR) == first
    revised = await put(amount_cents=2_00)

    assert (revised.revision, revised.terms.HasField("debtor")) == (1, False)
    assert (revised.br_code, revised.create_time) == (first.br_code, first.create_time)
    assert await shop.get(first, revision=0) == first
    with pytest.raises(ChargeRevisionNotFound):
        await shop.get(first, revision=2)
    with pytest.raises(TxidTaken):
        await shop.api.create_charge(txid=txid, terms={"key": shop.key, "amount_cents": 1})
    with pytest.raises(TxidTaken):  # It is of the other kind.
        await put(**shop.due_terms())


async def test_a_revision_changes_only_the_terms_that_it_names(shop):
    charge = await shop.charge(**shop.due_terms(fine={"mode": 2, "hundredths": 2_00}))

    async def revise(*paths, **terms):
        mask = {"paths": paths}
        return (
            await shop.api.revise_charge(txid=charge.txid, terms=terms, update_mask=mask)
        ).charge

    raised = await revise(amount_cents=200_00)
    assert (raised.terms.amount_cents, raised.terms.fine) == (200_00, charge.terms.fine)
    cleared = await revise("fine", amount_cents=1)
    assert (cleared.terms.amount_cents, cleared.terms.HasField("fine")) == (200_00, False)
    for paths, why in [(["due_date"], "keeps its kind"), (["debtor"], "needed"), (["x"], "'x'")]:
        with pytest.raises(InvalidRequest, match=why):
            await revise(*paths)
    with pytest.raises(ChargeNotFound):
        await shop.api.cancel_charge(txid=charge.txid, kind=pb.CHARGE_KIND_IMMEDIATE)

    cancelled = (await shop.api.cancel_charge(txid=charge.txid)).charge
    assert (state(cancelled), cancelled.revision) == ("CANCELLED", 3)
    assert state(await shop.payload(charge)) == "CANCELLED"
    with pytest.raises(ChargeNotActive, match="CANCELLED"):
        await revise(amount_cents=1)


async def test_one_txid_is_one_charge_even_if_a_holders_accounts_race_for_it(pix, shop):
    branch, txids = await shop.second_account(), [new_txid() for _ in range(20)]

    def create(each, txids):
        terms = {"key": each.key, "amount_cents": 1}
        return shop.api.batch_create_charges(requests=[{"txid": t, "terms": terms} for t in txids])

    ours, theirs = await asyncio.gather(create(shop, txids), create(branch, txids[::-1]))

    for one, other in zip(ours.results, reversed(theirs.results), strict=True):
        assert sorted((reason(one), reason(other))) == ["", "TXID_TAKEN"]
    assert sorted([each.txid async for each in shop.api.iter_charges()]) == sorted(txids)


async def test_a_race_for_a_txid_inside_one_commit_fails_only_the_loser(pix, shop):
    # A second account in a partition of the same replica.
    owners = {
        each.partition: each.address for each in (await pix.api.list_partition_owners()).owners
    }
    ours = owners.pop(partition_of(shop.account_id))
    partition = next(number for number, address in owners.items() if address == ours)
    branch, txid = await open_shop(pix, shop.tax_id, partition), new_txid()
    requests = [
        {"account_id": each.account_id, "txid": its_txid, "terms": {"amount_cents": 1}}
        for each, its_txid in [(shop, txid), (branch, txid), (branch, new_txid())]
    ]
    results = (await pix.api.batch_create_charges(requests=requests)).results

    assert list(map(reason, results)) == ["", "TXID_TAKEN", ""]
    assert len((await shop.api.list_charge_locations()).locations) == 2


async def test_each_item_of_a_batch_is_for_its_own_person_and_fails_alone(pix, shop):
    good = {"terms": {"key": shop.key, "amount_cents": 1}}
    items = [
        (good, shop.tax_id, ""),
        (good, "11144477735", "PIX_KEY_NOT_FOUND"),
        (good | {"txid": "short"}, shop.tax_id, "INVALID_REQUEST"),
        ({"terms": {"key": "a\0@example.com"}}, shop.tax_id, "INVALID_REQUEST"),
        ({"terms": {"key": shop.key}}, shop.tax_id, "INVALID_REQUEST"),
    ]
    answer = await pix.api.batch_create_charges(
        requests=[request for request, _, _ in items],
        contexts=[{"person": person} for _, person, _ in items],
    )
    assert list(map(reason, answer.results)) == [expected for _, _, expected in items]


async def test_a_list_is_filtered_and_paged_by_token_or_by_number(shop):
    branch = await shop.second_account()
    made = [await shop.charge(), await branch.charge(**branch.due_terms()), await shop.charge()]
    made += [await shop.charge(), await shop.charge()]
    await shop.api.cancel_charge(txid=made[2].txid)
    await shop.api.detach_charge_location(location_id=made[3].location.location_id)
    await shop.paid(made[4])
    txids = [each.txid for each in made]

    async def listed(**chosen):
        found = shop.api.iter_charges(page_size=2, **chosen)
        return [txids.index(each.txid) async for each in found]

    assert await listed() == [4, 3, 2, 1, 0]
    assert await listed(account_id=branch.account_id) == [1]
    assert await listed(kind="CHARGE_KIND_DUE_DATE", debtor_tax_id="123.456.789-09") == [1]
    assert await listed(has_location=False) == [3]
    assert await listed(states=["CHARGE_STATE_ACTIVE"]) == [3, 1, 0]
    assert await listed(states=["CHARGE_STATE_PAID", "CHARGE_STATE_CANCELLED"]) == [4, 2]
    assert await listed(start_time=made[1].create_time, end_time=made[3].create_time) == [2, 1]
    for number, expected in (1, txids[2:4]), (2**31 - 1, []):
        page = await shop.api.list_charges(page_number=number, page_size=2)
        assert ([each.txid for each in page.charges], page.total_count) == (expected, 5)
    with pytest.raises(InvalidRequest, match="page_token"):
        await shop.api.list_charges(page_token="nonsense")


async def test_a_due_charges_payload_is_for_the_payers_day_and_hides_the_debtors_address(shop):
    await shop.api.set_charge_payee(account_id=shop.account_id, address=ADDRESS, trade_name="Pão")
    debtor = DEBTOR | {"email": "f@example.com", "address": ADDRESS}
    rules = {"discount": {"mode": 3, "hundredths": 1}, "fine": {"mode": 1, "hundredths": 2_00}}
    charge = await shop.charge(**shop.due_terms(debtor=debtor, **rules))
    today, last = shop.today(), charge.expire_time.ToDatetime(UTC).date() - timedelta(days=1)

    payload = await shop.payload(charge)
    assert "/qr/cobv/" in charge.location.url and charge.terms.debtor.email == "f@example.com"
    assert (payload.payee.address.city, payload.payee.party.tax_id) == ("Recife", shop.tax_id)
    assert (payload.terms.debtor, payload.account_id) == (pb.ChargeDebtor(**DEBTOR), "")
    assert payload.amount.final_cents == 100_00 > charge.amount.final_cents
    assert (await shop.payload(charge, payment_date=str(today))).amount == charge.amount
    late = await shop.payload(charge, payment_date=str(last), municipality_code="3106200")
    assert late.amount.final_cents == 102_00
    for wrong in today - timedelta(days=1), last + timedelta(days=1), "soon":
        with pytest.raises(InvalidRequest, match="payment_date"):
            await shop.payload(charge, payment_date=str(wrong))
    with pytest.raises(InvalidRequest, match="municipality"):
        await shop.payload(charge, municipality_code="9900000")


async def test_a_payload_needs_its_token_its_kind_and_a_key_that_is_still_the_payees(pix, shop):
    charge = await shop.charge()
    real = token(charge.location)
    for wrong in "", "not a token", f"{int(real[0] == '0')}{real[1:]}":
        with pytest.raises(ChargeNotFound):
            await pix.api.get_charge_payload(token=wrong)
    with pytest.raises(ChargeNotFound):
        await shop.payload(charge, kind=pb.CHARGE_KIND_DUE_DATE)

    await shop.api.delete_pix_key(account_id=shop.account_id, key=shop.key)
    with pytest.raises(ChargeNotFound, match="no longer"):
        await shop.payload(charge)


async def test_a_blocked_account_makes_no_charge_and_may_still_cancel_one(pix, shop):
    charge = await shop.charge()
    await pix.block(shop.account_id)

    with pytest.raises(AccountBlocked):
        await shop.charge()
    assert await shop.refusal(charge) == "AC06"
    assert state((await shop.api.cancel_charge(txid=charge.txid)).charge) == "CANCELLED"


async def test_a_request_refused_to_a_stranger_stays_refused_once_they_have_a_permission(pix, shop):
    friend, charge = CPF().generate(), await shop.charge()
    api = pix.bank.with_options(person=friend).payments
    request = {"account_id": shop.account_id, "txid": charge.txid, "request_id": "too-early"}
    with pytest.raises(NotYourAccount):
        await api.cancel_charge(**request)

    await pix.bank.accounts.grant_permission(
        account_id=shop.account_id, person=friend, permission="PERMISSION_MANAGE"
    )
    await pix.stack.caught_up()

    with pytest.raises(NotYourAccount):
        await api.cancel_charge(**request)
    await api.cancel_charge(**request | {"request_id": "in-time"})
