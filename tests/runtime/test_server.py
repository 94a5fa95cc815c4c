import asyncio
from uuid import uuid4

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.accounts.v1.accounts_pb2_grpc import AccountsServiceStub
from lastro.facts.v1.facts_pb2 import StreamFactsRequest
from lastro.facts.v1.facts_pb2_grpc import FactsServiceStub
from lastro_runtime.rpc.server import MAX_STREAMS
from tests.support import balance, open_account


@pytest.fixture
async def channel(ledger):
    await ledger.start("accounts")
    options = [("grpc.use_local_subchannel_pool", 1)]
    async with grpc.aio.insecure_channel(ledger.plan.addresses["accounts"], options) as channel:
        yield channel


@pytest.fixture
async def bank(ledger):
    async with ledger.bank(timeout_seconds=60) as bank:
        yield bank


def deposit(account_id, **fields):
    usual = {"request_id": uuid4().hex, "amount_cents": 1}
    return pb.DepositRequest(account_id=account_id, **usual | fields)


async def test_a_service_answers_health_checks_and_describes_itself(channel):
    health = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    question = reflection_pb2.ServerReflectionRequest(list_services="")
    reflection = reflection_pb2_grpc.ServerReflectionStub(channel)
    (answer,) = [each async for each in reflection.ServerReflectionInfo([question])]

    assert health.status == health.SERVING
    services = {service.name for service in answer.list_services_response.service}
    assert {"lastro.accounts.v1.AccountsService", "lastro.facts.v1.FactsService"} <= services


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"amount_cents": 0}, "amount_cents"),
        ({"amount_cents": 2**62}, "amount_cents"),
        ({"request_id": ""}, "request_id"),
        ({"request_id": "@accounts/1/1"}, "request_id"),
        ({"description": "x" * 5000}, "description"),
        ({"description": "a\0b"}, "NUL"),
    ],
)
async def test_an_invalid_request_is_refused_by_cause_alone_or_in_a_batch(
    channel, bank, fields, cause
):
    stub, account_id = AccountsServiceStub(channel), await open_account(bank)
    bad = deposit(account_id, **fields)

    with pytest.raises(grpc.aio.AioRpcError, match=cause) as refusal:
        await stub.Deposit(bad)
    batch = await stub.BatchDeposit(pb.BatchDepositRequest(requests=[bad, deposit(account_id)]))

    assert refusal.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert cause in batch.results[0].error.message
    assert await balance(bank, account_id) == (1, 0)


async def test_a_fact_carries_its_actor_and_trace(bank):
    traceparent = f"00-{'ab' * 16}-{'cd' * 8}-01"
    account_id = await open_account(bank)
    teller = bank.with_options(caller="teller", person="52998224725", traceparent=traceparent)

    await teller.accounts.deposit(request_id="r", account_id=account_id, amount_cents=1)

    fact = (await bank.accounts.get_outcome(account_id=account_id, request_id="r")).fact
    assert (fact.caller, fact.person, fact.traceparent) == ("teller", "52998224725", traceparent)


async def test_a_thousand_calls_with_tiny_deadlines_leave_the_service_well(channel, bank):
    stub, account_id = AccountsServiceStub(channel), await open_account(bank)
    requests = [deposit(account_id) for _ in range(500)]

    async def hurry(share):
        for n, request in enumerate(share):
            asked = pb.GetBalanceRequest(account_id=account_id)
            calls = (
                stub.Deposit(request, timeout=n / 2000),
                stub.GetBalance(asked, timeout=n / 2000),
            )
            await asyncio.gather(*calls, return_exceptions=True)

    await asyncio.gather(*(hurry(requests[start::10]) for start in range(10)))
    await bank.accounts.batch_deposit(requests=requests)

    projected = await bank.accounts.get_balance(account_id=account_id, min_version=501)
    assert (projected.posted_cents, projected.version) == (500, 501)


async def test_sigterm_amid_aborted_calls_lets_handlers_finish(ledger, channel, bank):
    stub, account_id = AccountsServiceStub(channel), await open_account(bank)
    log_file = ledger.home.log_file("accounts")
    earlier = log_file.read_text()
    calls = [stub.Deposit(deposit(account_id)) for _ in range(300)]
    await calls[0]
    for call in calls[1::2]:
        call.cancel()

    await ledger.stop("accounts")
    results = await asyncio.gather(*calls[::2], return_exceptions=True)
    logged = log_file.read_text().removeprefix(earlier)
    await ledger.start("accounts")

    assert '"stopped"' in logged and "Traceback" not in logged
    answered = sum(isinstance(result, pb.DepositResponse) for result in results)
    assert answered <= (await balance(bank, account_id))[0] <= answered + 150


@pytest.mark.parametrize("rounds", [1, pytest.param(100, marks=pytest.mark.slow)])
async def test_dropped_subscriptions_leave_nothing_behind(ledger, channel, rounds):
    stub, process = FactsServiceStub(channel), psutil.Process(ledger.children["accounts"].pid)

    async def subscribe_and_drop():
        stream = stub.StreamFacts(StreamFactsRequest(from_now=True))
        await stream.read()
        stream.cancel()

    async def churn(rounds):
        for _ in range(rounds):
            await asyncio.gather(*(subscribe_and_drop() for _ in range(100)))

    await churn(5)  # With the next, more than may be open at once.
    memory, descriptors = process.memory_info().rss, process.num_fds()
    await churn(rounds)

    assert process.memory_info().rss < memory + 30 * 2**20
    assert process.num_fds() < descriptors + MAX_STREAMS  # Idle connections to Redis are kept.
