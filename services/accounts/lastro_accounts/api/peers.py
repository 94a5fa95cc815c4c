"""`PeersService`: what this replica does for those that lack its databases."""

import asyncio
from collections.abc import Sequence
from typing import cast

import msgspec

from lastro.accounts.v1 import peers_pb2 as pb
from lastro.errors import InvalidRequest
from lastro_accounts.store.peers import to_checkpoints, to_places
from lastro_accounts.store.shards import ERRANDS, Shards
from lastro_runtime.domain import CallContext
from lastro_runtime.eventstore.chunks import encode_response
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.rpc.server import public_error


class PeersApi:
    def __init__(self, store: Shards) -> None:
        self._store = store

    async def list_shards(self, *_: object) -> pb.ListShardsResponse:
        return pb.ListShardsResponse(heads=to_checkpoints(await EventStore.read_heads(self._store)))

    async def read_shards(
        self, request: pb.ReadShardsRequest, _: CallContext
    ) -> pb.ReadShardsResponse:
        chunks = await EventStore.read_chunks(self._store, to_places(request.checkpoints))
        return pb.ReadShardsResponse(chunks=encode_response(chunks))

    async def run_errand(
        self, request: pb.RunErrandRequest, _: CallContext
    ) -> pb.RunErrandResponse:
        if (errand := ERRANDS.get(request.errand)) is None:
            raise InvalidRequest(f"there is no errand named {request.errand!r}")
        answer = await errand.run(self._store, errand.read_argument(request.argument))
        return pb.RunErrandResponse(answer=msgspec.msgpack.encode(answer))

    async def batch_run_errands(
        self, batch: pb.BatchRunErrandsRequest, contexts: Sequence[CallContext]
    ) -> pb.BatchRunErrandsResponse:
        response = pb.BatchRunErrandsResponse()
        errands = map(self.run_errand, batch.requests, contexts)
        for result in await asyncio.gather(*errands, return_exceptions=True):
            if isinstance(result, pb.RunErrandResponse):
                response.results.add(response=result)
            else:
                response.results.add(error=public_error(cast(Exception, result)).to_status())
        return response
