"""Replicas of the toy service, sharing one log's partitions."""

import asyncio
from collections import Counter

import pytest

from lastro.accounts.v1.facts_pb2 import Deposited
from lastro_runtime.scheduling.balancer import Balancer, fair_share
from lastro_runtime.scheduling.cancellation import uninterrupted
from lastro_runtime.scheduling.ownership import ALL_PARTITIONS, Assignment
from tests.runtime.lab import add, copy
from tests.support import eventually


def owned(replica):
    return replica.service.ownership.partitions


async def balanced(replicas):
    def check():
        shares = sorted(len(owned(each)) for each in replicas)
        assert sorted(p for each in replicas for p in owned(each)) == sorted(ALL_PARTITIONS)
        assert shares[-1] - shares[0] <= 1

    await eventually(check)
    return [owned(each) for each in replicas]


@pytest.mark.parametrize("members", range(1, 20))
def test_shares_are_even_and_a_newcomer_raises_nobodys(members):
    shares = [fair_share(16, members, seniority) for seniority in range(members)]
    assert (sum(shares), max(shares) - min(shares) <= 1) == (16, True)
    assert all(fair_share(16, members + 1, age) <= share for age, share in enumerate(shares))


async def test_only_a_newcomers_share_moves_and_then_nothing_does(log, replica, monkeypatch):
    replicas = [await replica(log) for _ in range(3)]
    before = await balanced(replicas)

    replicas.append(await replica(log))
    after = await balanced(replicas)
    assert all(now <= earlier for earlier, now in zip(before, after, strict=False))

    rounds, changes, rebalance = Counter(), [], Balancer._rebalance

    async def counted(self, *arguments):
        rounds[self] += 1
        return await rebalance(self, *arguments)

    monkeypatch.setattr(Balancer, "_rebalance", counted)
    for each in replicas:
        each.service.ownership.observers.append(lambda: changes.append(list(map(owned, replicas))))
    await eventually(lambda: len(rounds) == 4 and min(rounds.values()) >= 3)
    assert all(change == after for change in changes)


async def test_a_replica_that_stops_finishes_its_step_before_another_starts(log, replica):
    events, proceed = [], asyncio.Event()
    first, second = await replica(log), await replica(log)
    await balanced([first, second])
    leader, follower = (first, second) if 0 in owned(first) else (second, first)

    async def step():
        events.append("step began")
        await proceed.wait()
        events.append("step ended")

    async def take_over():
        events.append("taken over")

    leader.service.spawn_on_leader("job", lambda: uninterrupted(step()))
    follower.service.spawn_on_leader("job", take_over)
    await eventually(lambda: bool(events))
    stopping = asyncio.create_task(leader.service.stop())
    await eventually(lambda: not owned(leader))
    proceed.set()
    await stopping

    await balanced([follower])
    await eventually(lambda: len(events) == 3)
    assert events == ["step began", "step ended", "taken over"]


async def test_a_replica_that_loses_its_session_stops_its_work_and_joins_again(
    ledger, log, replica
):
    only, runs = await replica(log), []

    async def work(partitions):
        runs.append(asyncio.current_task())
        await asyncio.Event().wait()

    only.service.spawn_for_owned("work", work)
    await eventually(lambda: bool(runs))
    async with ledger.superuser(log.name) as db:
        await db.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1",
            only.service.ownership.address,
        )

    await eventually(lambda: len(runs) == 2)
    assert runs[0].cancelled()
    assert owned(only) == ALL_PARTITIONS


async def test_each_fact_is_handled_only_by_its_partitions_owner(log, new_log, replica):
    source, shared_log = await replica(log), await new_log()
    sinks = [await replica(shared_log), await replica(shared_log)]
    shares, seen = await balanced(sinks), [set(), set()]
    for sink, partitions in zip(sinks, seen, strict=True):
        sink.follow(source, {Deposited: lambda record, _, p=partitions: p.add(record.partition)})

    await source.store.submit_all([add(f"k-{p:x}", 1, "a") for p in ALL_PARTITIONS])

    await eventually(lambda: sum(map(len, seen)) >= 16)
    assert seen == shares


async def test_two_replicas_that_both_believe_they_own_a_partition_lose_and_double_nothing(
    log, new_log, replica
):
    source, shared_log = await replica(log), await new_log()
    sinks, handled = [await replica(shared_log), await replica(shared_log)], Counter()
    for sink in sinks:
        await sink.service.ownership.assign("a mistake", Assignment(ALL_PARTITIONS))

        def count_and_copy(record, fact, sink=sink):
            handled[sink] += 1
            return copy(record, fact)

        sink.follow(source, {Deposited: count_and_copy})

    for number in range(60):
        retried = [sink.store.submit(add("k-1", 100, f"direct {number}")) for sink in sinks]
        await asyncio.gather(source.store.submit(add("k-1", 1, str(number))), *retried)
    await source.store.submit(add("k-1", 1_000_000, "last"))

    async def has_the_last():
        return await sinks[0].cents("k-1") >= 1_000_000

    await eventually(has_the_last)
    assert [await sink.cents("k-1") for sink in sinks] == [1_006_060] * 2
    assert all(handled[sink] for sink in sinks)


async def test_a_read_is_answered_while_its_head_row_is_held(ledger, log, replica):
    writer, other = await replica(log), await replica(log)
    await writer.store.submit(add("k-1", 7, "a"))
    async with ledger.superuser(log.name) as db, db.transaction():
        await db.execute("SELECT FROM heads FOR UPDATE")

        assert [await writer.cents("k-1"), await other.cents("k-1")] == [7, 7]


async def test_a_read_sees_what_another_replica_wrote_over_its_cache(log, replica):
    first, second = await replica(log), await replica(log)
    await first.store.submit(add("k-1", 7, "a"))
    await second.store.submit(add("k-1", 5, "b"))

    assert await first.store.read_states(["k-1", "k-2"]) == {"k-1": 12, "k-2": 0}


async def test_a_cache_follows_another_replicas_writes_without_loading_anew(
    log, replica, monkeypatch
):
    first, second = await replica(log), await replica(log)
    await first.store.submit(add("k-1", 7, "a"))
    await second.store.submit(add("k-1", 5, "b"))
    monkeypatch.delattr("lastro_runtime.eventstore.log.read_hundreds")

    await first.store.submit(add("k-1", -12, "c"))

    assert await first.cents("k-1") == 0


@pytest.mark.parametrize(
    ("advertised", "found"), [("0.0.0.0:7", "127.0.0.1:7"), ("::1:7", "[::1]:7")]
)
async def test_a_replica_is_found_at_an_address_that_can_be_dialled(
    log, replica, advertised, found
):
    ownership = (await replica(log, address=advertised)).service.ownership

    await eventually(lambda: ownership.address == found)


@pytest.mark.slow
async def test_a_replica_that_stalls_in_the_middle_of_a_copy_loses_its_locks(log, replica):
    copying = asyncio.Event()

    async def never_finish(db, written):
        async def rows():
            copying.set()
            await asyncio.Event().wait()
            yield

        await db.copy_records_to_table("snapshots", columns=["key"], records=rows())

    stalled, other = await replica(log, index=never_finish), await replica(log)
    # A paused process would neither hang up by itself, nor end its own session.
    stalled.store.database._drop = stalled.store.database._stalled.suspect = lambda _: None
    stuck = asyncio.create_task(stalled.store.submit(add("k-1", 1, "a")))
    await copying.wait()

    await other.store.submit(add("k-1", 2, "b"))

    assert await other.cents("k-1") == 2
    stuck.cancel()
