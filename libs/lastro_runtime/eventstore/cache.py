"""The current state of keys: from memory, or else from a snapshot and the facts after it."""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping
from time import perf_counter
from typing import Any, Generic

import msgspec
from google.protobuf.message import Message

from lastro.facts.catalog import Catalog
from lastro.ids import PARTITIONS, partition_of
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Model, Record, State, Written
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.records import Head
from lastro_runtime.telemetry import metrics

SNAPSHOT_EVERY = 100
_HUNDREDS_PER_READ = 20
_MAX_FACTS_TO_CATCH_UP = 20_000


class Current(msgspec.Struct, Generic[State], frozen=True, gc=False):
    state: State
    version: int
    hash: bytes


def decode_own(catalog: Catalog, record: Record) -> Message:
    """A consumer may skip a fact that it does not know. A decision may not."""
    if (fact := catalog.decode(record.type, record.body)) is None:
        raise TypeError(f"{record.key} has a {record.type} fact, which needs a newer release")
    return fact


class AggregateCache(Generic[State]):
    """A bounded cache. What it holds of a partition is true at one head of that partition."""

    def __init__(self, model: Model[State], capacity: int) -> None:
        self._model = model
        self._capacity = capacity // PARTITIONS
        self._heads: dict[int, Head] = {}
        self._cached = [OrderedDict[str, Current[State]]() for _ in range(PARTITIONS)]
        self._decode = msgspec.msgpack.Decoder(model.state_type, dec_hook=parse_message).decode

    def __len__(self) -> int:
        return sum(map(len, self._cached))

    async def align(self, db: Connection, locked: Mapping[int, Head]) -> None:
        """Forget whatever another replica, a restore or an unanswered commit has outdated."""
        for partition, head in locked.items():
            known, cached = self._heads.get(partition, Head()), self._cached[partition]
            if cached and known != head:
                since = []
                if 0 < head.position - known.position <= _MAX_FACTS_TO_CATCH_UP:
                    since = await db.fetch(
                        """SELECT key, hash FROM facts WHERE partition = $1 AND position >= $2
                           ORDER BY position""",
                        partition,
                        known.position,
                    )
                if since and since[0]["hash"] == known.hash:
                    for row in since[1:]:
                        cached.pop(row["key"], None)
                else:
                    cached.clear()
            self._heads[partition] = head

    async def load(self, db: Connection, keys: Iterable[str]) -> dict[str, Current[State]]:
        found, missing = {}, []
        for key in keys:
            if (current := self._cached[partition_of(key)].get(key)) is None:
                missing.append(key)
            else:
                found[key] = current
        if missing:
            started = perf_counter()
            found |= await self._rehydrate(db, missing)
            metrics.REHYDRATION_SECONDS.observe((perf_counter() - started) / len(missing))
        return found

    def advance(self, heads: Mapping[int, Head], states: Mapping[str, Current[State]]) -> None:
        """Only after a commit."""
        self._heads |= heads
        for key, current in states.items():
            cached = self._cached[partition_of(key)]
            cached[key] = current
            cached.move_to_end(key)
            if len(cached) > self._capacity:
                cached.popitem(last=False)

    async def save_snapshots(self, db: Connection, written: Iterable[Written[State]]) -> None:
        due = {w.record.key: w for w in written if w.record.version % SNAPSHOT_EVERY == 0}
        if due:
            form = self._model.snapshot_format
            await db.executemany(
                """INSERT INTO snapshots VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (key)
                   DO UPDATE SET format = $3, version = $4, hash = $5, state = $6""",
                [
                    (key, record.partition, form, record.version, record.hash, encode_state(state))
                    for key, (record, _, state) in due.items()
                ],
            )

    async def _rehydrate(self, db: Connection, keys: Collection[str]) -> dict[str, Current[State]]:
        model = self._model
        states = {key: Current(model.initial(key), 0, b"") for key in keys}
        for key, state, version, last_hash in await db.fetch(
            """SELECT snapshot.* FROM unnest($1::text[]) asked(key), LATERAL (
                   SELECT key, state, version, hash FROM snapshots
                   WHERE key = asked.key AND format = $2 LIMIT 1) snapshot""",
            keys,
            model.snapshot_format,
        ):
            saved = self._decode(state)
            if model.is_snapshot_usable is None or model.is_snapshot_usable(saved):
                states[key] = Current(saved, version, last_hash)

        # In windows, so that a long history with no snapshot never sits in memory whole.
        starts = {key: current.version // 100 for key, current in states.items()}
        while starts:
            for record in await log.read_hundreds(db, starts, _HUNDREDS_PER_READ):
                if record.version > (before := states[record.key]).version:
                    state = model.evolve(before.state, record, decode_own(model.catalog, record))
                    states[record.key] = Current(state, record.version, record.hash)
            ends = ((key, start + _HUNDREDS_PER_READ) for key, start in starts.items())
            starts = {key: end for key, end in ends if states[key].version == end * 100 - 1}
        return states


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


encode_state = msgspec.msgpack.Encoder(enc_hook=_serialize).encode


def parse_message(kind: Any, serialized: bytes) -> Any:
    return kind.FromString(serialized)
