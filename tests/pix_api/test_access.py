import asyncio
import json
import ssl
from base64 import b64encode
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import aiohttp
import pytest

from lastro.errors import InvalidRequest
from lastro.payments.errors import ApiClientAlreadyRevoked, ApiClientNotFound, HolderOnly
from lastro_dev.shops.client import Credentials, ShopClient
from lastro_dev.stack.authority import Authority
from lastro_pix_api.http.bodies import MAX_AWAITED_BODIES
from tests.pix_api.shop import ALWAYS, Shop, new_txid, problem_of
from tests.support import CommandLine, eventually

GRANT = {"grant_type": "client_credentials"}
STRANGER = "11144477735"


async def ask_token(shop, login=None, **request):
    headers = (
        {"Authorization": f"Basic {b64encode(':'.join(login).encode()).decode()}"} if login else {}
    )
    async with shop.session.post(shop.credentials.token_url, headers=headers, **request) as answer:
        return answer.status, await answer.json()


async def test_the_command_gives_working_credentials_and_no_log_keeps_the_secret(market, tmp_path):
    account_id, lastro = await market.pix.account(), CommandLine(market.stack.home.path)

    made = await lastro.json("pix", "api-client", "create", account_id, "--out", tmp_path / "out")

    names = ["client_id", "client_secret", "pem_file", "ca_file", "base_url", "token_url"]
    async with Shop(Credentials(*(made[name] for name in names))) as shop:
        await shop.sign_in()
        assert (await shop.ok("GET", "/v2/pix/", **ALWAYS))["pix"] == []
    ssl.create_default_context().load_cert_chain(made["cert_file"], made["key_file"])
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "out").iterdir()} == {0o600}
    secret = made["client_secret"]
    async with market.stack.superuser("payments") as db:
        query = "SELECT body FROM facts WHERE key = $1"
        (fact,) = await db.fetch(query, made["client_id"])
    kept = [*(tmp_path / "out").iterdir(), *market.stack.home.path.glob("logs/*")]
    assert secret.encode() not in fact["body"] + b"".join(file.read_bytes() for file in kept)


async def test_credentials_travel_in_any_of_the_ways_that_clients_send_them(shop):
    login = shop.credentials.client_id, shop.credentials.client_secret
    in_body = GRANT | dict(zip(("client_id", "client_secret"), login, strict=True))

    for request in (
        {"login": login, "data": GRANT},
        {"login": login, "json": GRANT},
        {"json": in_body},
    ):
        status, token = await ask_token(shop, **request)
        assert (status, token["token_type"], token["expires_in"]) == (200, "Bearer", 3600)
    status, refusal = await ask_token(shop, login, data={"grant_type": "password"})
    assert (status, refusal["error"]) == (400, "unsupported_grant_type")


async def test_a_secret_and_a_token_work_only_with_their_own_certificate(market, shop):
    other = await market.client_for(shop.account_id)
    login = shop.credentials.client_id, shop.credentials.client_secret

    for asker, given in (shop, (login[0], "wrong")), (shop, ("\0", "")), (other, login):
        status, refusal = await ask_token(asker, given, data=GRANT)
        assert (status, refusal["error"]) == (401, "invalid_client")
    for token in shop.token, "", "a.b.c", other.token[:-4]:
        other.token = token
        assert problem_of(await other.call("GET", "/webhook")) == (401, "AcessoNegado")


async def test_a_certificate_from_no_trusted_authority_gets_no_connection(shop, tmp_path):
    stranger = replace(shop.credentials, pem_file=Authority(tmp_path).key_and_chain("shop"))

    async with Shop(stranger) as client:
        with pytest.raises(aiohttp.ClientConnectionError):
            await client.sign_in()


