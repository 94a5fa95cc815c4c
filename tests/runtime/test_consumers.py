import asyncio

import pytest

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1.facts_pb2 import Deposited
from lastro.errors import LastroError, Unavailable
from lastro.facts.v1.facts_pb2 import Fact
from lastro_runtime.consumers.feed import Feed
from lastro_runtime.domain import Command
from lastro_runtime.eventstore.records import Head
from tests.runtime.lab import add, copy
from tests.support import eventually


@pytest.fixture
async def source(log, replica):
    return await replica(log)


@pytest.fixture
async def sink(new_log, replica):
    return await replica(await new_log())


async def reaches(replica, key, cents):
    async def check():
        assert await replica.cents(key) == cents

    await eventually(check)


async def test_two_replicas_of_a_consumer_give_each_fact_one_effect(source, new_log, replica):
    shared_log = await new_log()
    sinks = [await replica(shared_log), await replica(shared_log)]
    for sink in sinks:
        sink.follow(source, {Deposited: copy})

    for n in range(60):
        await source.store.submit(add("k-1", 1, str(n)))
    await source.store.submit(add("k-1", 1000, "last"))

    await reaches(sinks[0], "k-1", 1060)


async def test_an_append_that_commits_late_is_not_skipped(log, replica, sink):
    entered, proceed = asyncio.Event(), asyncio.Event()

    async def dawdle(db, written):
        entered.set()
        await proceed.wait()

    slow, quick = await replica(log, index=dawdle), await replica(log)
    sink.follow(quick, {Deposited: copy})
    late = asyncio.create_task(slow.store.submit(add("k-1", 1, "a")))
    await entered.wait()
    behind = asyncio.create_task(quick.store.submit(add("j-1", 2, "b")))
    await (await replica(log)).store.submit(add("k-2", 3, "c"))
    await reaches(sink, "k-2", 3)

    proceed.set()
    await asyncio.gather(late, behind)

    await reaches(sink, "j-1", 2)
    assert await sink.cents("k-1") == 1


@pytest.mark.parametrize("fault", ["flushed", "trimmed", "down", "garbled"])
async def test_nothing_is_lost_when_redis_is(fault, ledger, source, sink):
    gate = asyncio.Event()

    async def stalled(record, fact):
        await gate.wait()
        return copy(record, fact)

    sink.follow(source, {Deposited: stalled})
    if fault == "down":
        await ledger.kill("valkey", restart=False)
    for n in range(30):
        await source.store.submit(add("k-1", 1, str(n)))
    match fault:
        case "flushed":
            await ledger.flush_redis()
        case "trimmed":
            await source.trim_streams()
        case "garbled":
            await source.service.redis.xadd("lastro:accounts:1", {"chunk": "junk"}, "31-0")

    gate.set()
    await source.store.submit(add("k-1", 100, "last"))

    await reaches(sink, "k-1", 130)
    await ledger.start("valkey")


async def test_what_redis_lost_is_found_while_another_partition_keeps_it_busy(source):
    redis, found = source.service.redis, []

    async def relayed(key, cause):
        position = (await source.store.submit(add(key, 1, cause))).record.position
        await eventually(lambda: redis.xrange(f"lastro:accounts:{key[-1]}", f"{position}-0"))

    await source.trim_streams()
    batches = source.service.feed(ACCOUNTS).follow({1: Head(), 2: Head()})
    await anext(batches)
    await relayed("lost-2", "a")
    await redis.delete("lastro:accounts:2")
    while "lost-2" not in found:
        await relayed("busy-1", str(len(found)))
        found += [record.key for chunk in await anext(batches) for record in chunk.records]

    assert found.count("lost-2") == 1


async def test_a_feed_goes_back_to_redis_for_what_a_routine_check_left(source):
    redis, asked = source.service.redis, []

    async def read_log(places):
        asked.append(dict(places))
        if len(asked) != 2:
            return await source.store.read_chunks(places)
        await source.store.submit(add("k-1", 1, "a"))
        (chunk,) = await source.store.read_chunks(places)
        chunk.complete_time = None
        position = (await source.store.submit(add("k-1", 2, "b"))).record.position
        await eventually(lambda: redis.xrange("lastro:accounts:1", f"{position}-0"))
        return [chunk]

    await source.trim_streams()
    batches = Feed(ACCOUNTS, redis, read_log).follow({1: Head()})
    found = [[r.cause for chunk in await anext(batches) for r in chunk.records] for _ in range(3)]

    assert found == [[], ["a"], ["b"]]
    assert len(asked) == 2


