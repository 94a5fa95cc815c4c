"""After a restore, one database may lack transfers that another has recorded as delivered."""

from collections.abc import Collection, Sequence
from functools import partial

import structlog

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.ids import PARTITIONS, partition_of
from lastro_accounts.domain.account import TRANSIT_SUBJECT, Account, OutgoingFact
from lastro_accounts.domain.redelivery import receive_again
from lastro_accounts.domain.transfers import TransferInTransit
from lastro_accounts.store.log_tail import read_since
from lastro_accounts.store.shards import Shards
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.fencing import state
from lastro_runtime.eventstore.writer import Writer
from lastro_runtime.process import repeat

_DELIVERED = ACCOUNTS.select(facts.TransferDelivered)
_CHECK_SECONDS = 0.25

logger = structlog.get_logger()


def lowest_shard(store: Shards, destination: Writer[Account]) -> list[int]:
    """Its owner watches the whole database. Empty if the database has no shard."""
    return sorted(store.partitions_of(destination))[:1]


async def watch(store: Shards, destination: Writer[Account], _owned: Collection[int]) -> None:
    await repeat(partial(_redeliver_if_restored, store, destination), _CHECK_SECONDS)


async def _redeliver_if_restored(store: Shards, destination: Writer[Account]) -> None:
    """It runs after any restore, even one that raised no fence. An interrupted run starts over."""
    fence = destination.fence
    if fence is None or (since := fence.state.unchecked_since) is None:
        return
    fence.require_no_lost_facts()
    restored = fence.state
    await store.find_partitions_of(destination)
    shards = store.partitions_of(destination)
    for source in set(range(PARTITIONS)) - shards:
        async for page in read_since(store, source, since):
            delivered = [
                record
                for record in page
                if _DELIVERED.includes(record) and partition_of(record.counterparty) in shards
            ]
            await _deliver_again(store, destination, delivered)
    async with destination.database.transaction() as db:
        await state.note_checked(db, restored)
    await fence.refresh()


async def _deliver_again(
    store: Shards, destination: Writer[Account], delivered: Sequence[Record]
) -> None:
    commands = []
    for record in delivered:
        sent = await store.read_posting(record.subject.removeprefix(TRANSIT_SUBJECT))
        if sent and isinstance(fact := ACCOUNTS.decode(sent.type, sent.body), OutgoingFact):
            commands.append(receive_again(TransferInTransit.of(sent, fact)))
    if not commands:
        return
    count = 0
    for result in await destination.submit(commands):
        if isinstance(result, Exception):
            raise result
        if not result.replayed:
            count += 1
    if count:
        logger.warning("transfers that a restore had lost were delivered again", count=count)
