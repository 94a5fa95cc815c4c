"""A sealed fact is its hash followed by the bytes that were hashed. Verification reads only these.

It takes each number from the hashed bytes themselves, so no column can say something else.
"""

import struct
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from lastro_audit.domain.findings import ALTERED, MAX_FAULTS, MISSING, Fault

Row = tuple[bytes, int, int, int, bytes, bytes]
"""Hash, position, version, amount in cents, key, and the whole sealed fact."""

HASH_BYTES = 32
TEXTS_OFFSET = HASH_BYTES + 42
_NUMBERS = struct.Struct(">32sqq16xq").unpack_from


def unseal(facts: Iterable[bytes]) -> list[Row]:
    rows: list[Any] = [(*_NUMBERS(f), f[TEXTS_OFFSET : f.index(0, TEXTS_OFFSET)], f) for f in facts]
    return rows


def type_and_body(fact: bytes) -> tuple[str, bytes]:
    _, type_name, *_, rest = fact[TEXTS_OFFSET:].split(b"\0", 7)
    return type_name.decode(), rest[fact[TEXTS_OFFSET - 2] + fact[TEXTS_OFFSET - 1] :]


class Differences:
    """How one store departs from another that is right: each key's first difference."""

    def __init__(self) -> None:
        self._first: dict[str, Fault] = {}
        self._later: dict[str, int] = {}

    def compare(self, right: Sequence[bytes], wrong: Sequence[bytes]) -> None:
        lost = {row[1]: row for row in unseal(set(right) - set(wrong))}
        added = {row[1]: row for row in unseal(set(wrong) - set(right))}
        for position in sorted(lost.keys() | added.keys()):
            _, _, version, _, key, _ = lost.get(position) or added[position]
            kind, detail = ALTERED, "the fact differs from the one that was signed"
            if position not in added:
                kind, detail = MISSING, "the fact is gone"
            elif position not in lost:
                detail = "the fact was added out of turn"
            self._note(Fault(kind, detail, position, key.decode(), version))

    def faults(self) -> list[Fault]:
        return [
            fault._replace(detail=f"{fault.detail}; later facts of its key that differ: {later}")
            if (later := self._later.get(key))
            else fault
            for key, fault in self._first.items()
        ]

    def _note(self, fault: Fault) -> None:
        if fault.key in self._first:
            self._later[fault.key] = self._later.get(fault.key, 0) + 1
        elif len(self._first) < MAX_FAULTS:
            self._first[fault.key] = fault


def find_beyond_head(facts: Iterable[bytes], head: int) -> list[Fault]:
    """Facts at positions that the partition has not handed out."""
    faults = (
        Fault(ALTERED, "the fact lies beyond the end of the log", position, key.decode(), version)
        for _, position, version, _, key, _ in unseal(facts)
        if position > head
    )
    return list(islice(faults, MAX_FAULTS))
