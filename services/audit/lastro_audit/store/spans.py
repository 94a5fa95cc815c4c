"""Replaying an account in order of effective time, without reading all that came before.

A span is a run of 100, 10,000 or 1,000,000 versions of an account, stored with its sum and with its
earliest and latest effective times. A replay adds up a span that lies wholly in the past, and looks
inside one only if it must.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from heapq import heappop, heappush
from typing import NamedTuple

from lastro.audit.errors import CopyDamaged
from lastro.ids import partition_of
from lastro_audit.store.copies import read_versions
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.domain import Record

MIN_LENGTH = 100
_LENGTHS = MIN_LENGTH, MIN_LENGTH**2, MIN_LENGTH**3

SpanEnd = tuple[str, int]
"""An account, and a version of it at which a span ends."""


class StatementOffset(NamedTuple):
    """A statement is in this order."""

    effective_time: datetime
    version: int


class _Span(NamedTuple):
    """A stored span, or a single fact. No fact of it sorts before `first` or after `last`."""

    first: StatementOffset
    last: StatementOffset
    amount_cents: int
    record: Record | None = None


# Each adds up the span of length $3 that ends at `asked`: from facts, or from the shorter spans.
_IN_SPAN = "key = asked.key AND version > asked.version - $3 AND version <= asked.version"
_FROM_FACTS = f"""
    SELECT sum(amount_cents)::bigint AS amount_cents, min(effective_time) AS earliest_time,
           max(effective_time) AS latest_time
    FROM copies WHERE service = 'accounts' AND {_IN_SPAN}"""
_FROM_SPANS = f"""
    SELECT sum(amount_cents)::bigint AS amount_cents, min(earliest_time) AS earliest_time,
           max(latest_time) AS latest_time
    FROM spans WHERE length = $3 / {MIN_LENGTH} AND {_IN_SPAN}"""


async def add(db: Connection, ends: Sequence[SpanEnd]) -> None:
    for length, ends_of_length in _by_length(ends):
        await db.execute(
            f"""INSERT INTO spans (key, version, length, amount_cents, earliest_time, latest_time)
                {_compute(length)}""",
            *columns(ends_of_length),
            length,
        )


async def find_wrong(db: Connection, ends: Sequence[SpanEnd]) -> list[SpanEnd]:
    """Those whose stored span is missing, or is not what its parts add up to."""
    wrong = []
    for length, ends_of_length in _by_length(ends):
        wrong += await db.fetch(
            f"""SELECT key, version FROM ({_compute(length)}) computed
                WHERE NOT coalesce((
                    SELECT (amount_cents, earliest_time, latest_time)
                         = (computed.amount_cents, computed.earliest_time, computed.latest_time)
                    FROM spans WHERE (key, length, version)
                                   = (computed.key, computed.length, computed.version)
                ), false)""",
            *columns(ends_of_length),
            length,
        )
    return [(row["key"], row["version"]) for row in wrong]


async def replay(
    db: Connection, account_id: str, version: int, after: StatementOffset, end: datetime, limit: int
) -> tuple[int, list[Record]]:
    """The balance at `after`, and the next `limit` postings before `end`, as of one version."""
    heap: list[_Span] = []

    async def push(start: int, stop: int, lengths: Sequence[int]) -> None:
        """Cover the versions after `start`, up to `stop`, with the longest spans that fit."""
        for length in (*reversed(lengths), 1):
            if count := (stop - start) // length:
                for span in await _read(db, account_id, start, length, count):
                    heappush(heap, span)
                start += count * length

    await push(0, version, _LENGTHS)
    balance_cents, postings = 0, list[Record]()
    while heap:
        span = heappop(heap)
        if span.last <= after:
            balance_cents += span.amount_cents
        elif span.first > after and (span.first.effective_time >= end or len(postings) >= limit):
            break
        elif span.record is None:
            start, stop = span.first.version - 1, span.last.version
            await push(start, stop, [length for length in _LENGTHS if length < stop - start])
        elif span.amount_cents:
            postings.append(span.record)
    return balance_cents, postings


async def _read(db: Connection, key: str, start: int, length: int, count: int) -> list[_Span]:
    stop = start + length * count
    if length == 1:
        return [_of_one_fact(record) for record in await read_versions(db, key, start + 1, stop)]
    rows = await db.fetch(
        """SELECT version, amount_cents, earliest_time, latest_time FROM spans
           WHERE key = $1 AND length = $2 AND version > $3 AND version <= $4
             AND version % $2 = 0""",
        key,
        length,
        start,
        stop,
    )
    if len(rows) != count:
        raise CopyDamaged(service="accounts", partition=partition_of(key))
    return [
        _Span(
            first=StatementOffset(row["earliest_time"], row["version"] - length + 1),
            last=StatementOffset(row["latest_time"], row["version"]),
            amount_cents=row["amount_cents"],
        )
        for row in rows
    ]


def _of_one_fact(record: Record) -> _Span:
    offset = StatementOffset(record.effective_time, record.version)
    return _Span(offset, offset, record.amount_cents, record)


def _by_length(ends: Sequence[SpanEnd]) -> Iterator[tuple[int, list[SpanEnd]]]:
    """Shortest first, since each length is computed from the one before."""
    for length in _LENGTHS:
        if ends_of_length := [(key, version) for key, version in ends if version % length == 0]:
            yield length, ends_of_length


def _compute(length: int) -> str:
    total = _FROM_FACTS if length == MIN_LENGTH else _FROM_SPANS
    return f"""SELECT key, version, $3::int AS length, amount_cents, earliest_time, latest_time
        FROM unnest($1::text[], $2::bigint[]) asked(key, version), LATERAL ({total}) total"""
