"""Replaying an account in order of effective time, without reading all that came before."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from heapq import heappop, heappush
from typing import NamedTuple

from lastro.audit.errors import CopyDamaged
from lastro.ids import partition_of
from lastro_audit.store.copies import read_versions
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.domain import Record

FAN = 100
_LENGTHS = FAN, FAN**2, FAN**3

Mark = tuple[datetime, int]
"""A place in an account's statement: an effective time, then a version."""
End = tuple[str, int]
"""An account, and a version that is a multiple of `FAN`."""

_SUM = """SELECT key, version, $3::int, total.*
    FROM unnest($1::text[], $2::bigint[]) asked(key, version), LATERAL (
        SELECT sum(amount_cents)::bigint, {} AND key = asked.key
        AND version > asked.version - $3 AND version <= asked.version) total"""
_FACTS = "min(effective_time), max(effective_time) FROM copies WHERE service = 'accounts'"
_SPANS = f"min(earliest_time), max(latest_time) FROM spans WHERE length = $3 / {FAN}"


class _Span(NamedTuple):
    """Consecutive versions: a stored span, or a single fact. None is outside the two marks."""

    low: Mark
    high: Mark
    amount_cents: int
    record: Record | None = None


async def add(db: Connection, ends: Sequence[End]) -> None:
    for query, *arguments in _sums(ends):
        await db.execute(f"INSERT INTO spans {query}", *arguments)


async def find_wrong(db: Connection, ends: Sequence[End]) -> list[End]:
    """Those whose stored spans are not what lies below them."""
    wrong = []
    for query, *arguments in _sums(ends):
        wrong += await db.fetch(
            f"""SELECT key, version FROM ({query}) due(key, version, length, cents, low, high)
                WHERE NOT coalesce((
                    SELECT (amount_cents, earliest_time, latest_time) = (cents, low, high)
                    FROM spans WHERE (key, length, version) = (due.key, due.length, due.version)
                ), false)""",
            *arguments,
        )
    return [(key, version) for key, version in wrong]


async def replay(
    db: Connection, account_id: str, version: int, after: Mark, end: datetime, limit: int
) -> tuple[int, list[Record]]:
    """The balance at `after`, and the next postings before `end`, as of one version."""
    heap: list[_Span] = []

    async def push(start: int, stop: int, lengths: Sequence[int]) -> None:
        for length in (*reversed(lengths), 1):
            if count := (stop - start) // length:
                for span in await _read(db, account_id, start, length, count):
                    heappush(heap, span)
                start += count * length

    await push(0, version, _LENGTHS)
    balance_cents, postings = 0, list[Record]()
    while heap:
        low, high, amount_cents, record = heappop(heap)
        if high <= after:
            balance_cents += amount_cents
        elif low > after and (low[0] >= end or len(postings) >= limit):
            break
        elif record is None:
            start, stop = low[1] - 1, high[1]
            await push(start, stop, [length for length in _LENGTHS if length < stop - start])
        elif amount_cents:
            postings.append(record)
    return balance_cents, postings


async def _read(db: Connection, key: str, start: int, length: int, count: int) -> list[_Span]:
    stop = start + length * count
    if length == 1:
        records = await read_versions(db, key, start + 1, stop)
        marks = (((record.effective_time, record.version), record) for record in records)
        return [_Span(mark, mark, record.amount_cents, record) for mark, record in marks]
    rows = await db.fetch(
        """SELECT version, amount_cents, earliest_time, latest_time FROM spans
           WHERE key = $1 AND length = $2 AND version > $3 AND version <= $4
             AND version % $2 = 0""",
        *(key, length, start, stop),
    )
    if len(rows) != count:
        raise CopyDamaged(service="accounts", partition=partition_of(key))
    return [_Span((low, last - length + 1), (high, last), cents) for last, cents, low, high in rows]


def _sums(ends: Sequence[End]) -> Iterator[tuple[object, ...]]:
    """For each length, shortest first, the query that computes the spans which end there."""
    for length in _LENGTHS:
        if due := [(key, version) for key, version in ends if not version % length]:
            yield _SUM.format(_FACTS if length == FAN else _SPANS), *columns(due), length
