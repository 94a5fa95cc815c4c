"""The other replicas of this service, and the shards that each can reach."""

from collections.abc import Iterable, Mapping
from typing import Any

from google.protobuf.message import Message

from lastro.accounts.v1 import peers_pb2 as pb
from lastro.client.session import Session
from lastro.errors import Transient
from lastro.facts.v1.facts_pb2 import ReadChunksRequest
from lastro_runtime.eventstore.records import Chunk, Head, decode_chunk

PEERS_SERVICE = pb.DESCRIPTOR.services_by_name["PeersService"]


def to_checkpoints(places: Mapping[int, Head]) -> list[ReadChunksRequest.Checkpoint]:
    return [
        ReadChunksRequest.Checkpoint(partition=shard, position=head.position, hash=head.hash)
        for shard, head in places.items()
    ]


def to_places(checkpoints: Iterable[ReadChunksRequest.Checkpoint]) -> dict[int, Head]:
    return {each.partition: Head(each.position, each.hash) for each in checkpoints}


class Peer:
    def __init__(self, address: str, session: Session) -> None:
        self.address = address
        self.shards: frozenset[int] = frozenset()
        """As it last said. Only a hint: the database itself checks each write."""
        self._session = session

    async def call(self, method: str, request: Message) -> Any:
        """Tried once. Retrying is for the first caller, who knows its own deadline."""
        rpc = PEERS_SERVICE.methods_by_name[method]
        connection, merger = self._session.connections.at(self.address, "accounts")
        await connection.ready(1)
        return await merger.call(rpc, request, self._session.metadata, 30)

    async def read_heads(self) -> dict[int, Head]:
        """Empty if it does not answer."""
        try:
            heads = to_places((await self.call("ListShards", pb.ListShardsRequest())).heads)
        except Transient:
            heads = {}
        self.shards = frozenset(heads)
        return heads

    async def read_chunks(self, after: Mapping[int, Head]) -> list[Chunk]:
        """Empty if it does not answer."""
        try:
            request = pb.ReadShardsRequest(checkpoints=to_checkpoints(after))
            return list(map(decode_chunk, (await self.call("ReadShards", request)).chunks))
        except Transient:
            return []
