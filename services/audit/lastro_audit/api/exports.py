"""The whole copy, a page at a time, for a data platform."""

from typing import Annotated

import msgspec

from lastro.audit.catalog import catalog_of
from lastro.audit.v1 import audit_pb2 as pb
from lastro.errors import ForkedHistory
from lastro_audit.store.archive import Archive
from lastro_audit.store.copies import read_positions
from lastro_runtime.domain import CallContext, to_fact
from lastro_runtime.rpc.paging import decode_token, encode_token

PAGE_FACTS = 5000
PAGE_BYTES = 3_000_000
_MARK_BYTES = 8

_Cursor = list[tuple[str, int, Annotated[int, msgspec.Meta(ge=1, lt=2**62)], bytes]]
"""For each tree: the last position read, and the start of that fact's hash."""


class Exports:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    async def export_facts(
        self, request: pb.ExportFactsRequest, context: CallContext
    ) -> pb.ExportFactsResponse:
        archive, response = self._archive, pb.ExportFactsResponse()
        cursor = decode_token(request.cursor, _Cursor, "cursor") if request.cursor else []
        places = {(service, partition): (at, mark) for service, partition, at, mark in cursor}
        read_count = sum(at for at, _ in places.values())
        await archive.record(request, context, f"after {read_count} facts")
        if sum((await archive.sizes()).values()) - read_count < PAGE_FACTS:
            await archive.catch_up()
        sizes, room_bytes = await archive.sizes(), PAGE_BYTES
        for tree, (at, _) in places.items():
            if at > sizes.get(tree, 0):
                raise ForkedHistory(partition=tree[1], position=at)

        async with archive.database.connection() as db:
            for tree, size in sizes.items():
                at, mark = places.get(tree, (0, b""))
                last = min(size, at + PAGE_FACTS - len(response.facts))
                records = await read_positions(db, *tree, max(at, 1), last) if last else []
                if at and records.pop(0).hash[:_MARK_BYTES] != mark:
                    raise ForkedHistory(partition=tree[1], position=at)
                for record in records:
                    if room_bytes > 0:
                        response.facts.append(fact := to_fact(record, catalog_of(tree[0])))
                        room_bytes -= fact.ByteSize()
                        places[tree] = record.position, record.hash[:_MARK_BYTES]
        response.cursor = encode_token([(*tree, *place) for tree, place in places.items()])
        response.remaining_count = sum(sizes.values()) - read_count - len(response.facts)
        return response
