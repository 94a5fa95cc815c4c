"""The end of a shard's log, wherever the shard is, for the rare jobs that must see all of it."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta

from lastro.errors import ShardUnavailable
from lastro_accounts.domain.account import Account
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.bisection import last_where
from lastro_runtime.eventstore.records import Head
from lastro_runtime.eventstore.store import EventStore

_CLOCK_SKEW = timedelta(minutes=1)


async def read_since(
    store: EventStore[Account], shard: int, since: datetime
) -> AsyncIterator[list[Record]]:
    """The facts recorded since then, a page at a time. It starts early, since clocks differ."""

    async def fact_at(position: int) -> Record:
        if record := await store.read_fact(store.catalog.fact_id(shard, position)):
            return record
        raise ShardUnavailable(partition=shard)

    async def is_earlier(position: int) -> bool:
        return (await fact_at(position)).record_time < since - _CLOCK_SKEW

    if (head := (await store.read_heads()).get(shard)) is None:
        raise ShardUnavailable(partition=shard)
    start = await last_where(is_earlier, 0, head.position)
    offset = Head(start, (await fact_at(start)).hash) if start else Head()
    while offset.position < head.position:
        if not (chunks := await store.read_chunks({shard: offset})):
            raise ShardUnavailable(partition=shard)
        yield chunks[0].records
        offset = chunks[0].end
