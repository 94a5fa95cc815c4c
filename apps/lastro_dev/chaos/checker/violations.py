from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple


class Violation(NamedTuple):
    rule: str
    detail: str


def differences(
    expected: Iterable[Hashable], found: Iterable[Hashable], place: str
) -> Iterator[str]:
    """Whatever is in `place` more or fewer times than it should be."""
    wanted, present = Counter(expected), Counter(found)
    for item in {**(wanted - present), **(present - wanted)}:
        yield f"{item} is in {place} {present[item]} times, and should be {wanted[item]}"
