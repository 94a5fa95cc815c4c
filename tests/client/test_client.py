"""The client, against a real gRPC server that misbehaves on request."""

import asyncio
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest

from lastro import Bank, BlockingBank
from lastro.accounts.errors import InsufficientFunds
from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.client.merging import MAX_BATCHES_IN_FLIGHT
from lastro.errors import (
    InvalidRequest,
    LastroError,
    OutcomeUnknown,
    Overloaded,
    Refusal,
    ShardUnavailable,
    Unavailable,
)
from lastro.facts.v1 import facts_pb2
from lastro.payments.errors import DictRateLimited
from lastro_runtime.rpc.facts_api import FACTS_SERVICE
from lastro_runtime.rpc.server import Server, handler_name
from tests.support import eventually

ACCOUNTS_SERVICE = pb.DESCRIPTOR.services_by_name["AccountsService"]


class Script:
    def __init__(self):
        self.batches, self.failures, self.cursors = [], [], []

    async def batch_withdraw(self, batch, contexts):
        self.batches.append((contexts, list(batch.requests)))
        if self.failures:
            raise self.failures.pop(0)
        response = pb.BatchWithdrawResponse()
        for request in batch.requests:
            if request.description == "never answer":
                await asyncio.Event().wait()
            if request.amount_cents == 13:
                response.results.add(error=InsufficientFunds(available_cents=12).to_status())
            else:
                response.results.add().response.version = request.amount_cents
        return response

    async def batch_deposit(self, batch, _):
        return pb.BatchDepositResponse(results=[{"response": {"version": 1}}])

    async def list_entries(self, request, _):
        page = int(request.page_token or 0)
        entries = [{"version": page * 2}, {"version": page * 2 + 1}]
        return pb.ListEntriesResponse(entries=entries, next_page_token=["1", "2", ""][page])

    async def stream_facts(self, request, _):
        self.cursors.append(request.cursor)
        position = int(request.cursor or 0) + 1
        yield facts_pb2.StreamFactsResponse(facts=[{"position": position}], cursor=str(position))
        if position < 3:
            raise Unavailable


@pytest.fixture
async def script():
    script, server = Script(), Server()
    for service in (ACCOUNTS_SERVICE, FACTS_SERVICE):
        names = map(handler_name, service.methods)
        server.add(service, SimpleNamespace(**{n: getattr(script, n, None) for n in names}))
    script.addresses = {"accounts": f"127.0.0.1:{await server.start('127.0.0.1:0')}"}
    yield script
    await server.stop()


@pytest.fixture
async def bank(script):
    async with Bank(script.addresses, timeout_seconds=60) as bank:
        yield bank


def withdraw(bank, cents=1, **fields):
    return bank.accounts.withdraw(account_id="ext:a", amount_cents=cents, **fields)


def test_importing_the_client_loads_no_server_code():
    code = "import sys, lastro; lastro.Bank; print(*{m.split('.')[0] for m in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert {name for name in loaded if name.startswith("lastro")} == {"lastro"}
    assert not loaded & {"asyncpg", "redis", "typer", "pydantic"}


def test_the_client_offers_every_public_method_of_the_ledger():
    ledger = Bank().accounts
    absent = [m.name for m in ACCOUNTS_SERVICE.methods if not hasattr(ledger, handler_name(m))]
    assert absent == ["ListBalances"]


async def test_concurrent_calls_travel_in_batches_and_each_gets_its_own_answer(bank, script):
    await withdraw(bank)
    calls = (withdraw(bank, cents) for cents in range(1, 1201))
    results = await asyncio.gather(*calls, return_exceptions=True)
    refusal = results.pop(12)
    assert (type(refusal), refusal.details) == (InsufficientFunds, {"available_cents": "12"})
    assert [result.version for result in results] == [n for n in range(1, 1201) if n != 13]
    assert sorted(len(requests) for _, requests in script.batches[1:]) == [200, 500, 500]


async def test_a_thousand_calls_for_as_many_people_take_two_rpcs(bank, script):
    await withdraw(bank)
    people = {f"José {number}": number for number in range(100, 1100)}
    await asyncio.gather(*(withdraw(bank.with_options(person=p), n) for p, n in people.items()))
    items = [item for batch in script.batches[1:] for item in zip(*batch, strict=True)]
    assert len(script.batches[1:]) == 2
    assert {context.person: request.amount_cents for context, request in items} == people


