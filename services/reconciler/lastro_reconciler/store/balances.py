"""Balances and days, summed from what the comparisons left."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from lastro.brasilia import BRASILIA
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.domain.matching import ITEM_KINDS
from lastro_runtime.db.pool import Database

MAX_BREAK_IDS = 1000
MAX_UNKNOWN_CLOSINGS = 4

# A Pix balance comes from entry lists, even if an operator has compared a Pix file too. Card and
# boleto balances come from files.
_GIVES_BALANCE = f"from_file = (counterparty <> {pb.COUNTERPARTY_PIX})"
_END_OF_DAY = f"(day + 1)::timestamp AT TIME ZONE '{BRASILIA.key}'"
_HAS_CLOSING_BALANCE = (
    "(from_file OR EXISTS (SELECT FROM balances WHERE balance_time = until_time))"
)


class ContaPiBalance(NamedTuple):
    """As one camt.053 of the SPI states it."""

    balance_time: datetime
    total_cents: int
    available_cents: int


class DayToClose(NamedTuple):
    counterparty: pb.Counterparty.ValueType
    day: date
    file_hash: str


async def read_conta_pi(database: Database, by: datetime | None = None) -> ContaPiBalance | None:
    """The latest, or the latest at or before `by`."""
    rows = await database.fetch(
        """SELECT balance_time, total_cents, available_cents FROM balances
           WHERE balance_time <= coalesce($1::timestamptz, 'infinity')
           ORDER BY balance_time DESC LIMIT 1""",
        by,
    )
    return ContaPiBalance(**rows[0]) if rows else None


async def unknown_times(database: Database, times: Sequence[datetime]) -> list[datetime]:
    """Those of the instants at which the Conta PI's balance is not known."""
    rows = await database.fetch(
        "SELECT balance_time FROM balances WHERE balance_time = any($1)", list(times)
    )
    known = {row["balance_time"] for row in rows}
    return [time for time in times if time not in known]


async def unknown_closings(database: Database) -> list[datetime]:
    """The midnights that end a day which was compared without its closing balance."""
    rows = await database.fetch(
        f"""SELECT until_time FROM days
            WHERE {_GIVES_BALANCE} AND until_time = {_END_OF_DAY} AND NOT {_HAS_CLOSING_BALANCE}
            ORDER BY day LIMIT {MAX_UNKNOWN_CLOSINGS}"""
    )
    return [row["until_time"] for row in rows]


async def compared_until(database: Database) -> dict[int, datetime]:
    """The end of the last comparison. Files may have skipped days before it."""
    rows = await database.fetch(
        f"""SELECT counterparty, max(until_time) AS until_time FROM days WHERE {_GIVES_BALANCE}
            GROUP BY counterparty ORDER BY counterparty"""
    )
    return {row["counterparty"]: row["until_time"] for row in rows}


async def latest(database: Database) -> list[pb.Balance]:
    """Each counterparty's. An adjustment counts at once, without waiting for the next statement."""
    return [await _balance(database, each, date.max) for each in await compared_until(database)]


async def days_to_close(database: Database) -> list[DayToClose]:
    """Those that have been compared up to their end, and have a closing balance."""
    rows = await database.fetch(
        f"""SELECT counterparty, day, file_hash FROM days
            WHERE NOT closed AND {_GIVES_BALANCE} AND until_time = {_END_OF_DAY}
              AND {_HAS_CLOSING_BALANCE}
            ORDER BY day"""
    )
    return [DayToClose(**row) for row in rows]


async def mark_closed(database: Database, closed: DayToClose) -> None:
    """Unless another statement has replaced that day's since."""
    async with database.transaction() as db:
        await db.execute(
            f"""UPDATE days SET closed = true
                WHERE (counterparty, day, file_hash) = ($1, $2, $3) AND {_GIVES_BALANCE}""",
            closed.counterparty,
            closed.day,
            closed.file_hash,
        )


