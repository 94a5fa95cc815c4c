"""An evidence bundle: one account's whole history, with the proofs that it is the recorded one."""

import struct
from collections.abc import Iterator, Sequence
from datetime import UTC, date
from hashlib import sha256
from typing import Annotated, Literal, NamedTuple

import msgspec
from google.protobuf.message import Message

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1.facts_pb2 import AccountOpened, Memo
from lastro.audit.checkpoints import Checkpoint
from lastro.audit.documents import Cents, Count, Document, Hash, Hex, Name, Text, Time, microseconds
from lastro.audit.errors import BadEvidence
from lastro.audit.signatures import Signature
from lastro.audit.v1.audit_pb2 import ExportAccountResponse
from lastro.brasilia import accounting_date
from lastro.facts.catalog import first_version_of
from lastro.facts.v1 import facts_pb2

MAX_FACTS = 100_000

_ShortHex = Annotated[Hex, msgspec.Meta(max_length=2 * 255)]


class Fact(Document, frozen=True):
    """Exactly what is hashed: what is stored, unless the bundle is masked."""

    position: Count
    version: Count
    record_time: Time
    effective_time: Time
    amount_cents: Cents
    key: Text
    type: Text
    counterparty: Text
    subject: Text
    cause: Text
    caller: Text
    person: Text
    digest: _ShortHex
    trace: _ShortHex
    body: Hex
    hash: Hash

    def content(self) -> bytes:
        """The bytes that are hashed.

        This follows docs/log.md and shares no code with the log's writer, so that each checks the
        other.
        """
        digest, trace, body = map(bytes.fromhex, (self.digest, self.trace, self.body))
        numbers = struct.pack(
            ">5q2B",
            self.position,
            self.version,
            microseconds(self.record_time),
            microseconds(self.effective_time),
            self.amount_cents,
            len(digest),
            len(trace),
        )
        texts = (
            self.key,
            self.type,
            self.counterparty,
            self.subject,
            self.cause,
            self.caller,
            self.person,
        )
        return numbers + "".join(f"{text}\0" for text in texts).encode() + digest + trace + body

    def hash_after(self, previous: str) -> str:
        return sha256(b"\0" + bytes.fromhex(previous) + self.content()).hexdigest()


class Entry(Document, frozen=True):
    """A fact, what it means to a reader, and its proof."""

    accounting_date: date
    description: str
    rail_reference: str
    posted_cents: Cents
    held_cents: Cents
    fact: Fact
    inclusion_path: list[Hash]


class Consistency(Document, frozen=True):
    """Proves that the account's shard has only grown since it had `size` facts."""

    size: Count
    path: list[Hash]


class Bundle(Document, frozen=True):
    format: Literal["lastro-evidence-1", "lastro-masked-evidence-1"]
    account_id: Name
    holder_name: str
    holder_tax_id: str
    posted_cents: Cents
    held_cents: Cents
    version: Count
    hash: Hash
    signature: Signature
    entries: Annotated[list[Entry], msgspec.Meta(min_length=1, max_length=MAX_FACTS)]
    checkpoint: Checkpoint
    consistency: list[Consistency]

    @property
    def masked(self) -> bool:
        """Whether it leaves out other customers' tax ids, and so rests on audit's signature."""
        return self.format == "lastro-masked-evidence-1"


class Figures(NamedTuple):
    """What an entry shows beside its fact. The balances are those after it."""

    accounting_date: date
    description: str
    rail_reference: str
    posted_cents: int
    held_cents: int


def replay(facts: Sequence[Fact]) -> Iterator[Figures]:
    posted_cents = held_cents = 0
    for fact in facts:
        body = _body(fact)
        posted_cents += fact.amount_cents
        held_cents += getattr(body, "held_cents", 0)
        day = accounting_date(fact.effective_time)
        memo = getattr(body, "memo", Memo())
        yield Figures(day, memo.description, memo.rail_reference, posted_cents, held_cents)


def holder_of(facts: Sequence[Fact]) -> tuple[str, str]:
    """Name and tax id. The bank's own accounts have neither."""
    for fact in facts:
        if isinstance(body := _body(fact), AccountOpened):
            return body.holder.name, body.holder.tax_id
    return "", ""


def assemble(pages: Sequence[ExportAccountResponse], consistency: list[Consistency]) -> Bundle:
    head = pages[0]
    proven = [each for page in pages for each in page.facts]
    facts = [_from_proto(each.fact) for each in proven]
    if head.masked:
        facts = list(_chained(facts))
    entries = [
        Entry(*figures, fact, list(each.inclusion_path))
        for figures, fact, each in zip(replay(facts), facts, proven, strict=True)
    ]
    holder_name, holder_tax_id = holder_of(facts)
    return Bundle(
        format="lastro-masked-evidence-1" if head.masked else "lastro-evidence-1",
        account_id=head.account_id,
        holder_name=holder_name,
        holder_tax_id=holder_tax_id,
        posted_cents=entries[-1].posted_cents,
        held_cents=entries[-1].held_cents,
        version=head.version,
        hash=head.hash,
        signature=Signature.from_proto(head.signature),
        entries=entries,
        checkpoint=Checkpoint.from_proto(head.checkpoint),
        consistency=consistency,
    )


def _chained(facts: Sequence[Fact]) -> Iterator[Fact]:
    """Masked facts come with no hash. They get those of a chain over what they show."""
    previous = ""
    for fact in facts:
        previous = fact.hash_after(previous)
        yield msgspec.structs.replace(fact, hash=previous)


def _body(fact: Fact) -> Message | None:
    """None for a type newer than this program. A successor of a known one cannot be skipped."""
    body = ACCOUNTS.decode(fact.type, bytes.fromhex(fact.body))
    if body is None and first_version_of(fact.type) in ACCOUNTS.type_names:
        raise BadEvidence(f"version {fact.version} is a {fact.type}, which needs a newer release")
    return body


def _from_proto(fact: facts_pb2.Fact) -> Fact:
    return Fact(
        position=fact.position,
        version=fact.version,
        record_time=fact.record_time.ToDatetime(UTC),
        effective_time=fact.effective_time.ToDatetime(UTC),
        amount_cents=fact.amount_cents,
        key=fact.key,
        type=fact.body.type_url.rpartition(".")[2],
        counterparty=fact.counterparty,
        subject=fact.subject,
        cause=fact.cause,
        caller=fact.caller,
        person=fact.person,
        digest=fact.request_digest.hex(),
        trace=fact.traceparent.removeprefix("00-").replace("-", ""),
        body=fact.body.value.hex(),
        hash=fact.hash.hex(),
    )
