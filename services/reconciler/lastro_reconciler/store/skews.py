"""Our clocks against the SPI's, measured by every question that it answers."""

from datetime import UTC, datetime

from lastro.payments.v1.facts_pb2 import QueryAnswered
from lastro_reconciler.domain.periods import Period
from lastro_runtime.db.pool import Connection


async def note_sent(db: Connection, query_id: str, send_time: datetime) -> None:
    await db.execute(
        "INSERT INTO sent_queries (query_id, send_time) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        query_id,
        send_time,
    )


async def measure(db: Connection, answer: QueryAnswered, answer_time: datetime) -> None:
    """The SPI's time must lie between the question's leaving and the answer's arrival."""
    start = await db.fetchval(
        """WITH sent AS (DELETE FROM sent_queries WHERE query_id = $1 RETURNING send_time)
           SELECT greatest((SELECT send_time FROM sent),
                           (SELECT ask_time FROM questions WHERE query_id = $1))""",
        answer.query_id,
    )
    if start is None or not answer.HasField("scheme_time"):
        return
    if skew := Period(start, answer_time).distance_to(answer.scheme_time.ToDatetime(UTC)):
        await db.execute(
            """INSERT INTO clock_skews (query_id, answer_time, skew) VALUES ($1, $2, $3)
               ON CONFLICT DO NOTHING""",
            answer.query_id,
            answer_time,
            skew,
        )


async def forget_before(db: Connection, time: datetime) -> None:
    """Measurements since a day before the oldest payment in doubt are kept, however old."""
    await db.execute("DELETE FROM sent_queries WHERE send_time < $1", time)
    await db.execute(
        """DELETE FROM clock_skews WHERE answer_time
               < least($1, (SELECT min(window_open_time) - interval '1 day' FROM doubts))""",
        time,
    )
