"""All sixteen shards, as one replica sees them: in its own databases, or through a peer."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_type_hints

import msgspec

from lastro.accounts.errors import NumberTaken
from lastro.accounts.posting_ids import posting_id, without_suffix
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1 import peers_pb2 as pb
from lastro.facts.v1.recovery_facts_pb2 import LossAccepted
from lastro.ids import partition_of
from lastro_accounts.domain import numbers, transfers
from lastro_accounts.domain.account import Account, OutgoingFact
from lastro_accounts.store.peers import Peer
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.records import Chunk, Head
from lastro_runtime.eventstore.sealed import Sealed
from lastro_runtime.eventstore.store import EventStore

Argument = TypeVar("Argument")
Answer = TypeVar("Answer")


class Shards(EventStore[Account]):
    peers: Sequence[Peer] = ()

    def peer_of(self, shard: int) -> Peer | None:
        """None if the shard is here, or nowhere that we know of."""
        if self.writer_of(shard):
            return None
        return next((peer for peer in self.peers if shard in peer.shards), None)

    def peer_address(self, partition: int) -> str | None:
        peer = self.peer_of(partition)
        return peer.address if peer else None

    async def read_heads(self) -> dict[int, Head]:
        answers = await asyncio.gather(*(p.read_heads() for p in self.peers if p.shards))
        theirs = {shard: head for heads in answers for shard, head in heads.items()}
        return theirs | await super().read_heads()

    async def read_chunks(self, after: Mapping[int, Head]) -> list[Chunk]:
        shares: dict[Peer | None, dict[int, Head]] = defaultdict(dict)
        for shard, head in after.items():
            shares[self.peer_of(shard)][shard] = head
        read_here = super().read_chunks
        reads = ((peer.read_chunks if peer else read_here)(share) for peer, share in shares.items())
        return [chunk for chunks in await asyncio.gather(*reads) for chunk in chunks]

    async def read_state(self, key: str) -> tuple[Account, int]:
        return await self._run(_read_state, partition_of(key), key)

    async def read_fact(self, fact_id: str) -> Record | None:
        place = self.catalog.locate(fact_id)
        return place and await self._run(_read_fact, place[0], fact_id)

    async def read_posting(self, wanted_id: str) -> Record | None:
        """The first fact of a posting. None too if that position now holds another posting."""
        record = await self.read_fact(without_suffix(wanted_id))
        return record if record and posting_id(record) == wanted_id else None

    async def read_sealed(self, partition: int, first: int, last: int) -> Sealed:
        return await self._run(_read_sealed, partition, (partition, first, last))

    async def read_losses(self, partition: int) -> list[LossAccepted]:
        return [*map(LossAccepted.FromString, await self._run(_read_losses, partition, partition))]

    async def deliver(self, sent: Record) -> str:
        """Offer a transfer in transit to its destination. Returns why it refused, if it did."""
        return await self._run(_deliver, partition_of(sent.counterparty), sent)

    async def claim_number(self, claim: numbers.NumberClaim) -> bool:
        """Whether the number is, or can be, this account's."""
        return await self._run(_claim_number, partition_of(claim.key), claim)

    async def _run(self, errand: "Errand[Argument, Answer]", shard: int, given: Argument) -> Answer:
        if (peer := self.peer_of(shard)) is None:
            return await errand.run(self, given)
        request = pb.RunErrandRequest(errand=errand.name, argument=msgspec.msgpack.encode(given))
        return errand.read_answer((await peer.call("RunErrand", request)).answer)


@dataclass(frozen=True)
class Errand(Generic[Argument, Answer]):
    """Work on one shard that a replica may need done while it serves another."""

    name: str
    run: Callable[[Shards, Argument], Awaitable[Answer]]
    read_argument: Callable[[bytes], Argument]
    read_answer: Callable[[bytes], Answer]


ERRANDS: dict[str, Errand[Any, Any]] = {}


def _errand(run: Callable[[Shards, Argument], Awaitable[Answer]]) -> Errand[Argument, Answer]:
    _, argument, answer = map(msgspec.msgpack.Decoder, get_type_hints(run).values())
    name = run.__name__.lstrip("_")
    ERRANDS[name] = Errand(name, run, argument.decode, answer.decode)
    return ERRANDS[name]


@_errand
async def _read_state(store: Shards, key: str) -> tuple[Account, int]:
    return await EventStore.read_state(store, key)


@_errand
async def _read_fact(store: Shards, fact_id: str) -> Record | None:
    return await EventStore.read_fact(store, fact_id)


@_errand
async def _read_sealed(store: Shards, span: tuple[int, int, int]) -> Sealed:
    return await EventStore.read_sealed(store, *span)


@_errand
async def _read_losses(store: Shards, shard: int) -> list[bytes]:
    return [loss.SerializeToString() for loss in await EventStore.read_losses(store, shard)]


@_errand
async def _deliver(store: Shards, sent: Record) -> str:
    fact = store.catalog.decode(sent.type, sent.body)
    assert isinstance(fact, OutgoingFact)
    command = transfers.receive(transfers.TransferInTransit.of(sent, fact))
    answer, _ = await store.submit(command)
    refusal = answer and store.catalog.decode(answer.type, answer.body)
    return refusal.reason if isinstance(refusal, facts.TransferRefused) else ""


@_errand
async def _claim_number(store: Shards, claim: numbers.NumberClaim) -> bool:
    try:
        await store.submit(numbers.claim_number(claim))
    except NumberTaken:
        return False
    return True