async def read_day(database: Database, counterparty: int, day: date | None) -> pb.Day | None:
    """As it stands now. By default, the last that has been compared."""
    rows = await database.fetch(
        f"""SELECT counterparty, day, their_count, their_credit_cents, their_debit_cents,
                   our_count, our_credit_cents, our_debit_cents
            FROM days WHERE counterparty = $1 AND {_GIVES_BALANCE} AND day = coalesce($2, day)
            ORDER BY day DESC LIMIT 1""",
        counterparty,
        day,
    )
    if not rows:
        return None
    [row] = rows
    [open_breaks] = await database.fetch(
        f"""WITH open_breaks AS (
                SELECT break_id, open_time, abs(their_cents - our_cents) AS gap_cents FROM breaks
                WHERE counterparty = $1 AND close_time IS NULL)
            SELECT count(*) AS count, coalesce(sum(gap_cents), 0)::bigint AS cents,
                   ARRAY(SELECT break_id FROM open_breaks ORDER BY open_time
                         LIMIT {MAX_BREAK_IDS}) AS ids
            FROM open_breaks""",
        counterparty,
    )
    return pb.Day(
        counterparty=row["counterparty"],
        date=row["day"].isoformat(),
        theirs=pb.Totals(
            count=row["their_count"],
            credit_cents=row["their_credit_cents"],
            debit_cents=row["their_debit_cents"],
        ),
        ours=pb.Totals(
            count=row["our_count"],
            credit_cents=row["our_credit_cents"],
            debit_cents=row["our_debit_cents"],
        ),
        balance=await _balance(database, counterparty, row["day"]),
        open_break_count=open_breaks["count"],
        open_break_cents=open_breaks["cents"],
        open_break_ids=open_breaks["ids"],
    )


async def _balance(database: Database, counterparty: int, last_day: date) -> pb.Balance:
    """In one query, so that no comparison can commit between two of its figures."""
    compared_days = f"counterparty = $1 AND {_GIVES_BALANCE} AND day <= $2"
    [row] = await database.fetch(
        f"""WITH compared AS (
                SELECT max(until_time) AS balance_time,
                       min(day)::timestamp AT TIME ZONE '{BRASILIA.key}' AS opening_time,
                       sum(their_credit_cents - their_debit_cents) AS their_cents,
                       sum(our_credit_cents - our_debit_cents) AS our_cents
                FROM days WHERE {compared_days}),
            reported AS NOT MATERIALIZED (
                SELECT balance_time, total_cents FROM balances WHERE $1 = {pb.COUNTERPARTY_PIX}),
            opening AS (SELECT coalesce(max(total_cents), 0) AS opening_cents FROM reported
                        WHERE balance_time = (SELECT opening_time FROM compared))
            SELECT compared.balance_time,
                coalesce((SELECT total_cents FROM reported
                          WHERE balance_time = compared.balance_time),
                         opening_cents + their_cents)::bigint AS their_cents,
                opening_cents,
                (our_cents + (SELECT coalesce(sum(amount_cents), 0) FROM corrections
                              WHERE counterparty = $1 AND day <= $2))::bigint AS ledger_cents,
                -- In flight is what is unmatched and has no break.
                (SELECT coalesce(sum(surplus_cents), 0)::bigint FROM leftovers
                 WHERE {compared_days} AND NOT EXISTS (
                     SELECT FROM breaks WHERE breaks.reference = leftovers.reference
                         AND breaks.counterparty = $1 AND kind = any($3) AND state <> $4))
                -- So is a late match whose other half falls after the day. Late matches sum to
                -- zero, so the few rows after the day give the sum of all those up to it.
                - (SELECT coalesce(sum(surplus_cents), 0)::bigint FROM late_matches
                   WHERE (counterparty, from_file) = ($1, $1 <> {pb.COUNTERPARTY_PIX}) AND day > $2)
                    AS in_flight_cents
            FROM compared, opening""",
        counterparty,
        last_day,
        (*ITEM_KINDS, pb.BREAK_KIND_UNPOSTED),
        pb.BREAK_STATE_EXPLAINED,
    )
    balance = pb.Balance(counterparty=pb.Counterparty.ValueType(counterparty), **row)
    expected_cents = balance.opening_cents + balance.ledger_cents + balance.in_flight_cents
    balance.difference_cents = balance.their_cents - expected_cents
    return balance
