import asyncio
import json
import secrets
from functools import partial

import aiohttp
import psutil
import pytest
from opentelemetry.sdk.trace import TracerProvider

from lastro.bank import BlockingBank
from lastro.errors import Refusal
from lastro_sandbox.cards.control import CardControl
from tests.cards.world import World
from tests.observability.receiver import ancestry
from tests.payments.pix import elsewhere
from tests.pix_api.shop import Market
from tests.support import HOLDER, CommandLine, eventually

SEND = "payments", "send Pix"
CAPTURE = "accounts", "hold captured"
WAIT = "payments", "wait for SPI"
callers = TracerProvider(shutdown_on_exit=False).get_tracer("caller")


def step(name):
    return "payments", name


async def test_one_trace_follows_a_pix_from_its_caller_through_every_service(pix, receiver):
    account_id = await pix.account()
    with callers.start_as_current_span("checkout") as checkout:
        reference = await pix.send(account_id)
    payment, caller = await pix.ends(reference), checkout.get_span_context()
    assert payment.trace_id == f"{caller.trace_id:032x}"

    await pix.stack.caught_up()
    spans = await receiver.trace(payment.trace_id, CAPTURE, WAIT, step("Pix settled"))
    assert sorted(span.name for span in spans) == sorted(
        [
            *("send Pix", "Pix initiated", "Pix validated", "hold placed"),
            *("Pix reserved", "Pix sent", "wait for SPI", "Pix settled", "hold captured"),
        ]
    )
    assert ancestry(spans, *step("Pix reserved")) == [
        SEND,
        step("Pix validated"),
        ("accounts", "hold placed"),
        step("Pix reserved"),
    ]
    assert step("Pix settled") in ancestry(spans, *CAPTURE)
    assert not any(span.failed or "lastro.result" in span.attributes for span in spans)
    by_name = {span[:2]: span for span in spans}
    assert by_name[SEND].parent_id == f"{caller.span_id:016x}"
    assert by_name[WAIT].attributes == {
        "lastro.payment_id": payment.payment_id,
        "lastro.rail_reference": reference,
        "lastro.ended_by": "pacs.002",
    }
    assert len({span.id for span in spans}) == len(spans)


@pytest.mark.slow
async def test_an_unknown_outcome_is_resolved_inside_its_payments_trace(pix, receiver):
    payment = await pix.ends(await pix.send(await pix.account(), fate="silent"))
    spans = await receiver.trace(payment.trace_id, CAPTURE, WAIT)
    path = ancestry(spans, *CAPTURE)
    assert path[0] == SEND and ("reconciler", "outcome proved") in path
    (wait,) = (span for span in spans if span[:2] == WAIT)
    assert wait.seconds >= 2  # The verdict's limit, at a tenth.
    marked = [(span.name, span.attributes["lastro.result"]) for span in spans if span.failed]
    assert marked == [("Pix outcome unknown", "unknown")]


async def test_a_rejection_is_marked_with_its_code(pix, receiver):
    payment = await pix.ends(await pix.send(await pix.account(), fate="closed"))
    spans = await receiver.trace(payment.trace_id, step("Pix rejected"))
    (marked,) = (span.attributes for span in spans if span.failed)
    assert (marked["lastro.result"], marked["lastro.reason_code"]) == ("rejected", "AC07")


async def test_the_consoles_reads_start_no_trace(pix, receiver):
    await pix.bank.with_options(caller="console").accounts.get_trial_balance()
    await pix.bank.accounts.list_holds()
    await eventually(lambda: any(span.name == "list holds" for span in receiver.spans))
    assert not any(span.name == "get trial balance" for span in receiver.spans)


async def test_payments_that_share_a_batch_each_have_their_own_trace(pix, receiver):
    account_id = await pix.account()
    order = {"account_id": account_id, "amount_cents": 1_00, "bank_account": elsewhere()}
    batch = await pix.api.batch_send_pix(requests=[order] * 3)
    payments = [await pix.ends(result.response.payment_id) for result in batch.results]
    for payment in payments:
        spans = await receiver.trace(payment.trace_id, CAPTURE)
        references = {span.attributes.get("lastro.rail_reference") for span in spans}
        assert references - {None} == {payment.rail_reference}


async def test_a_pix_that_comes_in_starts_a_trace(pix, receiver):
    payment = await pix.reaches(await pix.pay_in(await pix.account()), "CREDITED")
    path = ancestry(
        await receiver.trace(payment.trace_id, step("incoming Pix credited")),
        *step("incoming Pix credited"),
    )
    assert path[0] == ("payments", "SPI order") and ("accounts", "settlement posted") in path


async def test_a_shops_request_is_traced_into_payments(pix, receiver, tmp_path):
    market = Market(pix, tmp_path)
    async with market.opened:
        shop = await market.shop()
        await shop.ok("POST", "/cob", shop.cob())

    (served,) = await eventually(lambda: [s for s in receiver.spans if s.name == "POST /cob"])
    spans = await receiver.trace(served.trace_id, step("create charge"))
    assert ancestry(spans, *step("create charge"))[0] == ("pix_api", "POST /cob")


