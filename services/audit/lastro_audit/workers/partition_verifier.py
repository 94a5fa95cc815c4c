"""Verifying one partition: the origin, the copy, and which of the two is at fault.

It reads only the database and other services, so it need not run on the partition's owner.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from lastro.audit.checkpoints import Checkpoint
from lastro.audit.merkle import Frontier
from lastro.audit.v1 import resources_pb2 as pb
from lastro.errors import Unavailable
from lastro_audit.adapters.ledger import read_projected
from lastro_audit.domain.balances import ProjectedBalances, ReplayedBalances
from lastro_audit.domain.findings import ALTERED, MAX_FAULTS, MISSING, Fault, to_findings
from lastro_audit.domain.replay import Replay
from lastro_audit.domain.sealed import Differences, SealedFact, find_beyond_head, unseal
from lastro_audit.store import copies, spans, trees
from lastro_audit.store.archive import Archive
from lastro_runtime.eventstore.sealed import Sealed, read_in_parts

SLICE_FACTS = 4096
STALL_SECONDS = 15
"""Longer than a partition takes to find a new owner."""
# The first and last reads are unbounded, to find a forged fact before position 1 or past the head.
_LOWEST_POSITION, _HIGHEST_POSITION = -(2**63), 2**63 - 1

ReadRange = Callable[[int, int], Awaitable[Sealed]]


class _ExpectedRoot(NamedTuple):
    size: int
    root: bytes
    source: str


class PartitionVerifier:
    def __init__(
        self,
        archive: Archive,
        tree: trees.Tree,
        start_head: int,
        on_checked: Callable[[int], Awaitable[None]],
    ) -> None:
        """`start_head` is where the origin's partition ended when the whole verification began."""
        self.size = start_head
        self.findings: list[pb.Finding] = []
        self.balances: ReplayedBalances | None = None
        """Only for the ledger, and only if the copy has caught up with it."""
        self._archive = archive
        self._tree = tree
        self._service, self._partition = tree
        self._start_head = start_head
        self._on_checked = on_checked
        self._log = archive.logs[self._service]
        self._projected: ProjectedBalances | None = None
        self._expected_roots: list[_ExpectedRoot] = []
        self._if_origin_is_wrong = Differences()
        self._if_copy_is_wrong = Differences()
        self._wrong_spans: list[spans.SpanEnd] = []

    async def run(self, checkpoints: Sequence[Checkpoint]) -> None:
        await self._prepare(checkpoints)
        copy = await self._replay(self._read_copy_and_compare)
        if copy.faults:
            await self._report_damaged_copy(copy)
        else:
            # The copy has the facts that were signed, so any difference is the origin's fault.
            self._report(pb.PLACE_ORIGIN, self._if_origin_is_wrong.faults())
            self._report(pb.PLACE_COPY, list(self._faults_in_derived_tables(copy)))
        if self.balances and self.balances.unknown_type:
            if not self.findings:  # So the type is a newer release's, and not an altered one.
                raise self.balances.unknown_type
        elif self.balances:
            self._report(pb.PLACE_PROJECTION, self.balances.faults())

    async def _report_damaged_copy(self, copy: Replay) -> None:
        differences = self._if_copy_is_wrong.faults()
        origin = await self._replay(self._read_origin) if differences else copy
        if origin.faults:
            self._report(pb.PLACE_ORIGIN, origin.faults)
            self._report(pb.PLACE_COPY, copy.faults)
        else:
            self._report(pb.PLACE_COPY, differences)

    async def _prepare(self, checkpoints: Sequence[Checkpoint]) -> None:
        """Reads the projection first and the copy's size last, so that the copy covers both."""
        if self._service == "accounts":
            self._projected = await read_projected(self._archive.bank, self._partition)
        origin = await self._read_origin(self._start_head + 1, _HIGHEST_POSITION)
        self._report(pb.PLACE_ORIGIN, find_beyond_head(origin.facts, origin.head))
        if not await self._catch_up(origin.head):
            self._projected = None

        async with self._archive.database.connection() as db:
            frontiers = await trees.read_frontiers(db, self._service, [self._partition])
        frontier = frontiers.get(self._partition) or Frontier()
        copy = await self._read_copy(frontier.size + 1, _HIGHEST_POSITION)
        self._report(pb.PLACE_COPY, find_beyond_head(copy.facts, copy.head))

        roots = [
            _ExpectedRoot(head.size, bytes.fromhex(head.root), f"checkpoint {checkpoint.number}")
            for checkpoint in checkpoints
            if (head := checkpoint.tree(*self._tree))
        ]
        roots.append(_ExpectedRoot(frontier.size, frontier.root, "audit's tree"))
        self._expected_roots = sorted(roots, key=attrgetter("size"))
        self.size = self._expected_roots[-1].size

    async def _catch_up(self, head: int) -> bool:
        """Waits for as long as the copy advances. Returns whether it reached `head`."""
        position = await self._log.position(self._partition)
        while position < head:
            next_position = position + 1
            if not await self._log.wait_for({self._partition: next_position}, STALL_SECONDS):
                if (await self._read_origin(next_position, next_position)).facts:
                    raise Unavailable(f"audit's copy of {self._service} is not catching up")
                fault = Fault(MISSING, "the fact was gone before audit copied it", next_position)
                self._report(pb.PLACE_ORIGIN, [fault])
                return False
            position = await self._log.position(self._partition)
            if position < next_position:
                return False  # The copy has halted, which the whole verification reports.
        return True

    async def _replay(self, read: ReadRange) -> Replay:
        replay, done = Replay(), 0
        if self._projected:
            self.balances = ReplayedBalances(self._projected, self._start_head)
        for expected in self._expected_roots:
            while done < expected.size:
                last = min(done + SLICE_FACTS, expected.size)
                sealed = await read(done + 1 if done else _LOWEST_POSITION, last)
                await self._check_slice(replay, unseal(sealed.facts), done + 1, last)
                done = last
            replay.check_root(expected.size, expected.root, expected.source)
        return replay

    async def _check_slice(
        self, replay: Replay, facts: Sequence[SealedFact], first: int, last: int
    ) -> None:
        async with self._archive.database.connection() as db:
            links = await copies.read_links(db, self._service, replay.find_missing_links(facts))
            nodes = await trees.read_nodes(db, self._tree, first, last)
            if self._service == "accounts" and len(self._wrong_spans) < MAX_FAULTS:
                last_of_spans = [each for each in facts if each.version % spans.MIN_LENGTH == 0]
                ends = [(each.key.decode(), each.version) for each in last_of_spans]
                self._wrong_spans += await spans.find_wrong(db, ends)
        replay.check_chains(facts, links)
        replay.grow_tree(facts, nodes)
        if self.balances:
            self.balances.add(facts)

    async def _read_origin(self, first: int, last: int) -> Sealed:
        read_part = partial(self._log.origin.read_sealed, self._partition)
        return await read_in_parts(read_part, first, last)

    async def _read_copy(self, first: int, last: int) -> Sealed:
        async with self._archive.database.connection() as db:
            return await copies.read_sealed(db, self._service, self._partition, first, last)

    async def _read_copy_and_compare(self, first: int, last: int) -> Sealed:
        """Where the origin has the same bytes, checking the copy checks both."""
        origin, copy = await asyncio.gather(
            self._read_origin(first, last), self._read_copy(first, last)
        )
        if origin.packed != copy.packed:
            self._if_origin_is_wrong.compare(right=copy.facts, wrong=origin.facts)
            self._if_copy_is_wrong.compare(right=origin.facts, wrong=copy.facts)
        await self._on_checked(last - max(first, 1) + 1)
        return copy

    def _faults_in_derived_tables(self, copy: Replay) -> Iterator[Fault]:
        if copy.wrong_node:
            yield Fault(ALTERED, "a stored node of the tree is wrong", copy.wrong_node.end)
        for key, version in self._wrong_spans:
            detail = "the stored sum of the versions that end here is wrong"
            yield Fault(pb.FINDING_KIND_BALANCE_MISMATCH, detail, key=key, version=version)

    def _report(self, place: pb.Place.ValueType, faults: Sequence[Fault]) -> None:
        self.findings += to_findings(faults, place, self._service, self._partition)
