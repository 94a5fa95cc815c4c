"""Checking facts as they arrive: each must follow its partition's last and its key's last."""

from collections.abc import Iterable, Mapping, Sequence

from lastro.ids import partition_of
from lastro_audit.domain.findings import ALTERED, MISSING, ChainBroken, Fault
from lastro_runtime.domain import Record, chain_hash

ChainLink = tuple[int, bytes]
"""A version of a key, and its hash."""

NO_LINK: ChainLink = 0, b""
"""What a key's first fact follows."""


class Chains:
    """A cache of the last link of recent keys.

    Another replica may have copied a key's later facts. So a cached link is used only if it has
    exactly the version that the next fact follows, and is otherwise looked up again.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._links: dict[str, ChainLink] = {}

    def find_missing_links(self, records: Sequence[Record]) -> dict[str, int]:
        """By key, the earlier version whose hash `check` must be given."""
        if len(self._links) > self._capacity:
            self._links.clear()
        # In reverse, so that each key is left with its first fact.
        previous_versions = {record.key: record.version - 1 for record in reversed(records)}
        missing = {}
        for key, version in previous_versions.items():
            cached_version, _ = self._links.get(key, NO_LINK)
            if cached_version != version:
                self._links.pop(key, None)
                if version:
                    missing[key] = version
        return missing

    def check(
        self, records: Iterable[Record], size: int, looked_up: Mapping[str, ChainLink]
    ) -> None:
        """Check the facts that come after the first `size` of one partition."""
        links = self._links
        for position, record in enumerate(records, size + 1):
            key, partition = record.key, record.partition
            version, previous_hash = links.get(key) or looked_up.get(key, NO_LINK)
            if record.version != version + 1:
                detail = "the fact before it never arrived"
                fault = Fault(MISSING, detail, key=key, version=record.version - 1)
                raise ChainBroken(partition, fault)
            if record.position != position:
                raise ChainBroken(partition, Fault(MISSING, "no fact arrived for it", position))
            if chain_hash(previous_hash, record) != record.hash or partition_of(key) != partition:
                detail = "the fact arrived with a hash that its chain does not give"
                raise ChainBroken(partition, Fault(ALTERED, detail, position, key, record.version))
            links[key] = record.version, record.hash
