"""One pass over a partition, from its first fact: every chain, and the tree over them."""

from collections.abc import Mapping, Sequence
from hashlib import sha256

from lastro.audit.merkle import Frontier, Node
from lastro.audit.v1.resources_pb2 import FINDING_KIND_ROOT_MISMATCH
from lastro_audit.domain.chains import ChainLink
from lastro_audit.domain.findings import ALTERED, MAX_FAULTS, MISSING, Fault
from lastro_audit.domain.sealed import HASH_BYTES, Row

TILE_HEIGHT = 6
"""Nodes are stored from this height up."""

MAX_KEYS = 1_000_000
_START = 0, b""


class Replay:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        """Empty if these are the facts that were signed."""
        self.odd_node: Node | None = None
        """The first stored node that these facts do not give."""
        self._tree = Frontier()
        self._position = 0
        self._links: dict[bytes, ChainLink] = {}
        self._forgot = False

    def wanted(self, rows: Sequence[Row]) -> dict[str, int]:
        """Past `MAX_KEYS`, memory is freed, and hashes that are needed again must be looked up."""
        if len(self._links) > MAX_KEYS:
            self._links.clear()
            self._forgot = True
        if not self._forgot:
            return {}
        first = {row[4]: row[2] - 1 for row in reversed(rows) if row[4] not in self._links}
        return {key.decode(): version for key, version in first.items() if version}

    def follow(self, rows: Sequence[Row], found: Mapping[str, ChainLink]) -> None:
        links, expected = self._links, self._position + 1
        links |= {key.encode(): link for key, link in found.items()}
        for own_hash, position, version, _, key, fact in rows:
            last_version, previous = links.get(key, _START)
            if version != last_version + 1:
                self._add(Fault(MISSING, "the fact is gone", 0, key.decode(), last_version + 1))
            elif sha256(b"\0" + previous + fact[HASH_BYTES:]).digest() != own_hash:
                detail = "the fact does not match its hash"
                self._add(Fault(ALTERED, detail, position, key.decode(), version))
            if position != expected:
                self._add(Fault(MISSING, "no fact has this position", expected))
            links[key], expected = (version, own_hash), position + 1
        self._position = expected - 1

    def grow(self, rows: Sequence[Row], stored: Mapping[Node, bytes]) -> None:
        nodes = self._tree.extend([row[0] for row in rows], TILE_HEIGHT)
        if self.odd_node is None and nodes != stored:
            self.odd_node = min(node for node, _ in nodes.items() ^ stored.items())

    def require_root(self, size: int, root: bytes, source: str) -> None:
        """Call when the first `size` positions have been read."""
        if self._position < size:
            self._add(Fault(MISSING, "no fact has this position", self._position + 1))
            self._position = size
        if self._tree.root != root and not self.faults:
            first, last = 1, size
            if node := self.odd_node:
                first, last = node.end - (1 << node.height) + 1, node.end
            detail = f"the facts do not give the root of {source}; see positions {first} to {last}"
            self._add(Fault(FINDING_KIND_ROOT_MISMATCH, detail, first))

    def _add(self, fault: Fault) -> None:
        if len(self.faults) < MAX_FAULTS:
            self.faults.append(fault)
