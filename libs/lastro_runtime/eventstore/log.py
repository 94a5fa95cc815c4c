"""The SQL of the log.

The column `heads.owned` says that this database stores the partition. It is not about replicas.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import asyncpg
from msgspec.structs import astuple

from lastro.ids import partition_of
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.domain import EPOCH, Record
from lastro_runtime.eventstore.records import RECORD_COLUMNS, RECORD_FIELDS, RECORD_WIDTH, Head

# For queries that probe by key: planning one over 16 partitions costs more than running it. A plan
# that is kept must not be a scan, chosen while its table was small.
_PROBE_SETTINGS = "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off"
BEGIN_PROBES = f"BEGIN; {_PROBE_SETTINGS}"
BEGIN_SNAPSHOT_PROBES = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_PROBE_SETTINGS}"

Pair = tuple[str, str]
"""A key, with a cause or a subject."""


class Refused(NamedTuple):
    """A row of `refusals`."""

    key: str
    cause: str
    partition: int
    digest: bytes
    status: bytes
    record_time: datetime


class LogStatus(NamedTuple):
    heads: dict[int, Head]
    fence_stage: int
    restore_time: datetime


_FACT = ", ".join(f"fact.{name}" for name in RECORD_FIELDS)
_REFUSAL = ", ".join(f"refusal.{name}" for name in Refused._fields)
_SELECT_STATUS = """SELECT partition, position, hash,
                        (SELECT stage FROM log_state WHERE only_row),
                        (SELECT restore_time FROM log_state WHERE only_row)
                    FROM heads WHERE owned"""


async def read_heads(db: Connection) -> dict[int, Head]:
    """Of the partitions that this database stores."""
    return _heads_in(await db.fetch("SELECT partition, position, hash FROM heads WHERE owned"))


async def read_log_status(db: Connection) -> LogStatus:
    return _status_in(await db.fetch(_SELECT_STATUS))


async def lock_heads(db: Connection, partitions: Collection[int]) -> LogStatus:
    """Those that this database stores. Locking in one order rules out deadlocks."""
    query = f"{_SELECT_STATUS} AND partition = any($1) ORDER BY partition FOR NO KEY UPDATE"
    return _status_in(await db.fetch(query, partitions))


def _heads_in(rows: Sequence[asyncpg.Record]) -> dict[int, Head]:
    return {row["partition"]: Head(row["position"], row["hash"]) for row in rows}


def _status_in(rows: Sequence[asyncpg.Record]) -> LogStatus:
    if not rows:
        return LogStatus({}, 0, EPOCH)
    return LogStatus(_heads_in(rows), rows[0]["stage"], rows[0]["restore_time"])


async def append(db: Connection, records: Sequence[Record]) -> None:
    await db.copy_records_to_table("facts", columns=RECORD_FIELDS, records=map(astuple, records))
    last = {record.partition: record for record in records}.values()
    await db.execute(
        """UPDATE heads SET position = new.position, hash = new.hash
           FROM unnest($1::smallint[], $2::bigint[], $3::bytea[]) new(partition, position, hash)
           WHERE heads.partition = new.partition""",
        *columns((record.partition, record.position, record.hash) for record in last),
    )


async def save_refusals(db: Connection, refusals: Sequence[Refused]) -> None:
    await db.copy_records_to_table("refusals", columns=Refused._fields, records=refusals)


async def find_outcomes(db: Connection, causes: Collection[Pair]) -> dict[Pair, Record | Refused]:
    """What each `(key, cause)` has led to, if anything."""
    if not causes:
        return {}
    # The hash finds the row through `facts_by_cause`, and the text rules out a collision. Joining
    # key and cause keeps the planner off `facts_by_key`, which would walk the key's whole history.
    # Each LATERAL has a LIMIT, which keeps it an index probe whatever the statistics say.
    rows = await db.fetch(
        f"""SELECT {_FACT}, {_REFUSAL}
           FROM unnest($1::smallint[], $2::text[], $3::text[]) asked(partition, key, cause)
           LEFT JOIN LATERAL (
               SELECT {RECORD_COLUMNS} FROM facts
               WHERE partition = asked.partition AND digest <> ''
                 AND hashtextextended(key || cause, 0)
                     = hashtextextended(asked.key || asked.cause, 0)
                 AND key || ' ' || cause = asked.key || ' ' || asked.cause LIMIT 1) fact ON true
           LEFT JOIN LATERAL (
               SELECT {", ".join(Refused._fields)} FROM refusals
               WHERE key = asked.key AND cause = asked.cause LIMIT 1) refusal ON true
           WHERE fact.key IS NOT NULL OR refusal.key IS NOT NULL""",
        *_asked(causes),
    )
    found = map(_outcome_in, rows)
    return {(outcome.key, outcome.cause): outcome for outcome in found}


def _outcome_in(row: asyncpg.Record) -> Record | Refused:
    fact_columns, refusal_columns = row[:RECORD_WIDTH], row[RECORD_WIDTH:]
    return Refused(*refusal_columns) if row["position"] is None else Record(*fact_columns)


async def read_substreams(
    db: Connection, subjects: Collection[Pair]
) -> Mapping[Pair, list[Record]]:
    """The facts of each `(key, subject)`, in order."""
    substreams = defaultdict(list)
    if subjects:
        for row in await db.fetch(
            f"""SELECT {_FACT}
               FROM unnest($1::smallint[], $2::text[], $3::text[]) asked(partition, key, subject),
               LATERAL (
                   SELECT {RECORD_COLUMNS} FROM facts
                   WHERE partition = asked.partition AND subject <> ''
                     AND key = asked.key AND subject = asked.subject ORDER BY version) fact""",
            *_asked(subjects),
        ):
            substreams[row["key"], row["subject"]].append(Record(*row))
    return substreams


async def read_substream_tails(db: Connection, after: Mapping[Pair, int]) -> list[Record]:
    """The facts of each `(key, subject)` after a version, in order. It walks them all."""
    if not after:
        return []
    rows = await db.fetch(
        f"""SELECT {_FACT}
           FROM unnest($1::smallint[], $2::text[], $3::text[], $4::bigint[])
               asked(partition, key, subject, version),
           LATERAL (
               SELECT {RECORD_COLUMNS} FROM facts
               WHERE partition = asked.partition AND subject <> ''
                 AND key = asked.key AND subject = asked.subject AND version > asked.version
               ORDER BY version) fact""",
        *_asked(after),
        list(after.values()),
    )
    return [Record(*row) for row in rows]


async def read_substream_tails_by_key(db: Connection, after: Mapping[Pair, int]) -> list[Record]:
    """The same facts, found by walking what the key has recorded since that version."""
    if not after:
        return []
    # Without `subject <> ''`, the partial index on subjects cannot be chosen.
    rows = await db.fetch(
        f"""SELECT {_FACT}
           FROM unnest($1::smallint[], $2::text[], $3::text[], $4::bigint[])
               asked(partition, key, subject, version),
           LATERAL (
               SELECT {RECORD_COLUMNS} FROM facts
               WHERE partition = asked.partition AND key = asked.key
                 AND version / 100 >= asked.version / 100
                 AND subject = asked.subject AND version > asked.version
               ORDER BY version) fact""",
        *_asked(after),
        list(after.values()),
    )
    return [Record(*row) for row in rows]


async def read_hundreds(db: Connection, starts: Mapping[str, int], count: int) -> list[Record]:
    """For each key, its facts in order whose `version // 100` is in `range(start, start + count)`.

    The index on keys holds versions by the hundred, which makes it a fifth of the size.
    """
    rows = await db.fetch(
        f"""SELECT {_FACT}
           FROM unnest($1::smallint[], $2::text[], $3::bigint[]) asked(partition, key, hundred),
           LATERAL (
               SELECT {RECORD_COLUMNS} FROM facts
               WHERE partition = asked.partition AND key = asked.key
                 AND version / 100 >= asked.hundred AND version / 100 < asked.hundred + $4
               ORDER BY version) fact""",
        *_asked(starts.items()),
        count,
    )
    return [Record(*row) for row in rows]


async def read_hashes(
    db: Connection, partition: int, positions: Collection[int]
) -> dict[int, bytes]:
    if not positions:
        return {}
    rows = await db.fetch(
        f"SELECT position, hash FROM facts WHERE partition = {partition:d} AND position = any($1)",
        positions,
    )
    return {row["position"]: row["hash"] for row in rows}


async def read_range(db: Connection, partition: int, first: int, last: int) -> list[Record]:
    rows = await db.fetch(
        f"""SELECT {RECORD_COLUMNS} FROM facts
            WHERE partition = {partition:d} AND position BETWEEN $1 AND $2 ORDER BY position""",
        first,
        last,
    )
    return [Record(*row) for row in rows]


async def read_from(db: Connection, positions: Mapping[int, int]) -> list[Record]:
    """In each partition, the fact at that position and all that follow it, in order."""
    rows = await db.fetch(
        f"""SELECT {_FACT} FROM unnest($1::smallint[], $2::bigint[]) asked(partition, position),
            LATERAL (
                SELECT {RECORD_COLUMNS} FROM facts
                WHERE partition = asked.partition AND position >= asked.position
                ORDER BY position) fact""",
        *columns(positions.items()),
    )
    return [Record(*row) for row in rows]


def _asked(pairs: Collection[tuple[str, object]]) -> tuple[Sequence[object], ...]:
    keys, others = columns(pairs)
    return [partition_of(key) for key in keys], keys, others
