"""A call for a shard that this replica lacks goes to a replica that has it."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass

from lastro.accounts.posting_ids import without_suffix
from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.accounts.v1.peers_pb2 import ForwardRequest
from lastro.errors import LastroError, Rejected
from lastro.ids import partition_of, resolve_account
from lastro_accounts.api.builders import new_account_id
from lastro_accounts.api.commands import SERVICE, Handler
from lastro_accounts.store.peers import Peer
from lastro_accounts.store.shards import Shards
from lastro_runtime.domain import CallContext
from lastro_runtime.rpc.server import handler_name


def with_forwarding(store: Shards, handlers: Mapping[str, Handler]) -> dict[str, Handler]:
    return {
        name: _Forwarded(store, method, handlers[name]).handle
        for method in SERVICE.methods
        if (name := handler_name(method)) in handlers
    }


class _Forwarded:
    def __init__(self, store: Shards, method: MethodDescriptor, here: Handler) -> None:
        self._store = store
        self._method = method.name
        self._response_type: Any = GetMessageClass(method.output_type)
        self._here = here

    async def handle(self, request: Any, context: CallContext) -> Any:
        if not hasattr(request, "requests"):
            return await self._send(self._peer_for(request), request, context)
        shares: dict[Peer | None, list[int]] = defaultdict(list)
        for place, item in enumerate(request.requests):
            shares[self._peer_for(item)].append(place)
        response = self._response_type()
        results = [response.results.add() for _ in request.requests]

        async def send_share(peer: Peer | None, places: list[int]) -> None:
            share = type(request)(requests=[request.requests[place] for place in places])
            if hasattr(request, "validate_only"):
                share.validate_only = request.validate_only
            try:
                answers = (await self._send(peer, share, context)).results
            except LastroError as error:  # The other shares may have taken effect.
                answers = [self._response_type.Result(error=error.to_status())] * len(places)
            for place, answer in zip(places, answers, strict=True):
                results[place].CopyFrom(answer)

        await asyncio.gather(*(send_share(*share) for share in shares.items()))
        return response

    async def _send(self, peer: Peer | None, request: Any, context: CallContext) -> Any:
        if peer is None:
            return await self._here(request, context)
        forward = ForwardRequest(
            method=self._method, request=request.SerializeToString(), **context._asdict()
        )
        return self._response_type.FromString((await peer.call("Forward", forward)).response)

    def _peer_for(self, request: Any) -> Peer | None:
        """A request that names no shard stays here, to be told what is wrong with it."""
        try:
            match request:
                case pb.OpenAccountRequest():
                    key = new_account_id(request)
                case pb.CreatePostingRequest():
                    key = resolve_account(request.legs[0].account_id if request.legs else "")
                case pb.GetTransferRequest():
                    place = self._store.catalog.locate(without_suffix(request.posting_id))
                    return place and self._store.peer_of(place[0])
                case _:
                    key = resolve_account(request.account_id)
        except Rejected:
            return None
        return self._store.peer_of(partition_of(key))
