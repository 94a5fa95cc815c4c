"""Where each consumer is. A checkpoint moves only in the transaction that holds its effects."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from lastro.errors import Unavailable
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.eventstore.records import Chunk, Head


class Stored(NamedTuple):
    partition: int
    position: int
    hash: bytes
    complete_time: datetime | None


MOVED = "the checkpoint is not where this replica left it"


class RestartFromCheckpoint(Unavailable):
    """{why}; reading again from the stored checkpoint"""


async def lock(db: Connection, consumer: str, partitions: Collection[int]) -> dict[int, Head]:
    rows = await db.fetch(
        """INSERT INTO checkpoints (consumer, partition) SELECT $1, unnest($2::smallint[])
           ON CONFLICT (consumer, partition) DO UPDATE SET consumer = $1
           RETURNING partition, position, hash""",
        consumer,
        sorted(partitions),
    )
    return {row["partition"]: Head(row["position"], row["hash"]) for row in rows}


def went_back(stored: Mapping[int, Head], saved: Mapping[int, Head]) -> bool:
    """Whether this database has lost a checkpoint that we saved, and with it some effects."""
    return any(head.position < saved[partition].position for partition, head in stored.items())


def may_have_forked(stored: Mapping[int, Head], chunks: Sequence[Chunk]) -> bool:
    """Whether a checkpoint lies within these chunks, and they do not show its fact."""
    for chunk in chunks:
        checkpoint = stored[chunk.partition]
        is_within = chunk.after.position <= checkpoint.position <= chunk.end.position
        shown = (Head(record.position, record.hash) for record in chunk.records)
        if is_within and checkpoint != chunk.after and checkpoint not in shown:
            return True
    return False


async def read(db: Connection, consumer: str) -> list[Stored]:
    rows = await db.fetch(
        "SELECT partition, position, hash, complete_time FROM checkpoints WHERE consumer = $1",
        consumer,
    )
    return [Stored(**row) for row in rows]


async def move(db: Connection, consumer: str, offsets: Mapping[int, Head]) -> None:
    """Unlike `save`, in either direction."""
    await db.executemany(
        """INSERT INTO checkpoints (consumer, partition, position, hash) VALUES ($1, $2, $3, $4)
           ON CONFLICT (consumer, partition) DO UPDATE SET position = $3, hash = $4""",
        [(consumer, partition, *head) for partition, head in offsets.items()],
    )


async def save(db: Connection, consumer: str, chunks: Sequence[Chunk]) -> None:
    """Never backwards: another replica may be ahead."""
    await db.execute(
        """UPDATE checkpoints old SET position = new.position, hash = new.hash,
               complete_time = greatest(old.complete_time, new.complete_time)
           FROM unnest($2::smallint[], $3::bigint[], $4::bytea[], $5::timestamptz[])
               new(partition, position, hash, complete_time)
           WHERE consumer = $1 AND old.partition = new.partition
             AND old.position <= new.position""",
        consumer,
        *columns((chunk.partition, *chunk.end, chunk.complete_time) for chunk in chunks),
    )


async def pass_over(db: Connection, consumer: str, chunks: Sequence[Chunk]) -> bool:
    """For chunks that have no effect. False unless each checkpoint was where its chunk begins."""
    moved = await db.fetch(
        """UPDATE checkpoints old SET position = chunk.position, hash = chunk.hash,
               complete_time = greatest(old.complete_time, chunk.complete_time)
           FROM unnest($2::smallint[], $3::bigint[], $4::bytea[], $5::bigint[], $6::bytea[],
                       $7::timestamptz[])
               chunk(partition, after_position, after_hash, position, hash, complete_time)
           WHERE consumer = $1 AND old.partition = chunk.partition
             AND (old.position, old.hash) = (chunk.after_position, chunk.after_hash)
             -- Locked in the order that `lock` uses, so that the two cannot deadlock.
             AND old.partition = any(array(
                 SELECT partition FROM checkpoints WHERE consumer = $1 AND partition = any($2)
                 ORDER BY partition FOR NO KEY UPDATE))
           -- Nothing depends on this commit, so it need not wait for the disk or a standby.
           RETURNING set_config('synchronous_commit', 'off', true)""",
        consumer,
        *columns((each.partition, *each.after, *each.end, each.complete_time) for each in chunks),
    )
    return len(moved) == len(chunks)
