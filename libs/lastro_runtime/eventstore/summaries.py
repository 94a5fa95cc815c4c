"""The summaries of substreams: from a snapshot, once a substream is long, and the facts after it.

A snapshot is never trusted to be the latest, because a fact can join a substream without its
summary being loaded: from a command that does not read it, an older release or a refill.
The snapshots are in the table `thread_snapshots`, where "thread" means substream.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import msgspec
from google.protobuf.message import Message

from lastro.ids import partition_of
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.domain import Model, Record, Summarizer
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.cache import Current, decode_own, encode_state, parse_message

LONG_SUBSTREAM_FACTS = 20
"""A shorter substream costs less to read again than to keep a snapshot of."""


class Summarized(NamedTuple):
    summarizer: Summarizer[Any]
    summary: Any
    fact_count: int = 0
    snapshot_version: int = 0
    """The key's version in the snapshot that it was loaded from, if any."""

    def after(self, record: Record, fact: Message) -> "Summarized":
        summary = self.summarizer.evolve(self.summary, record, fact)
        return Summarized(self.summarizer, summary, self.fact_count + 1, self.snapshot_version)


async def load(
    db: Connection,
    model: Model[Any],
    substreams: Collection[log.Pair],
    states: Mapping[str, Current[Any]],
) -> dict[log.Pair, Summarized]:
    """Of those substreams that have a summarizer."""
    found = {
        (key, subject): Summarized(summarizer, summarizer.initial)
        for key, subject in substreams
        if (summarizer := model.summarizer_of(subject))
    }
    may_be_long = [
        substream for substream in found if states[substream[0]].version >= LONG_SUBSTREAM_FACTS
    ]
    for row in await _read_snapshots(db, may_be_long):
        substream = row["key"], row["subject"]
        summarizer = found[substream].summarizer
        if row["format"] == summarizer.snapshot_format:
            kind = type(summarizer.initial)
            summary = msgspec.msgpack.decode(row["summary"], type=kind, dec_hook=parse_message)
            found[substream] = Summarized(summarizer, summary, row["fact_count"], row["version"])

    for record in await _read_tails(db, found, states):
        substream = record.key, record.subject
        found[substream] = found[substream].after(record, decode_own(model.catalog, record))
    return found


async def save_snapshots(
    db: Connection, substreams: Mapping[log.Pair, Summarized], states: Mapping[str, Current[Any]]
) -> None:
    """Of the long substreams among these, each as of its key's version in `states`."""
    rows = [
        (
            *(key, subject, partition_of(key), each.summarizer.snapshot_format),
            *(states[key].version, each.fact_count, encode_state(each.summary)),
        )
        for (key, subject), each in substreams.items()
        if each.fact_count >= LONG_SUBSTREAM_FACTS and each.snapshot_version != states[key].version
    ]
    if rows:
        await db.executemany(
            """INSERT INTO thread_snapshots
                   (key, subject, partition, format, version, fact_count, summary)
               VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (key, subject)
               DO UPDATE SET format = $4, version = $5, fact_count = $6, summary = $7""",
            rows,
        )


async def _read_snapshots(db: Connection, substreams: Collection[log.Pair]) -> list[Any]:
    if not substreams:
        return []
    return await db.fetch(
        """SELECT key, subject, format, version, fact_count, summary
           FROM unnest($1::text[], $2::text[]) asked(key, subject), LATERAL (
               SELECT format, version, fact_count, summary FROM thread_snapshots
               WHERE key = asked.key AND subject = asked.subject LIMIT 1) snapshot""",
        *columns(substreams),
    )


async def _read_tails(
    db: Connection, substreams: Mapping[log.Pair, Summarized], states: Mapping[str, Current[Any]]
) -> list[Record]:
    """No index orders a substream by version, so each tail is found by the shorter of two walks."""
    by_key, by_subject = {}, {}
    for (key, subject), each in substreams.items():
        facts_since = states[key].version - each.snapshot_version
        if facts_since > each.fact_count:
            by_subject[key, subject] = each.snapshot_version
        elif facts_since:
            by_key[key, subject] = each.snapshot_version
    tails = await log.read_substream_tails(db, by_subject)
    return tails + await log.read_substream_tails_by_key(db, by_key)
