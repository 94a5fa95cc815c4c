"""Moving a partition of a log to another database, while the service runs.

Nearly everything is copied while the source still takes writes. Then the source gives the
partition up, and only afterwards does the target take it: it never has two owners, and a move that
is interrupted at any point is finished by asking for it again.
"""

from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

from lastro.errors import ForkedHistory, Rejected
from lastro_runtime.db.admin import Report, connect_all, execute_between_writes, pipe
from lastro_runtime.db.pool import Connection
from lastro_runtime.eventstore import log

_FACTS_PER_COPY = 50_000
_FACTS_TO_PAUSE_FOR = 2_000
_OF_CONSUMERS = ("parked", "postponed", "checkpoints")
_BESIDE_THE_LOG = ("refusals", "snapshots", "thread_snapshots", *_OF_CONSUMERS)


class Placement(NamedTuple):
    shard: int
    database: int
    """Its place in the list of URLs, from 1."""
    fact_count: int
    moving: bool


class Move(NamedTuple):
    shard: int
    from_database: int
    to_database: int
    fact_count: int
    pause_seconds: float


async def read_placements(databases: Sequence[Connection]) -> list[Placement]:
    query = "SELECT partition, position, NOT owned FROM heads WHERE owned OR moving_to <> ''"
    found = [
        Placement(partition, number, position, moving)
        for number, db in enumerate(databases, start=1)
        for partition, position, moving in await db.fetch(query)
    ]
    # A source that has yet to be cleared gives way to the new owner.
    return sorted({p.shard: p for p in sorted(found, key=lambda p: not p.moving)}.values())


async def move_shard(owner_urls: Sequence[str], shard: int, to: int, report: Report) -> Move:
    async with connect_all(owner_urls) as databases:
        for db in databases:
            if not await db.fetchval("SELECT pg_try_advisory_lock(hashtext('move'), $1)", shard):
                raise Rejected(f"shard {shard} is already being moved")
        target, names = databases[to - 1], [await _name(db) for db in databases]
        placement = next((p for p in await read_placements(databases) if p.shard == shard), None)
        if placement is None:
            raise Rejected(f"none of these databases has shard {shard}")
        source, pause_seconds = databases[placement.database - 1], 0.0
        if placement.moving and await _destination(source, shard) not in names:
            raise Rejected(f"shard {shard} was being moved to a database that is not among these")

        if source is target:
            await source.execute(
                "UPDATE heads SET owned = true, moving_to = '' WHERE partition = $1", shard
            )
        else:
            pause_seconds = await _hand_over(source, target, names[to - 1], shard, report)
        for db in databases:
            if db is not target:
                await _clear(db, shard)
        fact_count = (await log.read_heads(target))[shard].position
        return Move(shard, placement.database, to, fact_count, pause_seconds)


async def _hand_over(
    source: Connection, target: Connection, target_name: str, shard: int, report: Report
) -> float:
    """Returns for how long the shard took no writes."""
    await _copy_facts(source, target, shard, report)
    # The oldest running transaction. Only refusals written from it on are copied in the pause.
    horizon = await source.fetchval("SELECT pg_snapshot_xmin(pg_current_snapshot())::xid::text")
    async with target.transaction():
        for table in _BESIDE_THE_LOG:
            await target.execute(f"DELETE FROM {table} WHERE partition = $1", shard)
        await _copy_rows(source, target, "refusals", shard)
        await _copy_rows(source, target, "snapshots", shard)
        await _copy_rows(source, target, "thread_snapshots", shard)
    while await _copy_facts(source, target, shard, report) > _FACTS_TO_PAUSE_FOR:
        pass

    paused = perf_counter()
    ((position, last_hash),) = await source.fetch(
        """UPDATE heads SET owned = false, moving_to = $2 WHERE partition = $1
           RETURNING position, hash""",
        shard,
        target_name,
    )
    await _copy_facts(source, target, shard, report)
    restore_time = await source.fetchval("SELECT restore_time FROM log_state")
    async with target.transaction():
        # If the source was ever restored, the shard may lack older facts wherever it goes.
        await target.execute(
            "UPDATE log_state SET restore_time = greatest(restore_time, $1)", restore_time
        )
        await _copy_rows(source, target, "refusals", shard, f"age(xmin) <= age('{horizon}'::xid)")
        for table in _OF_CONSUMERS:
            await target.execute(f"DELETE FROM {table} WHERE partition = $1", shard)
            await _copy_rows(source, target, table, shard)
        await target.execute(
            """UPDATE heads SET position = $2, hash = $3, owned = true, moving_to = ''
               WHERE partition = $1""",
            *(shard, position, last_hash),
        )
    return round(perf_counter() - paused, 3)


async def _copy_facts(source: Connection, target: Connection, shard: int, report: Report) -> int:
    """Those that the target lacks. Returns how many."""
    table = f"facts_{shard}"
    start: int = await target.fetchval(f"SELECT coalesce(max(position), 0) FROM {table}")
    end: int = await source.fetchval("SELECT position FROM heads WHERE partition = $1", shard)
    ours, theirs = [await log.read_range(db, shard, start, start) for db in (source, target)]
    if ours != theirs:
        raise ForkedHistory(f"the target holds another history of shard {shard}")
    columns = await _columns_of(source, table)
    for done in range(start, end, _FACTS_PER_COPY):
        last = min(done + _FACTS_PER_COPY, end)
        rows = f"{table} WHERE position > {done} AND position <= {last}"
        await pipe(source, f"SELECT {', '.join(columns)} FROM {rows}", target, table, columns)
        report(last, end)
    return end - start


async def _copy_rows(
    source: Connection, target: Connection, table: str, shard: int, condition: str = "true"
) -> None:
    columns = await _columns_of(source, table)
    listed = ", ".join(columns)
    await target.execute(f"CREATE TEMP TABLE incoming (LIKE {table} INCLUDING DEFAULTS)")
    query = f"SELECT {listed} FROM {table} WHERE partition = {shard} AND {condition}"
    await pipe(source, query, target, "incoming", columns)
    await target.execute(
        f"INSERT INTO {table} ({listed}) SELECT {listed} FROM incoming ON CONFLICT DO NOTHING"
    )
    await target.execute("DROP TABLE incoming")


async def _columns_of(db: Connection, table: str) -> list[str]:
    """As the database has them, so that a move keeps a column that a newer release added."""
    rows = await db.fetch(
        """SELECT attname FROM pg_attribute
           WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped""",
        table,
    )
    return [row["attname"] for row in rows]


async def _clear(db: Connection, shard: int) -> None:
    """Remove what a move, finished or abandoned, left in a database that is not the owner."""
    await execute_between_writes(db, f"TRUNCATE facts_{shard}")
    async with db.transaction():
        for table in _BESIDE_THE_LOG:
            await db.execute(f"DELETE FROM {table} WHERE partition = $1", shard)
        await db.execute(
            """UPDATE heads SET position = 0, hash = '', moving_to = ''
               WHERE partition = $1 AND NOT owned""",
            shard,
        )


async def _name(db: Connection) -> str:
    """The same on every route to a database, and after a standby has taken over."""
    query = "SELECT system_identifier || '/' || current_database() FROM pg_control_system()"
    return str(await db.fetchval(query))


async def _destination(db: Connection, shard: int) -> str:
    return str(await db.fetchval("SELECT moving_to FROM heads WHERE partition = $1", shard))
