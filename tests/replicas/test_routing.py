"""Three replicas of the ledger under mutual TLS: where calls go, and for whom they act."""

import asyncio
import os
import signal
from functools import partial
from itertools import pairwise
from uuid import uuid4

import pytest

from lastro import Bank
from lastro.accounts.errors import PersonNotAllowed
from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.client.connection import Connection
from lastro.client.headers import CALLER, FORWARDED, PERSON, encode_headers
from lastro.errors import CallerNotAllowed, InvalidRequest, LastroError
from lastro.facts.v1.facts_pb2 import ListPartitionOwnersRequest
from lastro.ids import PARTITIONS
from lastro_runtime.rpc.facts_api import FACTS_SERVICE
from tests.accounts.support import open_in
from tests.support import HOLDER, balance, eventually

REPLICAS = ("accounts", "accounts-2", "accounts-3")
METHODS = pb.DESCRIPTOR.services_by_name["AccountsService"].methods_by_name
POLICY = """[callers]
cli = ["*.*"]
app = ["accounts.Deposit", "accounts.Withdraw", "accounts.Transfer"]
"""


@pytest.fixture(scope="module")
async def stack(own_stack):
    def adjust(plan):
        plan.policy_file.write_text(POLICY)

    async with own_stack(adjust, only=["accounts"], replicas=3, tls=True) as stack:
        yield stack


@pytest.fixture
async def owners(stack, bank):
    return await settled_owners(stack, bank, REPLICAS)


@pytest.fixture(scope="module")
async def accounts(bank):
    """One in each partition, in order."""
    return [await open_in(bank, partition, 1000) for partition in range(PARTITIONS)]


@pytest.fixture
async def app(stack):
    async with Bank(home=stack.home.path, tls_dir=stack.plan.authority.issue("app")) as app:
        yield app.with_options(timeout_seconds=60)


@pytest.fixture
async def plain(stack, app):
    """Any other gRPC client, which knows one replica and nothing of owners."""
    connection = app.session.connections.connect("accounts", stack.children["accounts"].address)
    await connection.ready(60)

    async def call(method, request, headers=None):
        return await connection.call(METHODS[method], request, encode_headers(headers or {}), 60)

    yield call
    await connection.close()


async def settled_owners(stack, bank, names):
    """The name of each partition's owner, once these replicas agree on even shares."""
    by_address = {stack.children[name].address: name for name in names}
    method = FACTS_SERVICE.methods_by_name["ListPartitionOwners"]

    async def ask(address):
        connection = bank.session.connections.connect("accounts", address)
        try:
            await connection.ready(5)
            response = await connection.call(method, ListPartitionOwnersRequest(), (), 5)
        finally:
            await connection.close()
        return [by_address.get(owner.address) for owner in response.owners]

    async def agreed():
        first, *others = await asyncio.gather(*map(ask, by_address))
        shares = [first.count(name) for name in names]
        assert sum(shares) == PARTITIONS and max(shares) - min(shares) <= 1
        assert all(other == first for other in others)
        return first

    return await eventually(agreed)


async def commands_by_replica(stack):
    return {name: await stack.metric(name, "lastro_commands_total") for name in REPLICAS}


async def decided_since(stack, before):
    return {name: now - before[name] for name, now in (await commands_by_replica(stack)).items()}


def deposit(account_id):
    return pb.DepositRequest(request_id=uuid4().hex, account_id=account_id, amount_cents=1)


async def test_any_replica_takes_a_command_to_its_owner(stack, bank, accounts, owners, plain):
    before, singles = await commands_by_replica(stack), list(map(deposit, accounts))

    await asyncio.gather(*(plain("Deposit", single) for single in singles))
    batch = await plain("BatchDeposit", pb.BatchDepositRequest(requests=map(deposit, accounts)))

    assert [result.response.account_id for result in batch.results] == accounts
    assert await decided_since(stack, before) == {name: 2 * owners.count(name) for name in REPLICAS}
    for single in singles:
        asked = {"account_id": single.account_id, "request_id": single.request_id}
        assert (await bank.accounts.get_outcome(**asked)).fact.caller == "app"


