"""The SQL of postponed facts: a queue for each consumer and destination shard."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from lastro.ids import PARTITIONS
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Record


class Oldest(NamedTuple):
    """The first fact of one partition that waits for one destination."""

    destination: int
    partition: int
    position: int
    record_time: datetime


async def add(db: Connection, consumer: str, facts: Sequence[tuple[int, Record]]) -> None:
    """Each is a destination, and the fact that waits for it."""
    await db.copy_records_to_table(
        "postponed",
        columns=("consumer", "destination", "partition", "position", "record_time", "record"),
        records=[
            (consumer, to, r.partition, r.position, r.record_time, msgspec.msgpack.encode(r))
            for to, r in facts
        ],
    )


async def read(
    db: Connection, consumer: str, destination: int, partitions: Collection[int], limit: int
) -> list[Record]:
    rows = await db.fetch(
        """SELECT record FROM postponed
           WHERE consumer = $1 AND destination = $2
             AND partition IN (SELECT partition FROM heads WHERE owned) AND partition = any($4)
           ORDER BY partition, position LIMIT $3""",
        *(consumer, destination, limit, partitions),
    )
    return [msgspec.msgpack.decode(row["record"], type=Record) for row in rows]


async def take(
    db: Connection, consumer: str, destination: int, records: Collection[Record]
) -> set[tuple[int, int]]:
    """Remove these. Returns the `(partition, position)` of those that were still there."""
    rows = await db.fetch(
        """DELETE FROM postponed WHERE consumer = $1 AND destination = $2
             AND (partition, position) IN (SELECT unnest($3::smallint[]), unnest($4::bigint[]))
           RETURNING partition, position""",
        consumer,
        destination,
        [record.partition for record in records],
        [record.position for record in records],
    )
    return {(row["partition"], row["position"]) for row in rows}


async def read_oldest(db: Connection, consumer: str, partitions: Collection[int]) -> list[Oldest]:
    """One probe for each queue and partition, however many facts wait."""
    rows = await db.fetch(
        """SELECT oldest.destination, oldest.partition, oldest.position, oldest.record_time
           FROM heads, generate_series(0, $2::integer - 1) shard, LATERAL (
               SELECT destination, partition, position, record_time FROM postponed
               WHERE consumer = $1 AND destination = shard AND partition = heads.partition
               ORDER BY position LIMIT 1) oldest
           WHERE heads.owned AND heads.partition = any($3)""",
        consumer,
        PARTITIONS,
        partitions,
    )
    return [Oldest(**dict(row)) for row in rows]
