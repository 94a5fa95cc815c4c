"""A fact as it is stored, hashed and relayed."""

import struct
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

import msgspec

from lastro.facts.catalog import Catalog
from lastro.facts.v1.facts_pb2 import Fact

INTERNAL = "@"
"""Starts every cause that arises inside the bank. Callers' request ids may not."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBERS = struct.Struct(">qqqqqBB").pack


class CallContext(NamedTuple):
    """Who asked, for whom, and in which trace."""

    caller: str = ""
    person: str = ""
    trace: bytes = b""
    back_office: bool = False
    """Whether the policy says that this caller's people are the bank's staff."""
    forwarded: bool = False
    """Whether another replica passed this call on, so that it must go no further."""

    @property
    def customer(self) -> str:
        """The person whose accounts bound what this call may read, or empty for no bound."""
        return "" if self.back_office else self.person


class Record(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A row of the log, in the order of its columns. `lastro.facts.v1.Fact` explains each."""

    position: int
    version: int
    record_time: datetime
    effective_time: datetime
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
    trace: bytes
    body: bytes
    hash: bytes

    @property
    def is_first_of_command(self) -> bool:
        return bool(self.digest)


def chain_hash(previous: bytes, r: Record) -> bytes:
    """The hash of a record's columns, after `previous`: its key's last hash, or empty at first.

    The format is part of the stored contract, and docs/log.md spells it out.
    """
    recorded = microseconds(r.record_time)
    effective = recorded if r.effective_time == r.record_time else microseconds(r.effective_time)
    numbers = _NUMBERS(
        r.position, r.version, recorded, effective, r.amount_cents, len(r.digest), len(r.trace)
    )
    texts = "\0".join((r.key, r.type, r.counterparty, r.subject, r.cause, r.caller, r.person, ""))
    parts = b"\0", previous, numbers, texts.encode(), r.digest, r.trace, r.body
    return sha256(b"".join(parts)).digest()


@lru_cache(maxsize=8)  # A whole batch shares one time.
def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def pack_trace(traceparent: str) -> bytes:
    """The 25 bytes of a W3C `traceparent`. A malformed one is ignored, as the standard asks."""
    try:
        trace = bytes.fromhex(traceparent[3:55].replace("-", ""))
    except ValueError:
        return b""
    return trace if len(trace) == 25 and any(trace[:16]) and any(trace[16:24]) else b""


def traceparent(trace: bytes) -> str:
    return f"00-{trace[:16].hex()}-{trace[16:24].hex()}-{trace[24:].hex()}" if trace else ""


def trace_id(trace: bytes) -> str:
    return trace[:16].hex()


def to_fact(record: Record, catalog: Catalog) -> Fact:
    fact = Fact(
        id=catalog.fact_id(record.partition, record.position),
        partition=record.partition,
        position=record.position,
        key=record.key,
        version=record.version,
        amount_cents=record.amount_cents,
        counterparty=record.counterparty,
        subject=record.subject,
        cause=record.cause,
        caller=record.caller,
        person=record.person,
        traceparent=traceparent(record.trace),
        request_digest=record.digest,
        hash=record.hash,
    )
    fact.record_time.FromMicroseconds(microseconds(record.record_time))
    fact.effective_time.FromMicroseconds(microseconds(record.effective_time))
    fact.body.type_url = f"type.googleapis.com/{catalog.full_name(record.type)}"
    fact.body.value = record.body
    return fact