async def test_a_shop_may_bring_a_certificate_from_another_trusted_authority(market, shop):
    authority, secret = market.stack.plan.internet, "s" * 32
    pem_file = authority.key_and_chain(shop.account_id)
    request = {"account_id": shop.account_id, "client_secret": secret}

    made = await market.api.create_api_client(certificate=pem_file.read_text(), **request)

    assert "PRIVATE" not in made.certificate
    own = replace(
        shop.credentials, client_id=made.client_id, client_secret=secret, pem_file=pem_file
    )
    async with Shop(own) as client:
        await client.sign_in()
    with pytest.raises(InvalidRequest, match="self-signed"):
        self_signed = authority.certificate_file.read_text()
        await market.api.create_api_client(certificate=self_signed, **request)


async def test_a_token_has_only_the_scopes_of_its_client_that_it_asked_for(market):
    shop = await market.shop(scopes=["cob.read", "pix.read"])
    assert problem_of(await shop.call("POST", "/cob", shop.cob())) == (403, "AcessoNegado")
    await shop.ok("GET", "/pix", **ALWAYS)

    await shop.sign_in("cob.read cob.write rec.read")

    await shop.ok("GET", "/cob", **ALWAYS)
    assert (await shop.call("POST", "/cob", shop.cob())).status == 403
    assert (await shop.call("GET", "/pix", **ALWAYS)).status == 403


async def test_a_token_expires_by_the_banks_clock(market, shop):
    market.stack.advance(timedelta(hours=1), "pix_api")
    try:
        assert (await shop.call("GET", "/webhook")).status == 401
    finally:
        market.stack.advance(-timedelta(hours=1), "pix_api")


async def test_a_revoked_client_loses_its_tokens_and_gets_no_more(market, shop):
    client_id, login = shop.credentials.client_id, shop.credentials.client_secret
    as_staff = market.bank.with_options(person="Ana from support").payments
    await shop.ok("GET", "/webhook")

    await as_staff.revoke_api_client(client_id=client_id, request_id="first")

    async def is_refused():
        return (await shop.call("GET", "/webhook")).status == 401

    assert (await ask_token(shop, (client_id, login), data=GRANT))[0] == 401
    await eventually(is_refused)
    assert (await as_staff.revoke_api_client(client_id=client_id, request_id="first")).replayed
    with pytest.raises(ApiClientAlreadyRevoked):
        await as_staff.revoke_api_client(client_id=client_id)
    (listed,) = [each async for each in market.api.iter_api_clients(account_id=shop.account_id)]
    assert listed.HasField("revoke_time")


async def test_nobody_but_the_holder_can_create_a_client(market, shop):
    await market.bank.accounts.grant_permission(
        account_id=shop.account_id, person=STRANGER, permission="PERMISSION_MANAGE"
    )

    with pytest.raises(HolderOnly):
        await Credentials.create(
            market.bank.with_options(person=STRANGER), shop.account_id, market.folder
        )
    await Credentials.create(
        market.bank.with_options(person=shop.tax_id), shop.account_id, market.folder
    )
    with pytest.raises(ApiClientNotFound):
        await market.api.get_api_client(client_id="unknown")


async def test_a_client_past_its_rate_is_refused_and_no_other_is(market, shop):
    slow = await market.client_for(shop.account_id, requests_per_second=1)

    statuses = [(await slow.call("GET", "/rec")).status for _ in range(30)]

    assert statuses[0] == 403 and 429 in statuses
    await shop.ok("GET", "/webhook")


