"""Offsets in a partition, and runs of records as they are relayed."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import msgspec

from lastro_runtime.domain import Record

RECORD_FIELDS = Record.__struct_fields__
RECORD_COLUMNS = ", ".join(RECORD_FIELDS)
"""For a query whose rows become `Record(*row)`."""
RECORD_WIDTH = len(RECORD_FIELDS)


class Head(NamedTuple):
    """An offset in a partition. The hash tells it from the same position of another history."""

    position: int = 0
    hash: bytes = b""


class Chunk(msgspec.Struct, array_like=True):
    """Facts of one partition, in order. Only a reader's choice of types leaves any out."""

    partition: int
    after: Head
    records: list[Record]
    complete_time: datetime | None
    """The reader is complete up to this time: the partition then held nothing after the chunk.
    None if more facts were already waiting."""

    @property
    def end(self) -> Head:
        if not self.records:
            return self.after
        return Head(self.records[-1].position, self.records[-1].hash)


class _Undecoded(msgspec.Struct, array_like=True):
    """A chunk as it is encoded. The types come apart, so that a reader can choose by them."""

    partition: int
    after: Head
    records: list[msgspec.Raw]
    complete_time: datetime | None
    types: list[str]


_encode = msgspec.msgpack.Encoder().encode
_decode_outline = msgspec.msgpack.Decoder(_Undecoded).decode
_decode_record = msgspec.msgpack.Decoder(Record).decode
decode_chunk = msgspec.msgpack.Decoder(Chunk).decode


def encode_chunk(chunk: Chunk) -> bytes:
    types = [record.type for record in chunk.records]
    return _encode((chunk.partition, chunk.after, chunk.records, chunk.complete_time, types))


def decode_following(encoded: bytes, after: Head, skipped_types: Collection[str]) -> Chunk | None:
    """The part of a chunk that follows `after`, or None if the chunk does not reach back to it.

    Facts of `skipped_types` are left out undecoded. The last fact stays, since it gives the end.
    """
    chunk = _decode_outline(encoded)
    seen = after.position - chunk.after.position
    if not 0 <= seen < len(chunk.records):
        return None
    last_seen_hash = _decode_record(chunk.records[seen - 1]).hash if seen else chunk.after.hash
    if last_seen_hash != after.hash:
        return None
    records = [
        _decode_record(raw)
        for raw, type_name in zip(chunk.records[seen:-1], chunk.types[seen:-1], strict=True)
        if type_name not in skipped_types
    ]
    records.append(_decode_record(chunk.records[-1]))
    return Chunk(chunk.partition, after, records, chunk.complete_time)
