"""Batch calls, against a real gRPC server whose every attempt follows a script."""

import asyncio
from types import SimpleNamespace

import pytest
from google.protobuf.message_factory import GetMessageClass

from lastro import Bank, BlockingBank
from lastro.accounts.errors import InsufficientFunds
from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.client.methods import Call
from lastro.errors import (
    CallerNotAllowed,
    LastroError,
    OutcomeUnknown,
    Overloaded,
    ShardUnavailable,
    Unavailable,
)
from lastro_dev.stack.proxy import Proxy
from lastro_runtime.rpc.server import Server, handler_name
from tests.support import balance, open_account

SERVICES = ("accounts", "payments", "cards", "reconciler", "audit")
BATCH_METHODS = {
    (service, name): method.rpc
    for service in SERVICES
    for name, method in vars(type(getattr(Bank(), service))).items()
    if isinstance(method, Call) and name.startswith("batch_")
}
MANY = 200


class Script:
    def __init__(self):
        self.attempts = []
        """For each attempt: an error for the whole call, or one or None for each item."""
        self.sent = []

    def handler(self, method):
        async def handle(batch, _):
            self.sent.append(batch)
            outcomes = self.attempts.pop(0) if self.attempts else [None] * len(batch.requests)
            if isinstance(outcomes, Exception):
                raise outcomes
            response = GetMessageClass(method.output_type)()
            for error in outcomes:
                if error:
                    response.results.add(error=error.to_status())
                else:
                    response.results.add().response.replayed = len(self.sent) > 1
            return response

        return handle

    def ids(self):
        return [[item.request_id for item in batch.requests] for batch in self.sent]


@pytest.fixture
async def script():
    script, server = Script(), Server()
    for service in {method.containing_service for method in BATCH_METHODS.values()}:
        handlers = {handler_name(method): script.handler(method) for method in service.methods}
        server.add(service, SimpleNamespace(**handlers))
    address = f"127.0.0.1:{await server.start('127.0.0.1:0')}"
    script.addresses = dict.fromkeys(SERVICES, address)
    yield script
    await server.stop()


@pytest.fixture
async def bank(script):
    async with Bank(script.addresses, timeout_seconds=60) as bank:
        await bank.accounts.batch_transfer(requests=[{}])  # Connected, so that no test waits to.
        script.sent.clear()
        yield bank


def errors(response):
    return [LastroError.from_status(result.error) for result in response.results]


@pytest.mark.parametrize(("service", "name"), BATCH_METHODS)
async def test_only_undecided_items_are_sent_again_under_their_ids(bank, script, service, name):
    refusal = InsufficientFunds(available_cents=1)
    script.attempts = [[None, OutcomeUnknown(), refusal, Overloaded()], [Unavailable(), None]]

    response = await getattr(getattr(bank, service), name)(requests=[{}, {}, {}, {}])

    ids = script.ids()[0]
    assert len(set(ids)) == 4
    assert script.ids() == [ids, [ids[1], ids[3]], [ids[1]]]
    assert [result.HasField("response") for result in response.results] == [True, True, False, True]
    assert [result.response.replayed for result in response.results] == [False, True, False, True]
    assert errors(response)[2].details == {"available_cents": "1", "request_id": ids[2]}


async def test_a_retry_of_a_dry_run_is_still_a_dry_run(bank, script):
    script.attempts = [[None, Unavailable()]]

    await bank.accounts.batch_open_accounts(requests=[{}, {}], validate_only=True)

    assert [batch.validate_only for batch in script.sent] == [True, True]


@pytest.mark.parametrize(
    "later",
    [[Unavailable(), Unavailable()], Unavailable(), CallerNotAllowed(caller="a", method="b")],
    ids=["item by item", "as a whole", "by the policy"],
)
async def test_an_item_that_may_have_committed_never_says_that_nothing_was_done(
    bank, script, later
):
    script.attempts = [[None, OutcomeUnknown(), Unavailable()], *[later] * MANY]

    response = await bank.with_options(timeout_seconds=1).accounts.batch_transfer(requests=[{}] * 3)

    _, unknown, other = errors(response)
    assert response.results[0].HasField("response")
    assert type(unknown) is OutcomeUnknown
    assert [unknown.details["request_id"], other.details["request_id"]] == script.ids()[0][1:]


async def test_a_lost_answer_leaves_every_item_unknown_until_it_is_decided(bank, script):
    down = ShardUnavailable(partition=1)
    script.attempts = [OutcomeUnknown(), [InsufficientFunds(available_cents=1), down]]
    script.attempts += [[down]] * MANY

    response = await bank.with_options(timeout_seconds=1).accounts.batch_transfer(requests=[{}] * 2)

    assert [type(error) for error in errors(response)] == [InsufficientFunds, OutcomeUnknown]


async def test_without_retries_each_item_keeps_its_own_error_and_gains_its_id(bank, script):
    script.attempts = [[OutcomeUnknown(), ShardUnavailable(partition=1)]]

    response = await bank.with_options(retry=False).accounts.batch_transfer(requests=[{}] * 2)

    assert [type(error) for error in errors(response)] == [OutcomeUnknown, ShardUnavailable]
    assert [[error.details["request_id"] for error in errors(response)]] == script.ids()


@pytest.mark.parametrize(
    ("attempts", "kind"),
    [
        ([OutcomeUnknown(), CallerNotAllowed(caller="a", method="b")], OutcomeUnknown),
        ([ValueError("a bug after the commit")], LastroError),
    ],
)
async def test_a_call_that_fails_as_a_whole_gives_the_ids_to_retry_with(
    bank, script, attempts, kind
):
    script.attempts = attempts * 2
    with pytest.raises(LastroError) as batch:
        await bank.accounts.batch_transfer(requests=[{"request_id": "a,b"}, {}])
    with pytest.raises(LastroError) as single:
        await bank.accounts.transfer()

    assert (type(batch.value), list(batch.value.request_ids)) == (kind, script.ids()[0])
    assert (type(single.value), [single.value.details["request_id"]]) == (kind, script.ids()[-1])


async def test_the_blocking_client_retries_items_and_leaves_the_callers_requests_alone(script):
    request = pb.TransferRequest(amount_cents=1)
    script.attempts = [[None, OutcomeUnknown()]]

    def use():
        with BlockingBank(script.addresses, timeout_seconds=60) as bank:
            return bank.accounts.batch_transfer(requests=[request, request])

    response = await asyncio.to_thread(use)

    (first, second), (retried,) = script.ids()
    assert first != second == retried
    assert all(result.HasField("response") for result in response.results)
    assert request == pb.TransferRequest(amount_cents=1)


async def test_a_batch_whose_commit_goes_unanswered_moves_its_money_once(own_stack):
    async with own_stack(only=["accounts"]) as stack, stack.bank(timeout_seconds=60) as bank:
        real, env = stack.children["postgres"].address, stack.children["accounts"].env
        async with Proxy(stack.home.address("proxy"), real) as proxy:
            await stack.stop("accounts")
            env["LASTRO_DATABASE_URL"] = env["LASTRO_DATABASE_URL"].replace(real, proxy.address)
            await stack.start("accounts")
            payer, payee = await open_account(bank, 100), await open_account(bank, 0)
            transfer = {"account_id": payer, "to_account_id": payee, "amount_cents": 10}

            proxy.lose_reply_to, proxy.lose_only_after = b"COMMIT", b"TransferSent"
            response = await bank.accounts.batch_transfer(requests=[transfer] * 3)

            assert [result.response.replayed for result in response.results] == [True] * 3
            assert await balance(bank, payee) == (30, 0)
