"""Two replicas, each given one of the two databases."""

import asyncio

import pytest
from msgspec import msgpack

from lastro import Bank
from lastro.accounts import errors
from lastro.accounts.v1.accounts_pb2 import DepositRequest
from lastro.accounts.v1.peers_pb2 import ListShardsRequest
from lastro.errors import CallerNotAllowed, LastroError, Transient
from lastro.facts.v1.facts_pb2 import ReadSealedFactsRequest
from lastro_accounts.store.peers import PEERS_SERVICE
from lastro_runtime.eventstore.shard_moves import move_shard
from lastro_runtime.rpc.facts_api import FACTS_SERVICE
from tests.accounts.support import ending_of, open_in, statement, traffic
from tests.support import balance

pytestmark = pytest.mark.slow


def one_database_each(plan):
    first, second = plan.programs["accounts"], plan.programs["accounts-2"]
    urls = plan.stores["accounts"].urls("app")
    for replica, url, peer in zip((first, second), urls, (second, first), strict=True):
        replica.env |= {"LASTRO_DATABASE_URL": url, "LASTRO_PEERS": peer.address}


@pytest.fixture(scope="module")
async def halves(own_stack):
    options = {"only": ["accounts"], "databases": 2, "replicas": 2, "tls": True}
    async with own_stack(one_database_each, **options) as stack:
        yield stack


@pytest.fixture(scope="module")
async def even(halves):
    """A client of only the replica that has the even shards."""
    address = halves.children["accounts"].address
    async with Bank({"accounts": address}, home=halves.home.path, timeout_seconds=60) as bank:
        yield bank


async def test_any_call_reaches_the_replica_that_has_its_shard(even):
    ledger, here, there = even.accounts, await open_in(even, 0), await open_in(even, 1, 50)
    sent = await ledger.transfer(account_id=there, to_account_id=here, amount_cents=20)
    await ending_of(even, sent)
    await ending_of(even, await ledger.reverse_posting(account_id=here, posting_id=sent.posting_id))
    assert [entry.balance_cents for entry in await statement(even, there)] == [50, 30, 50]

    await ledger.place_hold(account_id=there, amount_cents=5, request_id="h")
    await ledger.deposit(account_id=here, amount_cents=1, request_id="d")
    caller = (await ledger.get_outcome(account_id=here, request_id="d")).fact.caller
    assert caller not in ("", "accounts")
    assert (await ledger.get_outcome(account_id=there, request_id="h")).fact.caller == caller
    with pytest.raises(errors.PersonNotAllowed):
        await even.with_options(person="x").accounts.withdraw(account_id=there, amount_cents=1)
    assert await balance(even, there) == (50, 5)


async def test_not_even_an_operator_may_call_what_replicas_call_each_other(even):
    with pytest.raises(CallerNotAllowed):
        await even.session.call(
            "accounts", PEERS_SERVICE.methods_by_name["ListShards"], ListShardsRequest()
        )


async def test_a_number_is_unique_across_replicas(even):
    await open_in(even, 0, number="77")
    with pytest.raises(errors.NumberTaken):
        await open_in(even, 1, number="77")


async def test_one_replica_streams_the_facts_of_all_shards(even):
    wanted = set(await asyncio.gather(*(open_in(even, shard) for shard in (2, 3))))
    async for response in even.accounts.stream_facts(types=["AccountOpened"]):
        if not (wanted := wanted - {fact.key for fact in response.facts}):
            break
    assert not wanted, "the stream ended without these accounts"


async def test_one_replica_shows_an_auditor_the_stored_facts_of_all_shards(halves, even):
    read = FACTS_SERVICE.methods_by_name["ReadSealedFacts"]
    request = ReadSealedFactsRequest(partition=5, first=1, last=5000)
    address, tls_dir = halves.children["accounts"].address, halves.plan.authority.issue("audit")
    account = await open_in(even, 5)
    async with Bank({"accounts": address}, tls_dir=tls_dir, timeout_seconds=60) as audit:
        facts = (await audit.session.call("accounts", read, request)).facts
    assert any(account.encode() in fact for fact in msgpack.decode(facts))


async def test_money_is_conserved_while_a_shard_moves_between_replicas(halves):
    urls = halves.plan.stores["accounts"].urls("owner")
    async with halves.bank(timeout_seconds=60) as bank, traffic(halves, bank):
        await move_shard(urls, 14, 2, print)


async def test_while_a_replica_is_down_only_its_part_of_a_batch_fails(halves, even):
    accounts = [await open_in(even, shard) for shard in (1, 0, 3)]
    await halves.stop("accounts-2")
    requests = [DepositRequest(account_id=account, amount_cents=1) for account in accounts]
    once = even.with_options(retry=False).accounts
    results = (await once.batch_deposit(requests=requests)).results
    assert results[1].response.account_id == accounts[1]
    assert all(isinstance(LastroError.from_status(r.error), Transient) for r in results[::2])
