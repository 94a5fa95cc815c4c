"""Audit's copy of this service's log, as recovery reads it."""

from typing import NamedTuple

import msgspec

from lastro.client.session import Session
from lastro.facts.v1 import recovery_pb2 as pb
from lastro_runtime.domain import Record

COPY_SERVICE = pb.DESCRIPTOR.services_by_name["CopyService"]
MAX_FACTS = 1000

_decode = msgspec.msgpack.Decoder(list[Record]).decode


class Slice(NamedTuple):
    records: list[Record]
    last_position: int
    """Of the whole copy of the partition."""


class AuditCopy:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def read(self, partition: int, after_position: int, count: int = MAX_FACTS) -> Slice:
        request = pb.ReadCopyRequest(
            partition=partition, after_position=after_position, max_count=count
        )
        method = COPY_SERVICE.methods_by_name["ReadCopy"]
        response = await self._session.call("audit", method, request)
        return Slice(_decode(response.records), response.last_position)

    async def hash_at(self, partition: int, position: int) -> bytes | None:
        records, _ = await self.read(partition, position - 1, 1)
        return records[0].hash if records else None
