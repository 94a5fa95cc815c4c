"""Facts in the form that audit verifies. A "sealed" fact is its stored hash, followed by the bytes
that it should be the hash of. Nothing is encrypted.

PostgreSQL assembles these from the columns, so a verification costs the service almost nothing.
"""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

import msgspec

from lastro.errors import Rejected
from lastro_runtime.db.pool import Connection
from lastro_runtime.eventstore.chunks import FACT_BYTES

MAX_SEALED_FACTS = 5000
MAX_SEALED_BYTES = 8 * 2**20

# PostgreSQL counts time from 2000, and docs/log.md from 1970. A column of a length that no writer
# gives would shift the others, so its fact gets a hash of zeros, which matches nothing.
SEALED = r"""CASE WHEN length(hash) = 32 AND length(digest) < 256 AND length(trace) < 256
         THEN hash ELSE decode(repeat('00', 32), 'hex') END
    || int8send(position) || int8send(version)
    || timestamptz_send(record_time + interval '946684800 seconds')
    || timestamptz_send(effective_time + interval '946684800 seconds')
    || int8send(amount_cents) || substr(int4send(length(digest) << 8 | length(trace)), 3)
    || textsend(key) || '\x00' || textsend(type) || '\x00' || textsend(counterparty) || '\x00'
    || textsend(subject) || '\x00' || textsend(cause) || '\x00' || textsend(caller) || '\x00'
    || textsend(person) || '\x00' || digest || trace || body"""

_unpack = msgspec.msgpack.Decoder(list[bytes]).decode
# In MessagePack, 0xdd starts an array and 0xc6 a string of bytes. A length of four bytes follows.
_ARRAY_HEADER_BYTES = 5


class RangeTooLarge(Rejected):
    """these facts do not fit in one message; read as far as position {last} first"""


class Sealed(NamedTuple):
    packed: bytes
    """The facts as one MessagePack array, so that passing or comparing them takes one step."""
    head: int
    """The partition's last position, at the same instant."""

    @property
    def facts(self) -> list[bytes]:
        return _unpack(self.packed)


async def read_sealed(db: Connection, partition: int, first: int, last: int) -> Sealed:
    """Raises `RangeTooLarge`, since audit would take a short answer for deleted facts."""
    rows = "facts WHERE partition = $1 AND position BETWEEN $2 AND $3"
    first_left_out = await db.fetchval(
        f"""SELECT min(position) FROM (
                SELECT position, sum({FACT_BYTES}) OVER (
                    ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
                ) AS bytes_before
                FROM {rows} ORDER BY position LIMIT {MAX_SEALED_FACTS}) sized
            WHERE bytes_before >= {MAX_SEALED_BYTES}""",
        *(partition, first, last),
    )
    if first_left_out is not None:
        raise RangeTooLarge(last=first_left_out - 1)
    head = "position FROM heads WHERE partition = $1"
    return await seal(db, rows, head, partition, first, last)


async def read_in_parts(
    read: Callable[[int, int], Awaitable[Sealed]], first: int, last: int
) -> Sealed:
    """The facts from `first` to `last`, in as many calls of `read` as their size takes."""
    count, parts, end = 0, [], last
    while True:
        try:
            part = await read(first, end)
        except RangeTooLarge as too_large:
            end = int(too_large.details["last"])
            continue
        count += int.from_bytes(part.packed[1:_ARRAY_HEADER_BYTES])
        parts.append(part.packed[_ARRAY_HEADER_BYTES:])
        if end == last or count >= MAX_SEALED_FACTS:
            return Sealed(b"".join([b"\xdd", count.to_bytes(4), *parts]), part.head)
        first, end = end + 1, last


async def seal(db: Connection, rows: str, head: str, *arguments: object) -> Sealed:
    """`rows` is a table with its WHERE clause, and `head` selects the last position."""
    async with db.transaction():
        # The planner would rather sort whole rows than follow the index, which is a fifth slower.
        await db.execute("SET LOCAL enable_sort = off")
        ((packed, last),) = await db.fetch(
            rf"""SELECT '\xdd' || int4send(count(fact)::int)
                    || coalesce(string_agg('\xc6' || int4send(length(fact)) || fact, ''), ''),
                    (SELECT {head})
                FROM (SELECT {SEALED} AS fact FROM {rows}
                      ORDER BY position LIMIT {MAX_SEALED_FACTS}) sealed""",
            *arguments,
        )
    return Sealed(packed, last or 0)
