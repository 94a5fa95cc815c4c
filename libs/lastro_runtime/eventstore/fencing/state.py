"""What a database says of its own log: whether it is fenced, and when it was last restored."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

import msgspec

from lastro.facts.v1.recovery_pb2 import Testimony
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import EPOCH
from lastro_runtime.eventstore.records import Head

_THIS_DATABASE = """(SELECT system_identifier || '/' || oid FROM pg_control_system(), pg_database
                     WHERE datname = current_database())"""


class Stage(IntEnum):
    OPEN = 0
    FENCED = 1
    """Nothing is appended, except by recovery."""
    RESUMED = 2
    """Reactions and timers run. New requests are refused, or they could spend money twice."""


class LogState(NamedTuple):
    stage: Stage = Stage.OPEN
    reason: str = ""
    restore_time: datetime = EPOCH
    unchecked_since: datetime | None = None
    """Other databases of this log may have acted on facts of this one after then, which it lost."""


class Evidence(NamedTuple):
    """What a fence was raised on. It is stored, since a witness may only have had it in memory."""

    heads: dict[int, int]
    """Where each partition ended. Whatever follows came from recovery."""
    testimonies: list[Testimony]


async def read_state(db: Connection) -> LogState:
    (row,) = await db.fetch("SELECT stage, reason, restore_time, unchecked_since FROM log_state")
    return LogState(Stage(row["stage"]), row["reason"], row["restore_time"], row["unchecked_since"])


async def read_evidence(db: Connection, *, lock: bool = False) -> Evidence:
    stored = await db.fetchval(f"SELECT evidence FROM log_state {'FOR UPDATE' if lock else ''}")
    if stored is None:
        return Evidence({}, [])
    heads, testimonies = msgspec.msgpack.decode(stored, type=tuple[dict[int, int], list[bytes]])
    return Evidence(heads, [Testimony.FromString(each) for each in testimonies])


async def raise_fence(
    db: Connection,
    reason: str,
    heads: Mapping[int, Head],
    testimonies: Sequence[Testimony],
    now: datetime,
) -> None:
    """Inside a transaction. A fence that is already up keeps its reason, and gains the evidence."""
    earlier = await read_evidence(db, lock=True)
    positions = {partition: head.position for partition, head in heads.items()} | earlier.heads
    known = {(t.witness, t.partition, t.position): t for t in (*testimonies, *earlier.testimonies)}
    evidence = positions, [each.SerializeToString() for each in known.values()]
    await db.execute(
        """UPDATE log_state SET stage = $1, evidence = $3,
               reason = CASE WHEN stage = $1 THEN reason ELSE $2 END""",
        *(Stage.FENCED, reason, msgspec.msgpack.encode(evidence)),
    )
    await _note_time(db, now)


async def resume(db: Connection, now: datetime) -> None:
    await db.execute(
        """UPDATE log_state SET stage = $1, restore_time = greatest(restore_time, $3)
           WHERE stage = $2""",
        *(Stage.RESUMED, Stage.FENCED, now),
    )


async def lift(db: Connection) -> None:
    await db.execute(
        "UPDATE log_state SET stage = $1, reason = '', evidence = NULL WHERE stage = $2",
        *(Stage.OPEN, Stage.RESUMED),
    )


async def may_be_restored(db: Connection) -> bool:
    """Whether the unlogged table `continuity` no longer names this database.

    That is so after a restore or a promotion. A crash empties it too, and so cannot be told from a
    start on a disk snapshot.
    """
    return not await db.fetchval(f"SELECT true FROM continuity WHERE database = {_THIS_DATABASE}")


async def note_restore(db: Connection, now: datetime) -> None:
    """Inside a transaction."""
    await _note_time(db, now)
    await db.execute("DELETE FROM continuity")
    await db.execute(f"INSERT INTO continuity (database) VALUES ({_THIS_DATABASE})")


async def note_checked(db: Connection, checked: LogState) -> None:
    """Unless the log has been restored again meanwhile."""
    query = "UPDATE log_state SET unchecked_since = NULL WHERE restore_time = $1"
    await db.execute(query, checked.restore_time)


async def _note_time(db: Connection, now: datetime) -> None:
    """Sets the restore time. Any lost facts came after the newest kept one: `unchecked_since`."""
    await db.execute(
        """UPDATE log_state SET restore_time = greatest(restore_time, $1),
               unchecked_since = least(unchecked_since, (
                   SELECT coalesce(max(last.record_time), 'epoch') FROM heads, LATERAL (
                       SELECT record_time FROM facts WHERE facts.partition = heads.partition
                       AND facts.position = heads.position LIMIT 1) last))""",
        now,
    )
