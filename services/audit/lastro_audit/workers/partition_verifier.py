"""Verifying one partition: the origin, the copy, and which of the two is at fault."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

from lastro.audit.checkpoints import Checkpoint
from lastro.audit.merkle import Frontier
from lastro.audit.v1 import resources_pb2 as pb
from lastro.errors import Unavailable
from lastro_audit.adapters.ledger import read_projected
from lastro_audit.domain.balances import Balances, Projected
from lastro_audit.domain.findings import ALTERED, MAX_FAULTS, MISSING, Fault, locate
from lastro_audit.domain.replay import Replay
from lastro_audit.domain.sealed import Differences, find_beyond_head, unseal
from lastro_audit.store import copies, spans, trees
from lastro_audit.store.archive import Archive
from lastro_runtime.eventstore.sealed import Sealed, read_in_parts

SLICE_FACTS = 4096
STALL_SECONDS = 10
_FIRST, _LAST = -(2**63), 2**63 - 1

Read = Callable[[int, int], Awaitable[Sealed]]


class PartitionVerifier:
    def __init__(
        self, archive: Archive, tree: trees.Tree, cut: int, tick: Callable[[int], Awaitable[None]]
    ) -> None:
        self.tree = tree
        self.size = cut
        self.findings: list[pb.Finding] = []
        self.balances: Balances | None = None
        """In the ledger, unless the copy has stopped."""
        self._archive, self._cut, self._tick = archive, cut, tick
        self._log = archive.logs[tree[0]]
        read_part = partial(self._log.origin.read_sealed, tree[1])
        self._read_origin: Read = partial(read_in_parts, read_part)
        self._projected: Projected | None = None
        self._roots: list[tuple[int, bytes, str]] = []
        self._blames = {pb.PLACE_ORIGIN: Differences(), pb.PLACE_COPY: Differences()}
        self._wrong_spans: list[spans.End] = []

    async def run(self, checkpoints: Sequence[Checkpoint]) -> None:
        await self._prepare(checkpoints)
        copy = await self._walk(self._read_both)
        differ = bool(self._blames[pb.PLACE_COPY].faults())
        if not copy.faults:
            self._report(pb.PLACE_ORIGIN, self._blames[pb.PLACE_ORIGIN].faults())
            self._report(pb.PLACE_COPY, list(self._derived_faults(copy)))
        elif (origin := await self._walk(self._read_origin) if differ else copy).faults:
            self._report(pb.PLACE_ORIGIN, origin.faults)
            self._report(pb.PLACE_COPY, copy.faults)
        else:
            self._report(pb.PLACE_COPY, self._blames[pb.PLACE_COPY].faults())
        if self.balances:
            self._report(pb.PLACE_PROJECTION, self.balances.faults())

    async def _prepare(self, checkpoints: Sequence[Checkpoint]) -> None:
        """Read the projection first and the copy's size last, so that the copy covers both."""
        service, partition = self.tree
        if service == "accounts":
            self._projected = await read_projected(self._archive.bank, partition)
        origin = await self._read_origin(self._cut + 1, _LAST)
        self._report(pb.PLACE_ORIGIN, find_beyond_head(origin.facts, origin.head))
        if not await self._catch_up(origin.head):
            self._projected = None
        async with self._archive.database.connection() as db:
            frontier = (await trees.read_frontiers(db, service)).get(partition) or Frontier()
        copy = await self._read_copy(frontier.size + 1, _LAST)
        self._report(pb.PLACE_COPY, find_beyond_head(copy.facts, copy.head))
        for checkpoint in checkpoints:
            if head := checkpoint.tree(service, partition):
                source = f"checkpoint {checkpoint.number}"
                self._roots.append((head.size, bytes.fromhex(head.root), source))
        self._roots.append((frontier.size, frontier.root, "audit's tree"))
        self._roots.sort(key=lambda root: root[0])
        self.size = self._roots[-1][0]

    async def _catch_up(self, head: int) -> bool:
        (service, partition), consumer = self.tree, self._log.consumer
        while (
            position := (await consumer.progress())[partition]
        ) < head and not consumer.halt_reason:
            try:
                async with asyncio.timeout(STALL_SECONDS):
                    await self._archive.reach(service, [(partition, position + 1)])
            except TimeoutError:
                if (await self._read_origin(position + 1, position + 1)).facts:
                    raise Unavailable(f"audit's copy of {service} is not catching up") from None
                fault = Fault(MISSING, "the fact was gone before audit copied it", position + 1)
                self._report(pb.PLACE_ORIGIN, [fault])
                break
        return (await consumer.progress())[partition] >= head

    async def _walk(self, read: Read) -> Replay:
        replay, done, database = Replay(), 0, self._archive.database
        self.balances = self._projected and Balances(self._projected, self._cut)
        for size, root, source in self._roots:
            while done < size:
                last = min(done + SLICE_FACTS, size)
                rows = unseal((await read(done + 1 if done else _FIRST, last)).facts)
                async with database.connection() as db:
                    links = await copies.read_links(db, self.tree[0], replay.wanted(rows))
                    nodes = await trees.read_nodes(db, self.tree, done + 1, last)
                    if self.tree[0] == "accounts" and len(self._wrong_spans) < MAX_FAULTS:
                        ends = [(row[4].decode(), row[2]) for row in rows if not row[2] % spans.FAN]
                        self._wrong_spans += await spans.find_wrong(db, ends)
                replay.follow(rows, links)
                replay.grow(rows, nodes)
                if self.balances:
                    self.balances.add(rows)
                done = last
            replay.require_root(size, root, source)
        return replay

    async def _read_copy(self, first: int, last: int) -> Sealed:
        async with self._archive.database.connection() as db:
            return await copies.read_sealed(db, *self.tree, first, last)

    async def _read_both(self, first: int, last: int) -> Sealed:
        """Where the two are the same bytes, checking one checks both."""
        origin, copy = await asyncio.gather(
            self._read_origin(first, last), self._read_copy(first, last)
        )
        if origin.packed != copy.packed:
            self._blames[pb.PLACE_ORIGIN].compare(copy.facts, origin.facts)
            self._blames[pb.PLACE_COPY].compare(origin.facts, copy.facts)
        await self._tick(last - max(first, 1) + 1)
        return copy

    def _derived_faults(self, copy: Replay) -> Iterator[Fault]:
        if copy.odd_node:
            yield Fault(ALTERED, "a stored node of the tree is wrong", copy.odd_node.end)
        for key, version in self._wrong_spans:
            detail = "the stored sum of the versions that end here is wrong"
            yield Fault(pb.FINDING_KIND_BALANCE_MISMATCH, detail, 0, key, version)

    def _report(self, place: pb.Place.ValueType, faults: Sequence[Fault]) -> None:
        self.findings += locate(faults, place, *self.tree)
