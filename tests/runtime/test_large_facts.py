"""Every read of a log is bounded in bytes, and large facts still arrive whole and in order."""

from functools import partial
from uuid import uuid4

import pytest

from lastro import Bank
from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1.facts_pb2 import Deposited
from lastro_runtime.consumers.feed import Feed, remote_log
from lastro_runtime.consumers.relay import FIELD, stream_name
from lastro_runtime.domain import Command
from lastro_runtime.eventstore import sealed
from lastro_runtime.eventstore.records import Head, decode_chunk
from tests.runtime.lab import copy
from tests.support import eventually

KIB, MIB = 2**10, 2**20


async def deposit(replica, keys, sizes):
    outcomes = await replica.store.submit_all([large(key, size) for key in keys for size in sizes])
    assert all(outcome.record for outcome in outcomes)


def large(key, size_bytes):
    fact = Deposited(memo={"description": "x" * size_bytes})
    return Command([key], lambda unit: unit.record(key, fact, amount_cents=1), cause=uuid4().hex)


async def serve(replica):
    port = await replica.service.server.start("127.0.0.1:0")
    return Bank({"accounts": f"127.0.0.1:{port}"}, retry=False, timeout_seconds=60)


@pytest.mark.parametrize(
    ("keys", "facts_each", "size_bytes"),
    [(["k-1"], 700, 100 * KIB), ([f"k-{n:x}" for n in range(16)], 1, 4200 * KIB)],
    ids=["in one partition", "in one fact of each partition"],
)
async def test_a_consumer_more_than_a_message_behind_catches_up(
    log, replica, keys, facts_each, size_bytes
):
    source = await replica(log)
    await deposit(source, keys, [size_bytes] * facts_each)
    await source.service.redis.flushdb()
    seen = {key: [] for key in keys}

    async with await serve(source) as bank:
        feed = Feed(ACCOUNTS, source.service.redis, remote_log(bank.session, "accounts"))
        async for chunks in feed.follow(dict.fromkeys(range(16), Head())):
            for chunk in chunks:
                for record in chunk.records:
                    seen[record.key].append(record.version)
                assert not (chunk.records and chunk.complete_time) or (
                    chunk.end.position == facts_each
                )
            if sum(map(len, seen.values())) >= len(keys) * facts_each:
                break

    assert seen == {key: list(range(1, facts_each + 1)) for key in keys}


async def test_a_subscriber_gets_large_facts_in_messages_that_a_stock_client_takes(log, replica):
    source = await replica(log)
    await deposit(source, ["k-1"], [20 * KIB] * 300)
    positions = []

    async with await serve(source) as bank:
        async for response in bank.accounts.stream_facts():
            assert response.ByteSize() < 4_000_000
            positions += [fact.position for fact in response.facts]
            if len(positions) >= 300:
                break

    assert positions == list(range(1, 301))


async def test_a_large_commit_goes_to_redis_in_small_entries(log, replica):
    source = await replica(log)
    redis, stream = source.service.redis, stream_name("accounts", 1)

    await deposit(source, ["k-1"], [10 * KIB] * 100 + [MIB, 1])

    await eventually(lambda: redis.xrange(stream, "102-0"))
    entries = [entry[FIELD] for _, entry in await redis.xrange(stream)]
    assert max(map(len, entries)) <= 128 * KIB
    relayed = [record.position for entry in entries for record in decode_chunk(entry).records]
    assert relayed == [*range(1, 101), 102]


async def test_audit_rereads_large_facts_in_parts_that_add_up_to_the_whole(log, replica):
    source = await replica(log)
    await deposit(source, ["k-1"], [100 * KIB] * 200)
    part_sizes = []

    async def read(first, last):
        part = await source.store.read_sealed(1, first, last)
        part_sizes.append(len(part.packed))
        return part

    joined = await sealed.read_in_parts(read, -(2**63), 2**63 - 1)

    assert len(part_sizes) == 3 and max(part_sizes) < 9 * MIB
    async with source.store.database.connection() as db:
        assert joined == await sealed.seal(db, "facts", "max(position) FROM heads")
    assert len((await sealed.read_in_parts(partial(source.store.read_sealed, 1), 2, 3)).facts) == 2


async def test_large_parked_facts_are_listed_in_part_and_all_redriven(new_log, replica):
    source, sink = await replica(await new_log()), await replica(await new_log())
    broken = True

    def fragile(record, fact):
        if broken:
            raise ValueError("a bug")
        return copy(record, fact)

    async def all_parked():
        return await reactor.parked.count() == 30

    reactor = sink.follow(source, {Deposited: fragile})
    await deposit(source, ["k-1"], [100 * KIB] * 30)
    await eventually(all_parked)

    assert [each.record.version for each in await reactor.parked.first_page()] == list(range(1, 12))
    broken = False
    await reactor.parked.redrive()
    assert (await sink.cents("k-1"), await reactor.parked.count()) == (30, 0)
