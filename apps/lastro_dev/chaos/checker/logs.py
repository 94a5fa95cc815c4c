"""The logs as PostgreSQL holds them, read and verified by what docs/log.md says."""

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

import asyncpg

if TYPE_CHECKING:
    from lastro_dev.chaos.checker.evidence import Evidence

# Only shards that the database owns: a move leaves a copy behind for a while.
_FACTS = """
    SELECT facts.position, version, (extract(epoch FROM record_time) * 1e6)::bigint,
           (extract(epoch FROM effective_time) * 1e6)::bigint, amount_cents, partition,
           key, type, counterparty, subject, cause, caller, person, digest, trace, body, facts.hash
    FROM facts JOIN heads USING (partition) WHERE owned ORDER BY partition, facts.position"""


class Row(NamedTuple):
    position: int
    version: int
    record_microseconds: int
    effective_microseconds: int
    amount_cents: int
    partition: int
    key: str
    type: str
    counterparty: str
    subject: str
    cause: str
    caller: str
    person: str
    digest: bytes
    """Only the first fact of a command has one."""
    trace: bytes
    body: bytes
    hash: bytes

    @property
    def was_requested(self) -> bool:
        """Whether it is the first fact of a call, and no reaction to another fact."""
        return bool(self.digest) and not self.cause.startswith("@")

    @property
    def is_recoverys(self) -> bool:
        return self.key.startswith("recovery-")

    @property
    def posting_id(self) -> str:
        return f"accounts/{self.partition}/{self.position}" if self.digest else self.cause[1:]


class Log(NamedTuple):
    rows: list[Row]
    parked_count: int


async def read_log(urls: Sequence[str]) -> Log:
    rows: list[Row] = []
    parked_count = 0
    for url in urls:
        db = await asyncpg.connect(url)
        try:
            rows += map(Row._make, await db.fetch(_FACTS))
            parked_count += await db.fetchval("SELECT count(*) FROM parked")
        finally:
            await db.close()
    return Log(rows, parked_count)


def every_log_is_gapless_and_chained(evidence: "Evidence") -> Iterator[str]:
    for service, log in evidence.logs.items():
        positions: Counter[int] = Counter()
        last: dict[str, tuple[int, bytes]] = {}
        for row in log.rows:
            version, previous = last.get(row.key, (0, b""))
            numbers = struct.pack(">qqqqqBB", *row[:5], len(row.digest), len(row.trace))
            texts = "".join(f"{text}\0" for text in row[6:13]).encode()
            content = numbers + texts + row.digest + row.trace + row.body
            sealed = sha256(b"\0" + previous + content).digest()
            expected = positions[row.partition] + 1, version + 1, sealed
            if (row.position, row.version, row.hash) != expected:
                yield f"{service}/{row.partition}/{row.position} does not follow what is before it"
            positions[row.partition], last[row.key] = row.position, (row.version, row.hash)
