"""The logs as PostgreSQL holds them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import asyncpg

from lastro.accounts.posting_ids import without_suffix

# Only shards that the database owns: a move leaves a copy behind for a while.
_FACTS = """
    SELECT facts.position, version, record_time,
           (extract(epoch FROM record_time) * 1e6)::bigint AS record_microseconds,
           (extract(epoch FROM effective_time) * 1e6)::bigint AS effective_microseconds,
           amount_cents, partition, key, type, counterparty, subject, cause, caller, person,
           digest, trace, body, facts.hash
    FROM facts JOIN heads USING (partition) WHERE owned ORDER BY partition, facts.position"""


class Row(NamedTuple):
    position: int
    version: int
    record_time: datetime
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
    def is_recovery_fact(self) -> bool:
        return self.key.startswith("recovery-")

    @property
    def book(self) -> str:
        """If its key is one of the bank's own accounts, such as `suspense-a`: less the shard."""
        return self.key.rpartition("-")[0]

    @property
    def posting_id(self) -> str:
        """Without any suffix: the id of its command's first fact, which is the others' cause."""
        if self.digest:
            return f"accounts/{self.partition}/{self.position}"
        return self.cause.removeprefix("@")


class Log(NamedTuple):
    rows: list[Row]
    parked_count: int


async def read_log(urls: Sequence[str]) -> Log:
    rows: list[Row] = []
    parked_count = 0
    for url in urls:
        db = await asyncpg.connect(url)
        try:
            rows += (Row(**record) for record in await db.fetch(_FACTS))
            parked_count += await db.fetchval("SELECT count(*) FROM parked")
        finally:
            await db.close()
    return Log(rows, parked_count)


def without_id_suffix(reference: str) -> str:
    """The checker knows a posting by its position. Any other kind of reference stays as it is."""
    return without_suffix(reference) if reference.startswith("accounts/") else reference
