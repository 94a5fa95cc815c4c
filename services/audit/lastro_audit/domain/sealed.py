"""A sealed fact is its hash followed by the bytes that were hashed. Verification reads only these.

It takes each number from the hashed bytes themselves, so no column can say something else.
"""

import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import msgspec

from lastro_audit.domain.findings import ALTERED, MAX_FAULTS, MISSING, Fault

HASH_BYTES = 32
# docs/log.md defines the layout: the numbers, the lengths of digest and trace, and then the texts.
_unpack_numbers = struct.Struct(">32sqq16xq").unpack_from
_DIGEST_LENGTH_OFFSET = HASH_BYTES + 40
_TRACE_LENGTH_OFFSET = HASH_BYTES + 41
_KEY_OFFSET = HASH_BYTES + 42
_TEXT_COUNT = 7


class SealedFact(msgspec.Struct, gc=False):
    """What verification needs of every fact. The rest stays in `sealed` until it is asked for."""

    hash: bytes
    position: int
    version: int
    amount_cents: int
    key: bytes
    sealed: bytes

    def type_starts_with(self, prefixes: tuple[bytes, ...]) -> bool:
        return self.sealed.startswith(prefixes, _KEY_OFFSET + len(self.key) + 1)

    @property
    def type(self) -> str:
        _key, type_name, _rest = self.sealed[_KEY_OFFSET:].split(b"\0", 2)
        return type_name.decode()

    @property
    def body(self) -> bytes:
        after_texts = self.sealed[_KEY_OFFSET:].split(b"\0", _TEXT_COUNT)[-1]
        return after_texts[self.sealed[_DIGEST_LENGTH_OFFSET] + self.sealed[_TRACE_LENGTH_OFFSET] :]


def unseal(facts: Iterable[bytes]) -> list[SealedFact]:
    unsealed = []
    for sealed in facts:
        own_hash, position, version, amount_cents = _unpack_numbers(sealed)
        key = sealed[_KEY_OFFSET : sealed.index(0, _KEY_OFFSET)]
        unsealed.append(SealedFact(own_hash, position, version, amount_cents, key, sealed))
    return unsealed


class Differences:
    """How one store departs from another that is right: each key's first difference."""

    def __init__(self) -> None:
        self._first_faults: dict[str, Fault] = {}
        self._later_counts = Counter[str]()

    def compare(self, right: Sequence[bytes], wrong: Sequence[bytes]) -> None:
        lost = {fact.position: fact for fact in unseal(set(right) - set(wrong))}
        added = {fact.position: fact for fact in unseal(set(wrong) - set(right))}
        for position in sorted(lost.keys() | added.keys()):
            fact = lost.get(position) or added[position]
            if position not in added:
                kind, detail = MISSING, "the fact is gone"
            elif position not in lost:
                kind, detail = ALTERED, "the fact was added out of turn"
            else:
                kind, detail = ALTERED, "the fact differs from the one that was signed"
            self._note(Fault(kind, detail, position, fact.key.decode(), fact.version))

    def faults(self) -> list[Fault]:
        faults = []
        for key, fault in self._first_faults.items():
            if count := self._later_counts[key]:
                detail = f"{fault.detail}; later facts of its key that differ: {count}"
                fault = fault._replace(detail=detail)
            faults.append(fault)
        return faults

    def _note(self, fault: Fault) -> None:
        if fault.key in self._first_faults:
            self._later_counts[fault.key] += 1
        elif len(self._first_faults) < MAX_FAULTS:
            self._first_faults[fault.key] = fault


def find_beyond_head(facts: Iterable[bytes], head: int) -> list[Fault]:
    """Facts at positions that the partition has not handed out."""
    detail = "the fact lies beyond the end of the log"
    faults = (
        Fault(ALTERED, detail, fact.position, fact.key.decode(), fact.version)
        for fact in unseal(facts)
        if fact.position > head
    )
    return list(islice(faults, MAX_FAULTS))
