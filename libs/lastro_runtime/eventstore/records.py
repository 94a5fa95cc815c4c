"""Offsets in a partition, and runs of records as they are relayed."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from lastro_runtime.domain import Record

RECORD_WIDTH = len(Record.__struct_fields__)


class Head(NamedTuple):
    """A place in a partition. The hash tells it from the same position of another history."""

    position: int = 0
    hash: bytes = b""


class Chunk(msgspec.Struct, array_like=True):
    """Consecutive facts of one partition."""

    partition: int
    after: Head
    records: list[Record]
    complete_time: datetime | None
    """Set if, at this time, the partition held nothing newer."""

    @property
    def end(self) -> Head:
        if not self.records:
            return self.after
        return Head(self.records[-1].position, self.records[-1].hash)


encode_chunk = msgspec.msgpack.Encoder().encode
decode_chunk = msgspec.msgpack.Decoder(Chunk).decode