async def test_a_feed_resumes_unaided_after_postgres_crashes(ledger, source, sink):
    sink.follow(source, {Deposited: copy})
    await source.store.submit(add("k-1", 1, "before"))

    await ledger.kill("postgres")
    await eventually(lambda: source.store.submit(add("k-1", 2, "after")))

    await reaches(sink, "k-1", 3)


async def test_a_failing_fact_is_parked_with_its_key_and_redriven_in_order(source, sink):
    broken = {"k-1"}

    def fragile(record, fact):
        if record.key in broken and record.version == 1:
            raise ValueError("a bug")
        return copy(record, fact)

    reactor = sink.follow(source, {Deposited: fragile})
    await source.store.submit_all([add("k-1", 10, "a"), add("k-1", -10, "b"), add("j-1", 5, "c")])
    await reaches(sink, "j-1", 5)
    await source.store.submit_all([add("k-1", 7, "d"), add("j-1", 5, "e")])
    await reaches(sink, "j-1", 10)
    await reactor.parked.redrive()
    parked = await reactor.parked.first_page()
    assert [each.record.cause for each in parked] == ["a", "b", "d"]
    assert "a bug" in parked[0].error

    broken.clear()
    await asyncio.gather(reactor.parked.redrive(), reactor.parked.redrive())

    assert (await sink.cents("k-1"), await reactor.parked.count()) == (7, 0)


async def test_an_outage_is_retried_and_never_parked(source, sink):
    failures = [Unavailable()] * 4

    def flaky(record, fact):
        if failures:
            raise failures.pop()
        return copy(record, fact)

    reactor = sink.follow(source, {Deposited: flaky})
    await source.store.submit(add("k-1", 1, "a"))

    await reaches(sink, "k-1", 1)
    assert await reactor.parked.count() == 0


async def test_a_fact_of_a_newer_release_is_skipped(source, sink):
    sink.follow(source, {Deposited: copy})
    newer = Command(["n-1"], lambda unit: unit.record("n-1", Fact()), cause="a")

    await source.store.submit_all([newer, add("k-1", 1, "b")])

    await reaches(sink, "k-1", 1)


async def test_a_producer_restored_to_an_earlier_point_stops_its_consumer(
    ledger, log, source, sink
):
    reactor = sink.follow(source, {Deposited: copy})
    await source.store.submit(add("k-1", 1, "lost in a restore"))
    await reaches(sink, "k-1", 1)

    async with ledger.superuser(log.name) as db:
        await db.execute("TRUNCATE facts; UPDATE heads SET position = 0, hash = ''")
    await source.store.submit_all([add("k-1", 20, "a"), add("k-1", 300, "b")])

    assert "no longer holds" in await eventually(lambda: reactor.halt_reason)
    assert await sink.cents("k-1") == 1


async def test_a_projection_stops_at_a_fact_that_it_cannot_apply(source):
    async def apply(db, records):
        raise ValueError("a bug")

    source.service.project("view", ACCOUNTS, source.store.database, apply)
    await source.store.submit(add("k-1", 1, "a"))

    assert "a bug" in await eventually(lambda: source.service._consumers[-1].halt_reason)
    assert not await source.store.database.fetch("SELECT * FROM checkpoints WHERE position > 0")


async def test_a_projection_outlives_an_error_of_its_producer(source):
    seen, failures = [], [LastroError("internal error")]
    feed = source.service.feed(ACCOUNTS)

    async def read_log(after):
        if failures:
            raise failures.pop()
        return await source.store.read_chunks(after)

    async def apply(db, records):
        seen.extend(record.cause for record in records)

    feed.read_log = read_log
    source.service.project("view", ACCOUNTS, source.store.database, apply)
    await source.store.submit(add("k-1", 1, "a"))

    assert await eventually(lambda: seen) == ["a"]
