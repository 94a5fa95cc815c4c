"""Checking facts as they arrive: each must follow its partition's last and its key's last."""

from collections.abc import Iterable, Mapping, Sequence

from lastro.ids import partition_of
from lastro_audit.domain.findings import ALTERED, MISSING, ChainBroken, Fault
from lastro_runtime.domain import Record, chain_hash

ChainLink = tuple[int, bytes]
"""A version of a key, and its hash."""

_START = 0, b""


class Chains:
    """The last link of recent keys. One that is not the link wanted is simply looked up again."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._links: dict[str, ChainLink] = {}

    def wanted(self, records: Sequence[Record]) -> dict[str, int]:
        """The earlier versions whose hashes `follow` must be given."""
        if len(self._links) > self._capacity:
            self._links.clear()
        wanted = {}
        for key, version in {r.key: r.version - 1 for r in reversed(records)}.items():
            if self._links.get(key, _START)[0] != version:
                self._links.pop(key, None)
                if version:
                    wanted[key] = version
        return wanted

    def follow(self, records: Iterable[Record], size: int, found: Mapping[str, ChainLink]) -> None:
        """Check the facts that come after the first `size` of one partition."""
        links = self._links
        for position, record in enumerate(records, size + 1):
            key = record.key
            version, previous = links.get(key) or found.get(key, _START)
            if record.version != version + 1:
                fault = Fault(MISSING, "the fact before it never arrived")
                raise _broken(record, fault._replace(key=key, version=record.version - 1))
            if record.position != position:
                raise _broken(record, Fault(MISSING, "no fact arrived for it", position))
            if chain_hash(previous, record) != record.hash or partition_of(key) != record.partition:
                detail = "the fact arrived with a hash that its chain does not give"
                raise _broken(record, Fault(ALTERED, detail, position, key, record.version))
            links[key] = record.version, record.hash


def _broken(record: Record, fault: Fault) -> ChainBroken:
    return ChainBroken(record.partition, fault)
