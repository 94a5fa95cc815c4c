"""Money that our own services disagree about, or have left lying. It is only ever reported."""

from datetime import datetime

from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.domain.breaks import break_id
from lastro_reconciler.domain.thresholds import Thresholds
from lastro_reconciler.store import freshness
from lastro_reconciler.store.doubts import UNDECIDED
from lastro_reconciler.store.movements import IS_POSTED
from lastro_runtime.db.pool import Database

PAGE = 1000

# Each gives (counterparty, reference, our_cents, their_cents, payment_id, account_id). `limits`
# has the time before which something is overdue, judged by how far the copies have got.
_CHECKS = {
    pb.BREAK_KIND_ORPHAN_HOLD: f"""
        SELECT counterparty, reference, held_cents, 0,
               CASE counterparty WHEN {pb.COUNTERPARTY_CARD} THEN '' ELSE reference END, account_id
        FROM holds JOIN limits USING (counterparty)
        WHERE place_time < overdue_time
          AND NOT EXISTS (SELECT FROM movements WHERE key = holds.reference
                          AND (may_hold OR change_time >= overdue_time))
          AND NOT EXISTS (SELECT FROM authorizations WHERE hold_reference = holds.reference
                          AND (held_cents > 0 OR change_time >= overdue_time))""",
    pb.BREAK_KIND_UNPOSTED: f"""
        SELECT counterparty, reference, 0, amount_cents, payment_id, account_id
        FROM movements movement JOIN limits USING (counterparty)
        WHERE settled AND change_time < overdue_time AND NOT {IS_POSTED}""",
    # Also one leg of a Pix between our own customers, where a loss left no payment to ask for both.
    pb.BREAK_KIND_IN_TRANSIT: """
        SELECT 0, posting_id, amount_cents, 0, '', account_id
        FROM transits, limits WHERE counterparty = 0 AND record_time < overdue_time
        UNION ALL
        SELECT 0, reference, -sum(amount_cents)::bigint, 0, '', '' FROM postings
        WHERE counterparty = 0 AND reference IN (
            SELECT reference FROM (
                SELECT greatest(min(kept_time), max(accept_time) - interval '1 day') AS start_time,
                       max(accept_time) AS end_time
                FROM losses GROUP BY service, loss_id) loss, LATERAL (
                SELECT reference FROM postings WHERE counterparty = 0
                AND post_time BETWEEN start_time AND end_time OFFSET 0) leg)
        GROUP BY reference HAVING sum(amount_cents) <> 0""",
    # An adjustment that names one of these breaks counts against what the break is about.
    pb.BREAK_KIND_SUSPENSE: f"""
        SELECT 0, coalesce(breaks.reference, suspense.reference), sum(amount_cents)::bigint, 0, '',
               coalesce(max(suspense.account_id) FILTER (WHERE by_rail), '')
        FROM suspense LEFT JOIN breaks
            ON break_id = suspense.reference AND kind = {pb.BREAK_KIND_SUSPENSE}
        GROUP BY 2
        HAVING sum(amount_cents) <> 0 AND (bool_or(by_rail)
               OR min(record_time) < (SELECT min(suspense_time) FROM limits))""",
    pb.BREAK_KIND_UNKNOWN_OUTCOME: f"""
        SELECT counterparty, reference, 0, amount_cents, payment_id, account_id
        FROM {UNDECIDED} AND escalated""",
    pb.BREAK_KIND_LOST_FACTS: """
        SELECT DISTINCT 0, service || '/' || loss_id, 0, 0, '', '' FROM losses""",
    # A rail that still has its own fact has the posting made again.
    pb.BREAK_KIND_LOST_POSTING: """
        SELECT 0, posting_id, 0, amount_cents, '', account_id FROM lost_postings lost
        WHERE rail_reference = '' OR NOT EXISTS (
            SELECT FROM postings WHERE reference = lost.rail_reference
            AND (postings.amount_cents > 0) = (lost.amount_cents > 0))""",
}
_FOUND = " UNION ALL ".join(f"SELECT {kind}, * FROM ({sql}) each" for kind, sql in _CHECKS.items())
_NEWS = f"""
    WITH limits(counterparty, overdue_time, suspense_time) AS (
             SELECT *, $3::timestamptz FROM unnest($1::smallint[], $2::timestamptz[])),
         found(kind, counterparty, reference, our_cents, their_cents, payment_id, account_id) AS (
             {_FOUND}),
         known AS (SELECT * FROM breaks WHERE kind = any($4) AND state <> $5)
    SELECT DISTINCT ON (kind, reference, account_id) kind, reference, account_id,
           found.counterparty, found.our_cents, found.their_cents, found.payment_id
    FROM found FULL JOIN known USING (kind, reference, account_id)
    WHERE found.their_cents - found.our_cents IS DISTINCT FROM known.their_cents - known.our_cents
    LIMIT {PAGE}"""


async def news(
    database: Database, thresholds: Thresholds, now: datetime
) -> dict[str, pb.Difference | None]:
    """By break id, some of what has appeared, changed or gone since it was last reported."""
    counterparties = pb.Counterparty.values()
    times = [await freshness.complete_time(database, each) for each in counterparties]
    rows = await database.fetch(
        _NEWS,
        counterparties,
        [time - thresholds.stray_after for time in times],
        now - thresholds.suspense_after,
        list(_CHECKS),
        pb.BREAK_STATE_EXPLAINED,
    )
    return {
        break_id(*row[:3]): None if row["our_cents"] is None else pb.Difference(**row)
        for row in rows
    }