async def test_one_shop_can_neither_see_nor_refund_anothers_money(market, shop):
    other, txid = await market.shop(), new_txid()
    # Not even with every permission on the account: a client reaches only what its holder holds.
    for permission in "PERMISSION_DEBIT", "PERMISSION_MANAGE":
        await market.bank.accounts.grant_permission(
            account_id=shop.account_id, person=other.tax_id, permission=permission
        )
    webhook = await market.webhook(shop)
    location_id = (await shop.ok("PUT", f"/cob/{txid}", shop.cob()))["loc"]["id"]
    lot = {"descricao": "", "cobsv": [shop.cobv(market.in_days(5)) | {"txid": new_txid()}]}
    await shop.ok("PUT", "/lotecobv/1", lot)
    paid = await market.pay(shop, txid)

    for method, path, document in (
        ("GET", f"/pix/{paid}", None),
        ("PUT", f"/pix/{paid}/devolucao/1", {"valor": "1.00"}),
        ("GET", f"/cob/{txid}", None),
        ("PATCH", f"/cob/{txid}", {"valor": {"original": "1.00"}}),
        ("GET", f"/loc/{location_id}", None),
        ("DELETE", f"/loc/{location_id}/txid", None),
        ("GET", "/lotecobv/1", None),
        ("GET", f"/webhook/{shop.key}", None),
        ("DELETE", f"/webhook/{shop.key}", None),
    ):
        assert (await other.call(method, path, document)).status == 404, path
    assert (await other.call("POST", "/cob", shop.cob())).status == 400
    assert (
        await other.call("PUT", f"/webhook/{shop.key}", {"webhookUrl": webhook.url})
    ).status == 400
    await other.ok("PUT", "/lotecobv/2", lot | {"cobsv": [lot["cobsv"][0] | {"txid": new_txid()}]})
    assert (await other.ok("GET", "/lotecobv/2"))["cobsv"][0]["status"] == "NEGADA"
    for path in "/pix", "/cob", "/cobv", "/loc", "/webhook":
        listed = await other.ok("GET", path, **ALWAYS)
        assert listed["parametros"]["paginacao"]["quantidadeTotalDeItens"] == 0, path
    assert await market.pix.balance(shop.account_id) == (1010_00, 0)


async def test_a_client_reaches_its_holders_other_accounts(market, shop):
    second = await market.shop(shop.tax_id)
    txid = (await shop.ok("POST", "/cob", second.cob()))["txid"]

    paid = await market.pay(second, txid)

    assert (await shop.ok("GET", f"/pix/{paid}"))["chave"] == second.key


async def test_a_body_past_its_size_or_depth_is_refused(shop):
    path, too_deep = (
        f"/cob/{new_txid()}",
        json.dumps(shop.cob(extra=[])).replace("[]", "[" * 20 + "]" * 20),
    )

    assert problem_of(await shop.call("PUT", path, b" " * 200_000)) == (413, "RequisicaoInvalida")
    for body in too_deep.encode(), b"\xff", b"", b"[]", rb'{"chave": "\ud800"}':
        assert problem_of(await shop.call("PUT", path, body)) == (400, "CobOperacaoInvalida")


async def test_a_shop_that_is_slow_to_send_its_bodies_is_refused_and_no_other_is(market, shop):
    slow, may_end = await market.client_for(shop.account_id), asyncio.Event()

    async def body():
        yield b"{"
        await may_end.wait()
        yield b"}"

    async with ShopClient(slow.credentials, connections=MAX_AWAITED_BODIES + 1) as client:

        async def post():
            url, headers = slow.credentials.base_url, {"Authorization": f"Bearer {slow.token}"}
            async with client.session.post(f"{url}/cob", data=body(), headers=headers) as response:
                return response.status

        calls = [asyncio.create_task(post()) for _ in range(MAX_AWAITED_BODIES + 1)]
        assert await next(asyncio.as_completed(calls)) == 429
        await shop.ok("POST", "/cob", shop.cob())
        may_end.set()
        assert Counter(await asyncio.gather(*calls)) == {400: MAX_AWAITED_BODIES, 429: 1}


async def test_recurrences_say_that_they_are_not_supported(shop):
    for method, path in ("POST", "/rec"), ("PUT", "/webhookcobr"), ("GET", "/v2/locrec/1"):
        answer = await shop.call(method, path)
        assert answer.status == 403 and "not supported" in answer.document["detail"]
    assert problem_of(await shop.call("GET", "/nothing")) == (404, "NaoEncontrado")
    assert (await shop.call("DELETE", "/cob")).status == 405
