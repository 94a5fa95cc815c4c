"""Payments whose outcome is unknown, and what has been heard of each."""

from datetime import datetime, timedelta

from lastro.brasilia import BRASILIA
from lastro.payments.v1.facts_pb2 import QueryAnswered
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.domain.evidence import Doubt, ListEvidence
from lastro_reconciler.domain.periods import Period
from lastro_reconciler.domain.questions import for_entry
from lastro_reconciler.domain.thresholds import Attempts
from lastro_runtime.db.pool import Database

PAGE = 1000
_SHOWN = "payment_id counterparty reference account_id amount_cents doubt_time window_close_time"
UNDECIDED = "doubts LEFT JOIN cases USING (payment_id) WHERE concluded IS NOT TRUE"
MAX_SKEW = timedelta(hours=1)
"""Past this, no list is fetched for a payment: its window could be anywhere."""

# The SPI is asked for a balance at least every two minutes, so ten always hold a measurement.
# A midnight bounds a list as a balance does, because its balance can be asked for afterwards.
_LOAD = f"""
    WITH page AS (SELECT * FROM {UNDECIDED} AND payment_id > $1 ORDER BY payment_id LIMIT {PAGE})
    SELECT page.*, skew, skew_time,
           greatest((SELECT max(balance_time) FROM balances WHERE balance_time <= earliest),
                    date_trunc('day', earliest, '{BRASILIA.key}')) AS start_time,
           least((SELECT min(balance_time) FROM balances WHERE balance_time >= latest),
                 (date_trunc('day', latest AT TIME ZONE '{BRASILIA.key}') + interval '1 day')
                     AT TIME ZONE '{BRASILIA.key}') AS end_time
    FROM page,
    LATERAL (SELECT coalesce(max(skew), '0') AS skew, max(answer_time + skew) AS skew_time
             FROM clock_skews
             WHERE skew > $2 AND answer_time >= window_open_time - interval '10 minutes'
               AND answer_time <= greatest(window_close_time, $3) + interval '10 minutes') measured,
    LATERAL (SELECT window_open_time - $2 - skew AS earliest,
                    window_close_time + $2 + skew AS latest) widened
    ORDER BY payment_id"""


async def load(database: Database, after: str, margin: timedelta, now: datetime) -> list[Doubt]:
    """`margin` is the clock skew that is allowed for even when none has been measured."""
    rows = await database.fetch(_LOAD, after, margin, now)
    doubts = {
        row["payment_id"]: Doubt(
            payment_id=row["payment_id"],
            counterparty=row["counterparty"],
            reference=row["reference"],
            copy_count=row["copy_count"],
            doubt_time=row["doubt_time"],
            window=Period(row["window_open_time"], row["window_close_time"]),
            bracket=Period(row["start_time"], row["end_time"]) if row["skew"] < MAX_SKEW else None,
            skew=row["skew"],
            skew_time=row["skew_time"],
            escalated=bool(row["escalated"]),
            trace=row["trace"],
        )
        for row in rows
    }
    if doubts:
        await _add_answers(database, doubts)
        await _add_sightings(database, doubts)
    return list(doubts.values())


async def account_of(database: Database, payment_id: str) -> str | None:
    """None unless the payment is in doubt."""
    rows = await database.fetch("SELECT account_id FROM doubts WHERE payment_id = $1", payment_id)
    return rows[0]["account_id"] if rows else None


async def count(database: Database) -> int:
    [(total,)] = await database.fetch("SELECT count(*) FROM doubts")
    return int(total)


async def page(database: Database, after: str, size: int) -> list[pb.Doubt]:
    rows = await database.fetch(
        f"SELECT * FROM {UNDECIDED} AND payment_id > $1 ORDER BY payment_id LIMIT $2", after, size
    )
    asked = await database.fetch(
        "SELECT question, count(*) FROM questions WHERE question = any($1) GROUP BY 1",
        [_question(row["reference"]) for row in rows],
    )
    counts = {question: total for question, total in asked}
    return [
        pb.Doubt(
            **{name: row[name] for name in _SHOWN.split()},
            query_count=counts.get(_question(row["reference"]), 0),
            escalated=bool(row["escalated"]),
            proposal=row["proposal"] and pb.Proposal.FromString(row["proposal"]),
        )
        for row in rows
    ]


async def _add_answers(database: Database, doubts: dict[str, Doubt]) -> None:
    for payment_id, total, last_time, answers in await database.fetch(
        """SELECT payment_id, count(*), max(ask_time), array_remove(array_agg(answer), NULL)
           FROM unnest($1::text[], $2::bytea[]) asked(payment_id, question)
           JOIN questions USING (question) GROUP BY payment_id""",
        list(doubts),
        [_question(doubt.reference) for doubt in doubts.values()],
    ):
        doubts[payment_id].attempts = Attempts(total, last_time)
        doubts[payment_id].answers = [QueryAnswered.FromString(answer) for answer in answers]


async def _add_sightings(database: Database, doubts: dict[str, Doubt]) -> None:
    for payment_id, _, *what, start, end, ask_time, complete in await database.fetch(
        "SELECT * FROM sightings WHERE payment_id = any($1) ORDER BY ask_time", list(doubts)
    ):
        listed, file_hash, message_hash = what
        sighting = ListEvidence(
            listed, file_hash, message_hash, Period(start, end), ask_time, complete
        )
        doubts[payment_id].sightings.append(sighting)
    # It may have been listed before anyone doubted it. An operator's Pix file proves nothing.
    for payment_id, file_hash in await database.fetch(
        """SELECT payment_id, file_hash
           FROM doubts JOIN leftovers USING (reference, counterparty)
           JOIN days USING (counterparty, from_file, day)
           WHERE payment_id = any($1) AND surplus_count > 0 AND from_file = (counterparty <> $2)""",
        list(doubts),
        pb.COUNTERPARTY_PIX,
    ):
        doubts[payment_id].sightings.append(ListEvidence(True, file_hash))


def _question(reference: str) -> bytes:
    return for_entry(reference).SerializeToString()
