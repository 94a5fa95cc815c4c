import asyncio
from contextlib import suppress

import pytest

from lastro.accounts.catalog import ACCOUNTS
from lastro_runtime.consumers.feed import Feed
from lastro_runtime.consumers.relay import connect_redis
from lastro_runtime.eventstore import records
from lastro_runtime.eventstore.records import Head
from tests.runtime.lab import add


@pytest.mark.parametrize("turns", range(1, 8))
async def test_a_follower_ends_at_whatever_turn_of_the_loop_it_is_cancelled(turns, log, replica):
    source = await replica(log)
    await source.service.redis.ping()  # Connected, so that the next turns are those of a read.
    batches = source.service.feed(ACCOUNTS).follow({1: Head()})
    await anext(batches)
    waiting = asyncio.ensure_future(anext(batches))
    for _ in range(turns):
        await asyncio.sleep(0)

    waiting.cancel()

    with pytest.raises(asyncio.CancelledError):
        await waiting


async def test_a_redis_that_never_answers_is_given_up_for_the_log(log, replica):
    async def ignore(reader, writer):
        with suppress(ConnectionError):
            await reader.read()
        writer.close()

    source = await replica(log)
    async with (
        await asyncio.start_server(ignore, "127.0.0.1", 0) as mute,
        connect_redis(f"redis://127.0.0.1:{mute.sockets[0].getsockname()[1]}") as redis,
    ):
        batches = Feed(ACCOUNTS, redis, source.store.read_chunks).follow({1: Head()})
        await anext(batches)
        await source.store.submit(add("k-1", 7, "a"))

        (chunk,) = await anext(batches)

    assert [record.amount_cents for record in chunk.records] == [7]


async def test_a_follower_does_not_decode_the_types_that_it_skips(log, replica, monkeypatch):
    decoded, decode = [], records._decode_record
    monkeypatch.setattr(records, "_decode_record", lambda raw: decoded.append(raw) or decode(raw))
    source = await replica(log)
    batches = source.service.feed(ACCOUNTS).follow({1: Head()}, skipped_types={"Deposited"})
    await anext(batches)
    await source.store.submit_all([add("k-1", 1, str(number)) for number in range(50)])

    (chunk,) = await anext(batches)

    assert (chunk.end.position, len(chunk.records), len(decoded)) == (50, 1, 1)
