"""What the stores held just before a restore and just after, read in SQL while nothing ran."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import asyncpg

from lastro_dev.chaos.checker.logs import Row, read_log

READ_DATABASE = "accounts_read"


class Contents(NamedTuple):
    """Of some stores, by their names."""

    facts: Mapping[str, list[Row]]
    refusals: set[str]
    """The request ids that they have refused for good."""
    checkpoints: Mapping[str, set[bytes]]
    """The hash of the last fact that each of their consumers had read in each partition."""


class Restore(NamedTuple):
    destroyed: Mapping[str, list[Row]]
    """By service: the tail of its log that the backup lacked."""
    refusals: set[str]
    """The request ids whose refusals the backups lacked."""
    seen_by: Mapping[str, set[bytes]]
    """By store, as it came back: the hashes of the destroyed facts that it had read."""


async def read_contents(urls: Mapping[str, Sequence[str]]) -> Contents:
    logs = {store: each for store, each in urls.items() if store != READ_DATABASE}
    facts = {service: (await read_log(each)).rows for service, each in logs.items()}
    refusals = set()
    for each in logs.values():
        refusals |= await _read_column(each, "refusals", "cause")
    checkpoints = {
        store: await _read_column(each, "checkpoints", "hash") for store, each in urls.items()
    }
    return Contents(facts, refusals, checkpoints)


def compare(before: Contents, after: Contents) -> Restore:
    destroyed = {
        service: lacking(rows, after.facts[service]) for service, rows in before.facts.items()
    }
    seen_by = {
        store: {row.hash for rows in destroyed.values() for row in _up_to(rows, hashes)}
        for store, hashes in after.checkpoints.items()
    }
    return Restore(destroyed, before.refusals - after.refusals, seen_by)


def lacking(rows: Sequence[Row], log: Sequence[Row]) -> list[Row]:
    """Those of `rows` that `log` does not have."""
    kept = {row.hash for row in log}
    return [row for row in rows if row.hash not in kept]


def _up_to(rows: Sequence[Row], checkpoints: Collection[bytes]) -> list[Row]:
    reached = {row.partition: row.position for row in rows if row.hash in checkpoints}
    return [row for row in rows if row.position <= reached.get(row.partition, 0)]


async def _read_column(urls: Sequence[str], table: str, column: str) -> set[Any]:
    values = set()
    for url in urls:
        db = await asyncpg.connect(url)
        try:
            values |= {row[column] for row in await db.fetch(f"SELECT {column} FROM {table}")}
        finally:
            await db.close()
    return values
