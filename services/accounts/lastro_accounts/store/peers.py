"""The client of `PeersService`: another replica, which has databases that this one lacks."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from google.protobuf.message import Message

from lastro.accounts.v1 import peers_pb2 as pb
from lastro.errors import Transient, Unavailable
from lastro.facts.v1.facts_pb2 import ReadChunksRequest
from lastro.facts.v1.recovery_facts_pb2 import LossAccepted
from lastro_accounts.domain.account import Account
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.records import Chunk, Head, decode_chunk
from lastro_runtime.eventstore.sealed import Sealed
from lastro_runtime.rpc.replicas import Replicas

PEERS_SERVICE = pb.DESCRIPTOR.services_by_name["PeersService"]


def to_checkpoints(offsets: Mapping[int, Head]) -> list[ReadChunksRequest.Checkpoint]:
    return [
        ReadChunksRequest.Checkpoint(partition=shard, position=head.position, hash=head.hash)
        for shard, head in offsets.items()
    ]


def to_offsets(checkpoints: Iterable[ReadChunksRequest.Checkpoint]) -> dict[int, Head]:
    return {each.partition: Head(each.position, each.hash) for each in checkpoints}


class Peer:
    def __init__(self, address: str, replicas: Replicas) -> None:
        self.address = address
        self.shards: frozenset[int] = frozenset()
        """As it last said. Only a hint: the database itself checks each write."""
        self._replicas = replicas

    async def call(self, method: str, request: Message) -> Any:
        """Tried once. Retrying is for the first caller, who knows its own deadline."""
        rpc = PEERS_SERVICE.methods_by_name[method]
        response = await self._replicas.call_for_service(self.address, rpc, request)
        if response is None:
            raise Unavailable(f"cannot reach {self.address}; nothing was sent")
        return response

    async def read_heads(self) -> dict[int, Head]:
        """Empty if it does not answer. It also updates `shards`."""
        try:
            heads = to_offsets((await self.call("ListShards", pb.ListShardsRequest())).heads)
        except Transient:
            heads = {}
        self.shards = frozenset(heads)
        return heads

    async def read_chunks(self, after: Mapping[int, Head]) -> list[Chunk]:
        """Empty if it does not answer."""
        request = pb.ReadShardsRequest(checkpoints=to_checkpoints(after))
        try:
            response: pb.ReadShardsResponse = await self.call("ReadShards", request)
        except Transient:
            return []
        return [decode_chunk(chunk) for chunk in response.chunks]

    async def read_state(self, account_id: str) -> tuple[Account, int]:
        request = pb.ReadAccountRequest(account_id=account_id)
        response: pb.ReadAccountResponse = await self.call("ReadAccount", request)
        return msgspec.msgpack.decode(response.state, type=Account), response.version

    async def read_fact(self, fact_id: str) -> Record | None:
        request = pb.ReadFactRequest(fact_id=fact_id)
        response: pb.ReadFactResponse = await self.call("ReadFact", request)
        return msgspec.msgpack.decode(response.record, type=Record) if response.record else None

    async def read_sealed(self, shard: int, first: int, last: int) -> Sealed:
        request = pb.ReadSealedRequest(shard=shard, first=first, last=last)
        response: pb.ReadSealedResponse = await self.call("ReadSealed", request)
        return Sealed(response.facts, response.head)

    async def read_losses(self, shard: int) -> list[LossAccepted]:
        request = pb.ReadLossesRequest(shard=shard)
        response: pb.ReadLossesResponse = await self.call("ReadLosses", request)
        return list(response.losses)
