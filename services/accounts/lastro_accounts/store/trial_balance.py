"""A trial balance that never counts half of a posting.

Each shard is projected at its own pace, so the projection may have one leg of a transfer and not
yet the other. The ends of a database's shards, read at one instant, never split a posting. So
when the projection does not sum to zero, the facts from there to those ends are added to it.
"""

import asyncio
from collections.abc import Iterable, Mapping
from datetime import date

from lastro.accounts.books import book_of
from lastro.accounts.v1.accounts_pb2 import BookTotals
from lastro.brasilia import accounting_date
from lastro.errors import ForkedHistory, StaleRead, Transient
from lastro.ids import PARTITIONS
from lastro_accounts.domain.account import Account
from lastro_accounts.store.projector import CUSTOMERS
from lastro_accounts.store.queries import DayTotals, ReadSide
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.records import Head
from lastro_runtime.eventstore.store import EventStore

_MAX_UNPROJECTED_FACTS = 50_000
_STORE_WAIT_SECONDS = 2

_UNKNOWN = "the projection is behind in some shards, and the log cannot make up for it now"


def total_cents(books: Iterable[BookTotals]) -> int:
    return sum(book.closing_cents for book in books)


async def read_trial_balance(
    read_side: ReadSide, store: EventStore[Account], day: date
) -> DayTotals:
    """A total other than zero is a real imbalance. Raises `StaleRead` if that cannot be told."""
    totals = await read_side.day_totals(day)
    if not total_cents(totals.books):
        return totals
    try:
        async with asyncio.timeout(_STORE_WAIT_SECONDS):
            heads = await store.read_heads()
        unprojected = await _read_between(store, totals.offsets, heads)
    except (Transient, ForkedHistory, TimeoutError) as error:
        raise StaleRead(_UNKNOWN) from error
    books = _with_facts(totals.books, unprojected, day)
    if total_cents(books) and len(heads) < PARTITIONS:
        raise StaleRead(_UNKNOWN)
    return totals._replace(books=books)


async def _read_between(
    store: EventStore[Account], starts: Mapping[int, Head], ends: Mapping[int, Head]
) -> list[Record]:
    lag = sum(end.position - starts[shard].position for shard, end in ends.items())
    if lag > _MAX_UNPROJECTED_FACTS:
        raise StaleRead(_UNKNOWN)
    records: list[Record] = []
    unread = {shard: starts[shard] for shard, end in ends.items() if starts[shard] != end}
    while unread:
        if not (chunks := [chunk for chunk in await store.read_chunks(unread) if chunk.records]):
            raise StaleRead(_UNKNOWN)
        for chunk in chunks:
            last_position = ends[chunk.partition].position
            records += [record for record in chunk.records if record.position <= last_position]
            unread[chunk.partition] = chunk.end
            if chunk.end.position >= last_position:
                del unread[chunk.partition]
    return records


def _with_facts(
    books: Iterable[BookTotals], records: Iterable[Record], day: date
) -> list[BookTotals]:
    lines = {line.book: line for line in books}
    for record in records:
        cents, its_day = record.amount_cents, accounting_date(record.effective_time)
        if not cents or its_day > day:
            continue
        book = book_of(record.key) or CUSTOMERS
        if book not in lines:
            lines[book] = BookTotals(book=book)
        line = lines[book]
        line.closing_cents += cents
        if its_day < day:
            line.opening_cents += cents
        elif cents > 0:
            line.credits_cents += cents
        else:
            line.debits_cents -= cents
    return [lines[book] for book in sorted(lines)]
