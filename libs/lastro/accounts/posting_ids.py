"""How a posting, or a proposed adjustment, gets its id.

The id is that of the posting's first fact, such as `accounts/3/17`. A restored database may give
the position of a fact that it lost to a new one, and the old id may survive with its caller alone.
So once a database has been restored, each new id ends in a suffix that comes from the time of its
commit, such as `accounts/3/17#5f3a09c2`. An id names a posting only if its suffix matches too.
"""

from datetime import UTC, datetime, timedelta
from typing import Protocol

from google.protobuf.message import Message

from lastro.accounts.catalog import ACCOUNTS
from lastro.facts.v1.facts_pb2 import Fact

_SEPARATOR = "#"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class StoredFact(Protocol):
    """A row of the ledger's log."""

    @property
    def partition(self) -> int: ...
    @property
    def position(self) -> int: ...
    @property
    def record_time(self) -> datetime: ...
    @property
    def type(self) -> str: ...
    @property
    def cause(self) -> str: ...
    @property
    def digest(self) -> bytes: ...
    @property
    def body(self) -> bytes: ...


def posting_id(record: StoredFact) -> str:
    """The id of the posting that has this fact as one of its legs."""
    fact = ACCOUNTS.decode(record.type, record.body) if record.body else None
    return with_suffix(first_fact_id(record), fact, record.record_time)


def posting_id_of(fact: Fact) -> str:
    """The same, for a fact from `stream_facts`."""
    first_id = fact.id if fact.request_digest else fact.cause.removeprefix("@")
    return with_suffix(first_id, ACCOUNTS.unpack(fact), fact.record_time.ToDatetime(UTC))


def first_fact_id(record: StoredFact) -> str:
    """Only a command's first fact has a digest. The others name the first as their cause."""
    if record.digest:
        return ACCOUNTS.fact_id(record.partition, record.position)
    return record.cause.removeprefix("@")


def with_suffix(first_id: str, leg: Message | None, record_time: datetime) -> str:
    """A posting's id, from its first fact's id and from any of its legs."""
    if not getattr(leg, "after_restore", False):
        return first_id
    microseconds = (record_time - _EPOCH) // timedelta(microseconds=1)
    return f"{first_id}{_SEPARATOR}{microseconds % 2**32:08x}"


def without_suffix(posting_id: str) -> str:
    """The id of the posting's first fact."""
    return posting_id.partition(_SEPARATOR)[0]


def suffix_of(posting_id: str) -> str:
    """Empty if it has none."""
    return posting_id.partition(_SEPARATOR)[2]
