"""Reading a log in chunks, which are bounded in bytes as well as in facts."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from lastro.errors import ForkedHistory
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.log import read_heads
from lastro_runtime.eventstore.records import (
    RECORD_COLUMNS,
    RECORD_WIDTH,
    Chunk,
    Head,
    encode_chunk,
)

CHUNK_FACTS = 1000
CHUNK_BYTES = 2**20
"""A chunk ends with the fact that takes it to this size, so it always has room for one."""
MAX_RESPONSE_BYTES = 32 * 2**20

# About what a fact takes in any encoding. PostgreSQL knows a length without reading the value.
FACT_BYTES = """(128 + octet_length(body) + octet_length(key) + octet_length(type)
    + octet_length(counterparty) + octet_length(subject) + octet_length(cause)
    + octet_length(caller) + octet_length(person))"""


async def read_chunks(db: Connection, after: Mapping[int, Head], now: datetime) -> list[Chunk]:
    """What follows each offset, for the partitions that this database stores."""
    chunks = []
    for partition, head in (await read_heads(db)).items():
        if (seen := after.get(partition)) is None:
            continue
        records: list[Record] = []
        last = min(head.position, seen.position + CHUNK_FACTS)
        if seen != head:
            records, last = await _read_what_fits(db, partition, seen.position, last)
            if not records and partition not in await read_heads(db):
                continue  # It has just moved away.
            if seen.position and not (records and records.pop(0).hash == seen.hash):
                raise ForkedHistory(partition=partition, position=seen.position)
        chunks.append(Chunk(partition, seen, records, now if last == head.position else None))
    return chunks


def encode_response(chunks: Iterable[Chunk]) -> Iterator[bytes]:
    """As many as one message should carry. The reader asks again for the partitions left out."""
    total_bytes = 0
    for chunk in chunks:
        yield (encoded := encode_chunk(chunk))
        total_bytes += len(encoded)
        if total_bytes >= MAX_RESPONSE_BYTES:
            return


def split_chunk(chunk: Chunk, max_bytes: int) -> Iterator[tuple[Chunk, bytes]]:
    """Consecutive pieces, each with its encoding. Only a piece of one fact can be too large."""
    encoded = encode_chunk(chunk)
    if len(encoded) <= max_bytes or len(chunk.records) <= 1:
        yield chunk, encoded
        return
    middle = len(chunk.records) // 2
    first = Chunk(chunk.partition, chunk.after, chunk.records[:middle], None)
    second = Chunk(chunk.partition, first.end, chunk.records[middle:], chunk.complete_time)
    yield from split_chunk(first, max_bytes)
    yield from split_chunk(second, max_bytes)


async def _read_what_fits(
    db: Connection, partition: int, seen: int, last: int
) -> tuple[list[Record], int]:
    """The fact at `seen` and those that follow it, with the position where the read ended."""
    rows = await db.fetch(
        f"""SELECT {RECORD_COLUMNS}, total_bytes FROM (
                SELECT {RECORD_COLUMNS}, {FACT_BYTES} AS own_bytes,
                    coalesce(sum({FACT_BYTES}) FILTER (WHERE position > $1)
                        OVER (ORDER BY position ROWS UNBOUNDED PRECEDING), 0) AS total_bytes
                FROM facts WHERE partition = {partition:d} AND position BETWEEN $1 AND $2) sized
            WHERE total_bytes - own_bytes < $3 ORDER BY position""",
        seen,
        last,
        CHUNK_BYTES,
    )
    if rows and rows[-1]["total_bytes"] >= CHUNK_BYTES:
        last = rows[-1]["position"]
    return [Record(*row[:RECORD_WIDTH]) for row in rows], last