async def test_a_card_authorization_is_traced_into_the_ledger(pix, receiver):
    async with CardControl(f"http://{pix.stack.plan.addresses['sandbox']}") as network:
        card = await World(pix.stack, pix.bank.with_options(caller="cardholder"), network).card()
        assert await card.purchase().authorize(1_00) == "00"
    root, *_ = await eventually(
        lambda: [s for s in receiver.spans if s.name == "card authorization"]
    )
    spans = await receiver.trace(
        root.trace_id, ("accounts", "hold placed"), ("cards", "authorization approved")
    )
    assert ancestry(spans, "accounts", "hold placed")[:2] == [
        ("cards", "card authorization"),
        ("accounts", "place hold"),
    ]


async def test_the_blocking_client_passes_on_its_threads_span(pix, receiver):
    def open_account():
        with BlockingBank(home=pix.stack.home.path) as bank:
            with callers.start_as_current_span("onboarding") as span:
                bank.accounts.open_account(holder=HOLDER)
            return f"{span.get_span_context().trace_id:032x}"

    await receiver.trace(await asyncio.to_thread(open_account), ("accounts", "account opened"))


async def test_a_trace_that_its_caller_did_not_sample_makes_no_span(pix, receiver):
    account_id, trace_id = await pix.account(), secrets.token_hex(16)
    unsampled = pix.bank.with_options(traceparent=f"00-{trace_id}-{'1' * 16}-00")
    sent = await unsampled.payments.send_pix(
        account_id=account_id, amount_cents=1_00, bank_account=elsewhere()
    )
    assert (await pix.ends(sent.payment_id)).trace_id == trace_id
    later = await pix.ends(await pix.send(account_id))
    await receiver.trace(later.trace_id, CAPTURE)
    assert [span for span in receiver.spans if span.trace_id == trace_id] == []


async def test_a_refusal_is_in_the_span_and_the_log_without_being_a_failure(pix, receiver):
    account_id = await pix.account(0)
    with callers.start_as_current_span("withdrawal") as span, pytest.raises(Refusal):
        await pix.bank.accounts.withdraw(account_id=account_id, amount_cents=1)
    trace_id = f"{span.get_span_context().trace_id:032x}"
    (call,) = await receiver.trace(trace_id)
    assert (call.attributes["lastro.codes"], call.failed) == ("FAILED_PRECONDITION", False)
    lines = map(json.loads, pix.stack.home.log_file("accounts").read_text().splitlines())
    (line,) = (line for line in lines if line.get("trace_id") == trace_id)
    assert (line["service"], line["method"]) == ("accounts", "AccountsService/BatchWithdraw")
    marks = call.attributes["lastro.result"], call.attributes["lastro.reason_code"]
    assert marks == ("rejected", "INSUFFICIENT_FUNDS")


async def test_no_personal_data_is_in_a_span_a_log_or_a_metric(pix, receiver):
    holder = {"name": "Zuleica Quintanilha", "tax_id": "11144477735"}
    account_id, text = await pix.account(holder=holder), "rent for the blue house"
    as_holder = pix.bank.with_options(person=holder["tax_id"]).payments
    sent = await as_holder.send_pix(
        account_id=account_id, amount_cents=1_00, key="ok@sandbox.test", description=text
    )
    incoming = await pix.reaches(await pix.pay_in(account_id), "CREDITED")
    await receiver.trace((await pix.ends(sent.payment_id)).trace_id, step("Pix settled"))
    await receiver.trace(incoming.trace_id, step("incoming Pix settled"))
    await pix.stack.caught_up()

    written = receiver.raw.decode("latin-1")
    async with aiohttp.ClientSession() as http:
        for program in pix.stack.plan.programs.values():
            page = await http.get(f"http://{program.env['LASTRO_METRICS_LISTEN']}")
            written += await page.text() + program.log_file.read_text()
    assert sent.end_to_end_id in written and "lastro_rpc_requests_total" in written
    payer = incoming.pix.payer.holder
    personal = [*holder.values(), text, "ok@sandbox.test", payer.name, payer.tax_id]
    assert [each for each in personal if each in written] == []


@pytest.mark.slow
async def test_jaeger_is_where_the_command_line_says_and_finds_a_rejection_by_its_mark(pix):
    payment = await pix.ends(await pix.send(await pix.account(), fate="closed"))
    lastro = CommandLine(pix.stack.home.path)
    shown, status, page, collector, mistyped = await asyncio.gather(
        lastro("pix", "show", payment.payment_id),
        lastro.json("status"),
        lastro.json("address", "jaeger"),
        lastro.json("address", "collector"),
        lastro("address", "jager"),
    )
    assert payment.trace_id in shown.out
    assert status["traces_url"] == f"http://{page['address']}"
    assert status["collector_url"] == f"http://{collector['address']}/api/v2/spans"
    assert mistyped.code == 2 and "jaeger" in mistyped.err

    async def is_found_by(tags):
        query = {"service": "payments", "tags": json.dumps(tags)}
        async with http.get(f"{status['traces_url']}/api/traces", params=query) as answer:
            traces = {each["traceID"].zfill(32): each for each in (await answer.json())["data"]}
        assert payment.trace_id in traces
        services = {each["serviceName"] for each in traces[payment.trace_id]["processes"].values()}
        assert services == {"payments", "accounts"}

    async with aiohttp.ClientSession() as http:
        assert (await http.post(status["collector_url"], json=[])).ok
        for tags in ({"lastro.result": "rejected"}, {"error": "true"}):
            await eventually(partial(is_found_by, tags), 30)
    sockets = psutil.Process(pix.stack.children["jaeger"].pid).net_connections()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
