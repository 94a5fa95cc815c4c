"""Facts that have been decided and not yet committed."""

from collections.abc import Mapping
from datetime import datetime
from typing import Generic

from google.protobuf.message import Message
from msgspec.structs import force_setattr

from lastro.errors import SpansDatabases
from lastro.ids import partition_of
from lastro_runtime.domain import (
    EPOCH,
    INTERNAL,
    CallContext,
    Command,
    Model,
    Record,
    State,
    Summary,
    Written,
    chain_hash,
)
from lastro_runtime.eventstore.cache import Current
from lastro_runtime.eventstore.records import Chunk, Head
from lastro_runtime.eventstore.summaries import Summarized

_make = tuple.__new__  # A named tuple's own constructor is written in Python, and twice as slow.


class PendingFacts(Generic[State]):
    """The `UnitOfWork` that each decision of a batch gets in turn, so each sees those before it."""

    def __init__(
        self,
        model: Model[State],
        heads: Mapping[int, Head],
        now: datetime,
        restore_time: datetime = EPOCH,
    ) -> None:
        self.now = now
        self.restore_time = restore_time
        self.context = CallContext()
        self.heads = heads
        self.states: dict[str, Current[State]] = {}
        self.summaries: dict[tuple[str, str], Summarized] = {}
        self.written: list[Written[State]] = []
        self._model = model
        self._positions = {partition: head.position for partition, head in heads.items()}
        self._replaced: list[Current[State]] = []
        self._replaced_summaries: list[Summarized] = []
        self._command: Command[State]
        self._first: Record | None = None

    def decide(self, command: Command[State]) -> Record | None:
        """Run a decision, and return its first fact."""
        self._command, self.context, self._first = command, command.context, None
        self._replaced.clear()
        self._replaced_summaries.clear()
        command.decide(self)
        return self._first

    def restore(self, record: Record, fact: Message) -> bool:
        """Append a fact as it was once stored. False if it does not follow what is there."""
        before = self.states[record.key]
        is_next = (
            record.position == self._positions[record.partition] + 1
            and record.version == before.version + 1
        )
        if not is_next or partition_of(record.key) != record.partition:
            return False
        if chain_hash(before.hash, record) != record.hash:
            return False
        state = self._model.evolve(before.state, record, fact)
        self._positions[record.partition] = record.position
        self.states[record.key] = Current(state, record.version, record.hash)
        self.written.append(Written(record, fact, state))
        return True

    def undo(self, length: int) -> None:
        """Take back the last decision, which began when `written` had this length."""
        while len(self.written) > length:
            record = self.written.pop().record
            self.states[record.key] = self._replaced.pop()
            self._positions[record.partition] -= 1
            if (record.key, record.subject) in self.summaries:
                self.summaries[record.key, record.subject] = self._replaced_summaries.pop()

    def chunks(self) -> list[Chunk]:
        chunks = {number: Chunk(number, head, [], self.now) for number, head in self.heads.items()}
        for record, _, _ in self.written:
            chunks[record.partition].records.append(record)
        return [chunk for chunk in chunks.values() if chunk.records]

    def __getitem__(self, key: str) -> State:
        return self._current(key).state

    def __contains__(self, key: str) -> bool:
        return key in self._command.keys and key in self.states

    def version(self, key: str) -> int:
        return self._current(key).version

    def summary(self, key: str, subject: str, kind: type[Summary]) -> Summary:
        self._require_named(key, subject)
        summary = self.summaries[key, subject].summary
        if not isinstance(summary, kind):
            raise TypeError(f"the substream {subject!r} does not add up to a {kind.__name__}")
        return summary

    def next_id(self, key: str) -> str:
        partition = partition_of(key)
        return self._model.catalog.fact_id(partition, self._positions[partition] + 1)

    def record(
        self,
        key: str,
        fact: Message,
        *,
        amount_cents: int = 0,
        counterparty: str = "",
        subject: str = "",
        effective_time: datetime | None = None,
    ) -> Record:
        before, command, first = self._current(key), self._command, self._first
        if first is not None:
            cause = INTERNAL + self._model.catalog.fact_id(first.partition, first.position)
            digest = b""
        elif command.cause and key == command.keys[0]:
            cause, digest = command.cause, command.digest
        else:
            raise LookupError("a first fact needs a cause, and goes to the key addressed")

        partition = partition_of(key)
        position, version = self._positions[partition] + 1, before.version + 1
        caller, person, trace, _, _ = command.context
        if person and (may_record_person := self._model.may_record_person):
            is_requested = not cause.startswith(INTERNAL)
            person = person if may_record_person(before.state, person, fact, is_requested) else ""
        record = Record(
            position, version, self.now, effective_time or self.now, amount_cents, partition,
            key, type(fact).__name__, counterparty, subject, cause, caller, person,
            digest, trace, fact.SerializeToString(), b"",
        )  # fmt: skip
        force_setattr(record, "hash", chain_hash(before.hash, record))
        state = self._model.evolve(before.state, record, fact)
        if subject and (summarized := self.summaries.get((key, subject))):
            self.summaries[key, subject] = summarized.after(record, fact)
            self._replaced_summaries.append(summarized)

        self._first = first or record
        self._positions[partition] = position
        self._replaced.append(before)
        self.states[key] = Current(state, version, record.hash)
        self.written.append(_make(Written, (record, fact, state)))
        return record

    def _require_named(self, key: str, subject: str) -> None:
        if (key, subject) not in self._command.substreams:
            raise LookupError(f"the command did not name the substream {subject!r} of {key}")
        self._current(key)

    def _current(self, key: str) -> Current[State]:
        # Refused even if another command of the batch loaded the key. Otherwise a command that
        # forgot to name it would work in a busy batch, and fail when alone.
        if key not in self._command.keys:
            raise LookupError(f"the command did not name the key {key}")
        if (current := self.states.get(key)) is None:
            raise SpansDatabases
        return current
