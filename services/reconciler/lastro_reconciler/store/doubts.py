"""Payments whose outcome is unknown, and the evidence about each."""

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
UNDECIDED = "doubts LEFT JOIN cases USING (payment_id) WHERE concluded IS NOT TRUE"
"""A FROM clause: the payments in doubt that the reconciler has not given an outcome."""
MAX_SKEW = timedelta(hours=1)
"""Past this, no list is fetched for a payment: its window could be anywhere."""

_DOUBT_COLUMNS = """payment_id, counterparty, reference, copy_count, doubt_time, window_open_time,
    window_close_time, escalated, trace"""

# The SPI is asked for a balance at least every two minutes, so any ten minutes measure the skew.
# A midnight bounds a list as a balance does, because its balance can be asked for afterwards.
_LOAD = f"""
    WITH page AS (
        SELECT {_DOUBT_COLUMNS} FROM {UNDECIDED} AND payment_id > $1
        ORDER BY payment_id LIMIT {PAGE})
    SELECT {_DOUBT_COLUMNS}, skew, skew_time,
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
            list_period=(
                Period(row["start_time"], row["end_time"]) if row["skew"] < MAX_SKEW else None
            ),
            skew=row["skew"],
            skew_time=row["skew_time"],
            escalated=bool(row["escalated"]),
            trace=row["trace"],
        )
        for row in rows
    }
    if doubts:
        await _add_answers(database, doubts)
        await _add_lists(database, doubts)
    return list(doubts.values())


async def account_of(database: Database, payment_id: str) -> str | None:
    """None unless the payment is in doubt."""
    rows = await database.fetch("SELECT account_id FROM doubts WHERE payment_id = $1", payment_id)
    return rows[0]["account_id"] if rows else None


async def count(database: Database) -> int:
    [row] = await database.fetch("SELECT count(*) AS count FROM doubts")
    return int(row["count"])


async def page(database: Database, after: str, size: int) -> list[pb.Doubt]:
    rows = await database.fetch(
        f"""SELECT payment_id, counterparty, reference, account_id, amount_cents, doubt_time,
                   window_close_time, escalated, proposal
            FROM {UNDECIDED} AND payment_id > $1 ORDER BY payment_id LIMIT $2""",
        after,
        size,
    )
    asked = await database.fetch(
        """SELECT question, count(*) AS count FROM questions WHERE question = any($1)
           GROUP BY question""",
        [_question(row["reference"]) for row in rows],
    )
    query_counts = {row["question"]: row["count"] for row in asked}
    return [
        pb.Doubt(
            payment_id=row["payment_id"],
            counterparty=row["counterparty"],
            reference=row["reference"],
            account_id=row["account_id"],
            amount_cents=row["amount_cents"],
            doubt_time=row["doubt_time"],
            window_close_time=row["window_close_time"],
            query_count=query_counts.get(_question(row["reference"]), 0),
            escalated=bool(row["escalated"]),
            proposal=pb.Proposal.FromString(row["proposal"]) if row["proposal"] else None,
        )
        for row in rows
    ]


async def _add_answers(database: Database, doubts: dict[str, Doubt]) -> None:
    rows = await database.fetch(
        """SELECT payment_id, count(*) AS count, max(ask_time) AS last_time,
                  array_remove(array_agg(answer), NULL) AS answers
           FROM unnest($1::text[], $2::bytea[]) asked(payment_id, question)
           JOIN questions USING (question) GROUP BY payment_id""",
        list(doubts),
        [_question(doubt.reference) for doubt in doubts.values()],
    )
    for row in rows:
        doubt = doubts[row["payment_id"]]
        doubt.attempts = Attempts(row["count"], row["last_time"])
        doubt.answers = [QueryAnswered.FromString(answer) for answer in row["answers"]]


async def _add_lists(database: Database, doubts: dict[str, Doubt]) -> None:
    rows = await database.fetch(
        """SELECT payment_id, listed, file_hash, message_hash, start_time, end_time, ask_time,
                  complete
           FROM sightings WHERE payment_id = any($1) ORDER BY ask_time""",
        list(doubts),
    )
    for row in rows:
        evidence = ListEvidence(
            listed=row["listed"],
            file_hash=row["file_hash"],
            message_hash=row["message_hash"],
            period=Period(row["start_time"], row["end_time"]),
            ask_time=row["ask_time"],
            complete=row["complete"],
        )
        doubts[row["payment_id"]].lists.append(evidence)

    # A payment that was listed before it came into doubt is among the unmatched items. A Pix file
    # that an operator uploaded proves nothing.
    rows = await database.fetch(
        """SELECT payment_id, file_hash
           FROM doubts JOIN leftovers USING (reference, counterparty)
           JOIN days USING (counterparty, from_file, day)
           WHERE payment_id = any($1) AND surplus_count > 0 AND from_file = (counterparty <> $2)""",
        list(doubts),
        pb.COUNTERPARTY_PIX,
    )
    for row in rows:
        evidence = ListEvidence(listed=True, file_hash=row["file_hash"])
        doubts[row["payment_id"]].lists.append(evidence)


def _question(reference: str) -> bytes:
    return for_entry(reference).SerializeToString()
