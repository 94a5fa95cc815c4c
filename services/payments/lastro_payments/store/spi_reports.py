"""What the SPI has told us, and how fast we have been with it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import asyncpg

from lastro.payments.v1 import resources_pb2 as pb
from lastro_runtime.db.pool import Database

# Which payments each interval is measured on, and the column at which it ends.
_INTERVALS = {
    "order_to_message": (pb.DIRECTION_OUT, "dispatch_time"),
    "order_to_answer": (pb.DIRECTION_IN, "dispatch_time"),
    "order_to_verdict": (pb.DIRECTION_OUT, "verdict_time"),
}


async def notices(database: Database, before: int, limit: int) -> list[asyncpg.Record]:
    query = """SELECT number, hash, type, text, set_aside, record_time FROM notices
               WHERE number < $1 ORDER BY number DESC LIMIT $2"""
    return await database.fetch(query, before, limit)


async def participants(database: Database, after: str, limit: int) -> list[pb.Participant]:
    query = """SELECT ispb, name, direct, active, announce_time FROM participants
               WHERE ispb > $1 ORDER BY ispb LIMIT $2"""
    return [pb.Participant(**row) for row in await database.fetch(query, after, limit)]


async def percentiles(
    database: Database, interval: str, ranks: Sequence[int], start: datetime, end: datetime
) -> tuple[int, Sequence[timedelta] | None]:
    """How many payments were measured, and the time at each rank."""
    direction, column = _INTERVALS[interval]
    (row,) = await database.fetch(
        f"""SELECT count(*),
                   percentile_disc($1::float8[]) WITHIN GROUP (ORDER BY {column} - start_time)
                       AS times
            FROM payments
            WHERE create_time >= $2 AND create_time < $3 AND channel = $4 AND direction = $5
              AND dispatch_time IS NOT NULL AND {column} IS NOT NULL""",
        [rank / 100 for rank in ranks],
        start,
        end,
        pb.CHANNEL_PRIMARY,
        direction,
    )
    return row["count"], row["times"]