async def test_a_slow_method_holds_up_no_other(bank, script):
    stuck = []
    for number in range(1, MAX_BATCHES_IN_FLIGHT + 1):
        stuck.append(asyncio.create_task(withdraw(bank, description="never answer")))
        await eventually(lambda number=number: len(script.batches) == number)

    assert (await bank.accounts.deposit(account_id="ext:a", amount_cents=1)).version == 1

    assert not any(task.done() for task in stuck)
    for task in stuck:
        task.cancel()


async def test_an_oversized_call_fails_alone(bank):
    calls = withdraw(bank, description="x" * 5_000_000), withdraw(bank)
    large, small = await asyncio.gather(*calls, return_exceptions=True)
    assert (type(large), small.version) == (InvalidRequest, 1)


async def test_a_retry_carries_the_request_id_that_was_generated_for_the_first_try(bank, script):
    script.failures = [OutcomeUnknown(), Overloaded(), Unavailable()]
    await withdraw(bank)
    await withdraw(bank)
    *tries, other = (only.request_id for _, (only,) in script.batches)
    assert len(tries) == 4
    assert len(set(tries)) == 1 and other not in tries


async def test_a_deadline_that_passes_gives_the_request_id_to_retry_with(bank, script):
    await withdraw(bank)
    with pytest.raises(OutcomeUnknown) as unknown:
        hasty = bank.with_options(timeout_seconds=0.2)
        await withdraw(hasty, description="never answer", request_id="r")
    assert unknown.value.details == {"request_id": "r"}


async def test_an_outcome_once_unknown_is_never_reported_as_nothing_done(bank, script):
    await withdraw(bank)
    script.failures = [OutcomeUnknown()] + [Unavailable()] * 100
    with pytest.raises(OutcomeUnknown):
        await withdraw(bank.with_options(timeout_seconds=1))


async def test_a_rate_limit_says_nothing_of_an_earlier_attempt(bank, script):
    await withdraw(bank)
    script.failures = [OutcomeUnknown(), DictRateLimited(retry_after_seconds=1)]
    with pytest.raises(OutcomeUnknown):
        await withdraw(bank)


async def test_a_server_that_did_nothing_is_believed(bank, script):
    script.failures = [ShardUnavailable(partition=3)]
    with pytest.raises(ShardUnavailable):
        await withdraw(bank.with_options(retry=False))


async def test_a_bank_that_cannot_be_reached_was_sent_nothing():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        async with Bank({"accounts": address}, timeout_seconds=0.2) as bank:
            with pytest.raises(Unavailable, match="nothing was sent"):
                await withdraw(bank)


def test_a_refusal_newer_than_the_client_is_still_a_refusal():
    newer = Refusal("no")
    newer.reason = "INVENTED_LATER"
    error = LastroError.from_status(newer.to_status())
    assert (type(error), error.reason) == (Refusal, "INVENTED_LATER")


async def test_a_subscription_resumes_after_its_last_cursor(bank, script):
    stream = bank.accounts.stream_facts()
    assert [fact.position async for page in stream for fact in page.facts] == [1, 2, 3]
    assert script.cursors == ["", "1", "2"]


async def test_the_blocking_client_pages_refuses_and_serves_many_threads(script):
    def use():
        with BlockingBank(script.addresses, timeout_seconds=60) as bank:
            entries = bank.accounts.iter_entries(account_id="ext:a")
            assert [entry.version for entry in entries] == [0, 1, 2, 3, 4, 5]
            with pytest.raises(InsufficientFunds):
                withdraw(bank, 13)
            with ThreadPoolExecutor(8) as threads:
                versions = threads.map(lambda cents: withdraw(bank, cents).version, range(20, 60))
                assert list(versions) == list(range(20, 60))

    await asyncio.to_thread(use)


@pytest.mark.parametrize("code", [grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN])
async def test_an_error_of_the_transport_is_an_unknown_outcome_and_no_refusal(code):
    async def reset(_, context):
        await context.abort(code, "Received RST_STREAM")

    proxy, methods = (
        grpc.aio.server(),
        {"BatchWithdraw": grpc.unary_unary_rpc_method_handler(reset)},
    )
    proxy.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(ACCOUNTS_SERVICE.full_name, methods)]
    )
    address = f"127.0.0.1:{proxy.add_insecure_port('127.0.0.1:0')}"
    await proxy.start()
    async with Bank({"accounts": address}, retry=False, timeout_seconds=60) as bank:
        with pytest.raises(OutcomeUnknown) as raised:
            await bank.accounts.withdraw(request_id="a", account_id="ext:a", amount_cents=1)
    await proxy.stop(None)

    assert raised.value.details["request_id"] == "a"


def test_a_person_of_none_is_not_taken_for_the_callers_own_authority():
    with pytest.raises(InvalidRequest, match="person is None"):
        Bank().with_options(person=None)
