"""The whole copy, a page at a time, for a data platform."""

from typing import Annotated, NamedTuple

import msgspec

from lastro.audit.catalog import catalog_of
from lastro.audit.v1 import audit_pb2 as pb
from lastro.errors import ForkedHistory
from lastro_audit.store.archive import Archive
from lastro_audit.store.copies import read_positions
from lastro_audit.store.trees import Tree
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import CallContext, Record, to_fact
from lastro_runtime.rpc.paging import decode_token, encode_token

PAGE_FACTS = 5000
PAGE_BYTES = 3_000_000
_HASH_PREFIX_BYTES = 8

_Cursor = list[tuple[str, int, Annotated[int, msgspec.Meta(ge=1, lt=2**62)], bytes]]
"""A service, a partition and the two fields of `_Offset`, for each partition that has been read."""


class _Offset(NamedTuple):
    """The last fact that was read."""

    position: int = 0
    hash_prefix: bytes = b""


class Exports:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    async def export_facts(
        self, request: pb.ExportFactsRequest, context: CallContext
    ) -> pb.ExportFactsResponse:
        archive = self._archive
        offsets = _decode_cursor(request.cursor)
        read_count = sum(offset.position for offset in offsets.values())
        await archive.record_read(request, context, f"after {read_count} facts")
        # Only the last page waits for the copy to catch up with the services.
        if sum((await archive.sizes()).values()) - read_count < PAGE_FACTS:
            await archive.catch_up()
        sizes = await archive.sizes()
        for (service, partition), offset in offsets.items():
            if offset.position > sizes.get((service, partition), 0):
                raise ForkedHistory(partition=partition, position=offset.position)

        response, room_bytes = pb.ExportFactsResponse(), PAGE_BYTES
        async with archive.database.connection() as db:
            for tree, size in sizes.items():
                service, _ = tree
                offset = offsets.get(tree, _Offset())
                last = min(size, offset.position + PAGE_FACTS - len(response.facts))
                for record in await _read_after(db, tree, offset, last):
                    if room_bytes <= 0:
                        break
                    fact = to_fact(record, catalog_of(service))
                    response.facts.append(fact)
                    room_bytes -= fact.ByteSize()
                    offsets[tree] = _Offset(record.position, record.hash[:_HASH_PREFIX_BYTES])
        response.cursor = encode_token([(*tree, *offset) for tree, offset in offsets.items()])
        response.remaining_count = sum(sizes.values()) - read_count - len(response.facts)
        return response


def _decode_cursor(cursor: str) -> dict[Tree, _Offset]:
    entries = decode_token(cursor, _Cursor, "cursor") if cursor else []
    return {
        (service, partition): _Offset(position, hash_prefix)
        for service, partition, position, hash_prefix in entries
    }


async def _read_after(db: Connection, tree: Tree, offset: _Offset, last: int) -> list[Record]:
    """Raises `ForkedHistory` if the fact at `offset` is not the one that the caller read."""
    service, partition = tree
    if offset.position == 0:
        return await read_positions(db, service, partition, 1, last) if last else []
    last_read, *following = await read_positions(db, service, partition, offset.position, last)
    if last_read.hash[:_HASH_PREFIX_BYTES] != offset.hash_prefix:
        raise ForkedHistory(partition=partition, position=offset.position)
    return following
