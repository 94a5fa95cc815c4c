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
    may_name: Callable[[State, str, Message, bool], bool] | None = None
    """Whether a key in this state may have this person on this fact. If not, the fact names nobody.
    The last argument says whether it is the first fact of a caller's request."""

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
    """When the log was last found restored. Of what began before then, it may lack the end."""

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
        """Append a fact. A command's first fact goes to its first key, which remembers it."""


class Command(msgspec.Struct, Generic[State]):
    keys: Sequence[str]
    """The key addressed, then any others that the decision reads or writes."""
    decide: Callable[[UnitOfWork[State]], object]
    substreams: Sequence[tuple[str, str]] = ()
    """Each `(key, subject)` that the decision reads."""
    cause: str = ""
    """A cause takes effect once per key addressed: a request id, or `@` and an inner event's name.
    Without one the command may only read."""
    digest: bytes = b"\0"
    """Tells a retry from another request under the same cause."""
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
