"""All that a domain sees of the runtime. Nothing here does I/O or reads a clock."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from types import GenericAlias
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec
from google.protobuf.message import Message

from lastro.facts.catalog import Catalog
from lastro_runtime.domain.records import CallContext, Record

State = TypeVar("State")
Shown = TypeVar("Shown", covariant=True)
Summary = TypeVar("Summary")

_NO_CONTENT = b"\0"
"""The digest of an internal command. It is not empty, since a digest marks a first fact."""


@dataclass(frozen=True)
class Summarizer(Generic[Summary]):
    """How the facts of a substream, those of one key about one subject, add up to a summary.

    A summary is immutable and encodable, as a state is, and must not grow with its substream.
    """

    initial: Summary
    evolve: Callable[[Summary, Record, Message], Summary]
    snapshot_format: int = 1
    """Raise it when `evolve` or the summary's shape changes."""


@dataclass(frozen=True)
class Model(Generic[State]):
    """How a service's facts add up to the state of a key.

    States are immutable, and made of what msgspec can encode and of protobuf messages.
    """

    catalog: Catalog
    state_type: Any
    initial: Callable[[str], State]
    evolve: Callable[[State, Record, Message], State]
    snapshot_format: int = 1
    """Raise it when `evolve` or the state's shape changes. Other snapshots are then ignored."""
    summarizers: Mapping[str, Summarizer[Any]] = field(default_factory=dict)
    """By the prefix of the subjects that each one is for."""
    is_snapshot_usable: Callable[[State], bool] | None = None
    """To ignore only some snapshots, when a new format would make every long key load anew."""
    may_record_person: Callable[[State, str, Message, bool], bool] | None = None
    """Takes a key's state, the command's person, a fact, and whether it is a request's first fact.

    If it says no, the fact is stored with no person. So a payee's facts never name the payer.
    """

    def summarizer_of(self, subject: str) -> Summarizer[Any] | None:
        for prefix, summarizer in self.summarizers.items():
            if subject.startswith(prefix):
                return summarizer
        return None


class UnitOfWork(Protocol[Shown]):
    """One decision's view of the log. If the decision raises, nothing it recorded is kept."""

    now: datetime
    context: CallContext
    restore_time: datetime
    """When the log was last restored, failed over or crashed, or `EPOCH` if never.

    Work that began before this time may have had later facts, which were lost.
    """

    def __getitem__(self, key: str) -> Shown:
        """The state of one of the command's keys, with everything recorded so far applied."""

    def __contains__(self, key: str) -> bool:
        """Whether a key of the command is in this database. The first always is."""

    def version(self, key: str) -> int: ...

    def summary(self, key: str, subject: str, kind: type[Summary]) -> Summary:
        """What the facts of a key about one subject add up to, with those recorded so far."""

    def next_id(self, key: str) -> str:
        """The id that a fact would get if it were recorded now for this key."""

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
        """Append a fact. A command's first must go to `keys[0]`.

        That one stores the cause and the digest, by which a retry is recognized.
        """


class Command(msgspec.Struct, Generic[State]):
    keys: Sequence[str]
    """The key that the command is about, then any others that the decision reads or writes."""
    decide: Callable[[UnitOfWork[State]], object]
    substreams: Sequence[tuple[str, str]] = ()
    """Each `(key, subject)` that the decision reads."""
    cause: str = ""
    """The idempotency key, unique for each `keys[0]`: a caller's request id or, for a command that
    arises inside the bank, `INTERNAL` and a name. Without one the command may only read."""
    digest: bytes = _NO_CONTENT
    """A fingerprint of the request, which tells a retry from another request under its cause."""
    context: CallContext = CallContext()
    expected_version: int | None = None

    def __class_getitem__(cls, state: object) -> Any:
        # Calling a generic alias would cost more than building the command.
        return GenericAlias(cls, state) if isinstance(state, TypeVar) else cls


class Outcome(NamedTuple):
    record: Record | None
    """The command's first fact, if it recorded any. Answers built from it alone replay exactly."""
    replayed: bool


class Written(NamedTuple, Generic[State]):
    record: Record
    fact: Message
    state: State
    """Of the record's key, after it."""
