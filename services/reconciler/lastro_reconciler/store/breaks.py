"""Reading breaks."""

from collections.abc import Collection
from datetime import datetime

import asyncpg

from lastro.ids import partition_of
from lastro.money import format_reais
from lastro.reconciler.catalog import RECONCILER
from lastro.reconciler.v1 import facts_pb2 as facts
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro.reconciler.v1.reconciler_pb2 import ListBreaksRequest
from lastro_reconciler.domain.breaks import summarize
from lastro_reconciler.domain.matching import ITEM_KINDS
from lastro_runtime.db.pool import Database

MAX_HISTORY = 1000


async def standing(
    database: Database, break_ids: Collection[str]
) -> dict[str, tuple[int, pb.Difference]]:
    """The state and the difference of those that exist."""
    rows = await database.fetch(
        """SELECT break_id, state, kind, our_cents, their_cents FROM breaks
           WHERE break_id = any($1)""",
        break_ids,
    )
    return {
        key: (state, pb.Difference(kind=kind, our_cents=ours, their_cents=theirs))
        for key, state, kind, ours, theirs in rows
    }


async def get(database: Database, break_id: str, now: datetime) -> pb.Break | None:
    rows = await database.fetch("SELECT * FROM breaks WHERE break_id = $1", break_id)
    return _break(rows[0], now) if rows else None


async def page(
    database: Database,
    wanted: ListBreaksRequest,
    after: tuple[datetime, str],
    size: int,
    now: datetime,
) -> list[pb.Break]:
    rows = await database.fetch(
        """SELECT * FROM breaks
           WHERE (open_time, break_id) > ($1, $2) AND ($3 OR close_time IS NULL)
             AND $4::smallint IN (0, counterparty) AND $5::smallint IN (0, kind)
             AND ($6 = '' OR reference = $6)
           ORDER BY open_time, break_id LIMIT $7""",
        *(*after, wanted.show_closed, wanted.counterparty, wanted.kind, wanted.reference, size),
    )
    return [_break(row, now) for row in rows]


async def open_totals(database: Database) -> dict[tuple[int, int], tuple[int, int]]:
    """By kind and counterparty: how many, and the sum of their differences taken as positive."""
    rows = await database.fetch(
        """SELECT kind, counterparty, count(*), sum(abs(their_cents - our_cents))
           FROM breaks WHERE close_time IS NULL GROUP BY 1, 2"""
    )
    return {(kind, whose): (count, int(cents)) for kind, whose, count, cents in rows}


async def count_open(database: Database, counterparty: int = pb.COUNTERPARTY_UNSPECIFIED) -> int:
    [(count,)] = await database.fetch(
        """SELECT count(*) FROM breaks
           WHERE close_time IS NULL AND $1::smallint IN (0, counterparty)""",
        counterparty,
    )
    return int(count)


async def adjustment_ids(database: Database, break_id: str) -> list[str]:
    rows = await database.fetch(
        "SELECT fact_id FROM adjustments WHERE reference = $1 ORDER BY record_time", break_id
    )
    return [fact_id for (fact_id,) in rows]


async def made_up_by_adjustments(database: Database) -> list[str]:
    """Items only: a balance, or money in suspense, shows by itself that it has been corrected."""
    rows = await database.fetch(
        """SELECT break_id FROM breaks JOIN corrections
               ON corrections.reference = break_id
              AND corrections.counterparty = breaks.counterparty
           WHERE close_time IS NULL AND kind = any($1)
           GROUP BY break_id HAVING sum(amount_cents) = their_cents - our_cents""",
        (*ITEM_KINDS, pb.BREAK_KIND_UNPOSTED),
    )
    return [break_id for (break_id,) in rows]


async def history(database: Database, break_id: str) -> list[pb.BreakEvent]:
    """Its own facts and the ledger's adjustments that name it: the latest, oldest first."""
    own = await database.fetch(
        """SELECT type, body, person, record_time, position FROM facts
           WHERE partition = $1 AND key = $2 ORDER BY version DESC LIMIT $3""",
        partition := partition_of(break_id),
        break_id,
        MAX_HISTORY,
    )
    events = [
        pb.BreakEvent(
            type=name,
            text=_describe(RECONCILER.decode(name, body)),
            person=person,
            record_time=time,
            fact_id=RECONCILER.fact_id(partition, position),
        )
        for name, body, person, time, position in reversed(own)
    ]
    for fact_id, _, account_id, cents, reason, person, time in await database.fetch(
        "SELECT * FROM adjustments WHERE reference = $1 LIMIT $2", break_id, MAX_HISTORY
    ):
        text = f"{format_reais(cents)} to {account_id}: {reason}"
        events.append(
            pb.BreakEvent(
                type="Adjusted", text=text, person=person, record_time=time, fact_id=fact_id
            )
        )
    return sorted(events, key=lambda event: event.record_time.ToMicroseconds())[-MAX_HISTORY:]


def _describe(fact: object) -> str:
    match fact:
        case facts.BreakRaised():
            return summarize(fact.difference)
        case facts.BreakAnnotated() | facts.BreakResolved():
            return fact.note
    return "later facts account for it"


def _break(row: asyncpg.Record, now: datetime) -> pb.Break:
    found = pb.Break(**row, age=(row["close_time"] or now) - row["open_time"])
    found.difference_cents = found.their_cents - found.our_cents
    found.summary = summarize(found)
    return found