async def test_the_client_sends_each_owner_its_own_share(stack, accounts, owners, app, monkeypatch):
    sent, call = {}, Connection.call

    async def noted(self, method, request, *others):
        if method.name == "BatchDeposit":
            sent[self.address] = [item.account_id for item in request.requests]
        return await call(self, method, request, *others)

    monkeypatch.setattr(Connection, "call", noted)
    shares = {stack.children[name].address: [] for name in REPLICAS}
    for account_id, owner in zip(accounts, owners, strict=True):
        shares[stack.children[owner].address].append(account_id)

    async def is_routed(send):
        sent.clear()
        await send()
        assert sent == shares

    def singles():
        calls = (app.accounts.deposit(account_id=each, amount_cents=1) for each in accounts)
        return asyncio.gather(*calls)

    await eventually(lambda: is_routed(singles))
    await is_routed(lambda: app.accounts.batch_deposit(requests=map(deposit, accounts)))


async def test_a_chain_of_transfers_across_owners_keeps_its_order(bank, owners, plain):
    chain = [await open_in(bank, 0, 5)]
    chain += [await open_in(bank, partition) for partition in range(PARTITIONS - 1, 0, -1)]

    def transfers(path):
        return [
            pb.TransferRequest(
                request_id=uuid4().hex, account_id=payer, to_account_id=payee, amount_cents=5
            )
            for payer, payee in pairwise(path)
        ]

    there = await bank.accounts.batch_transfer(requests=transfers(chain))
    back = await plain("BatchTransfer", pb.BatchTransferRequest(requests=transfers(chain[::-1])))

    assert not any(result.HasField("error") for result in [*there.results, *back.results])
    assert await balance(bank, chain[0]) == (5, 0)


async def test_each_item_acts_for_its_own_person_wherever_it_is_decided(accounts, owners, plain):
    people = [HOLDER.tax_id, "39053344705", " ", ""] * 4
    batch = pb.BatchWithdrawRequest(contexts=[{"person": person} for person in people])
    for account_id in accounts:
        batch.requests.add(request_id=uuid4().hex, account_id=account_id, amount_cents=1)

    results = (await plain("BatchWithdraw", batch)).results

    kinds = [type(LastroError.from_status(r.error)) if r.error.code else None for r in results]
    assert kinds == [None, PersonNotAllowed, InvalidRequest, None] * 4


@pytest.mark.parametrize(("headers", "count"), [({PERSON: "39053344705"}, 1), ({}, 2)])
async def test_contexts_cannot_override_a_header_or_leave_an_item_out(
    accounts, plain, headers, count
):
    batch = pb.BatchDepositRequest(requests=[deposit(accounts[0])] * count, contexts=[{}])
    with pytest.raises(InvalidRequest, match="contexts"):
        await plain("BatchDeposit", batch, headers)


async def test_only_a_replica_is_believed_about_whose_call_it_forwards(accounts, plain):
    request = pb.SetLimitRequest(request_id="a", account_id=accounts[0])
    with pytest.raises(CallerNotAllowed, match="app"):
        await plain("SetLimit", request, {CALLER: "cli", FORWARDED: "true"})


async def test_any_replica_reports_the_progress_of_all(stack, bank, accounts, owners):
    await bank.accounts.batch_deposit(requests=map(deposit, accounts))
    await stack.caught_up()

    for _ in REPLICAS:
        progress = await bank.accounts.get_progress()
        own = [each for each in progress.consumers if each.producer == "accounts"]
        assert own and all(each.positions == progress.head_positions for each in own)


@pytest.mark.parametrize(
    "fault", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)]
)
async def test_a_lost_owners_partitions_go_on_under_the_others(
    stack, bank, accounts, owners, plain, fault
):
    victim = stack.children["accounts-3"]
    its_accounts = [
        each for each, name in zip(accounts, owners, strict=True) if name == victim.name
    ]
    victim.wanted = False
    os.kill(victim.pid, fault)
    try:
        deposits = await asyncio.gather(
            *(eventually(partial(plain, "Deposit", deposit(each))) for each in its_accounts)
        )
        await settled_owners(stack, bank, REPLICAS[:2])
    finally:
        await stack.kill(victim.name)
    for done in deposits:
        await bank.accounts.get_balance(account_id=done.account_id, min_version=done.version)
    await stack.start(victim.name)
    await settled_owners(stack, bank, REPLICAS)
