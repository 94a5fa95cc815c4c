"""Merkle trees as in RFC 9162, section 2.1. A fact's hash is its leaf's hash."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from hashlib import sha256
from typing import NamedTuple

Range = tuple[int, int]
"""Leaves from a first index up to, and not including, a second."""


class Node(NamedTuple):
    """The perfect subtree of `2 ** height` leaves that ends with leaf number `end`, from 1."""

    end: int
    height: int

    @property
    def start(self) -> int:
        """How many leaves come before its first."""
        return self.end - (1 << self.height)


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def join(peaks: Iterable[bytes]) -> bytes:
    """The root over the roots of perfect subtrees, its peaks, given from right to left."""
    return reduce(lambda right, left: node_hash(left, right), peaks)


def peaks_of(start: int, end: int) -> Iterator[Node]:
    """The perfect subtrees that make up a range of a path, from right to left."""
    size = end - start
    for height in range(size.bit_length()):
        if size & (1 << height):  # Each bit of the size stands for one subtree.
            yield Node(end, height)
            end -= 1 << height


class Frontier:
    """All that a tree needs in order to grow: the roots of its perfect subtrees."""

    def __init__(self, size: int = 0, peaks: Iterable[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)
        """From right to left."""

    @property
    def root(self) -> bytes:
        return join(self.peaks) if self.size else sha256().digest()

    def extend(self, leaves: Sequence[bytes], min_height: int = 64) -> dict[Node, bytes]:
        """Add leaves, a level at a time. Returns the nodes completed from `min_height` up."""
        level = list(leaves)
        height, nodes_before = 0, self.size
        new_peaks, completed = [], dict[Node, bytes]()
        self.size += len(level)
        while level:
            if height >= min_height:
                for number, root in enumerate(level, nodes_before + 1):
                    completed[Node(number << height, height)] = root
            if nodes_before % 2:  # The old peak of this height gets its right sibling.
                level.insert(0, self.peaks.pop(0))
            if len(level) % 2:
                new_peaks.append(level.pop())
            level = _parents(level)
            height, nodes_before = height + 1, nodes_before // 2
        self.peaks = new_peaks + self.peaks
        return completed


def inclusion_ranges(index: int, size: int) -> list[Range]:
    """The subtrees whose roots are a leaf's inclusion path, from the leaf up."""
    start, end, path = 0, size, []
    while end - start > 1:
        middle = _split(start, end)
        if index < middle:
            path.append((middle, end))
            end = middle
        else:
            path.append((start, middle))
            start = middle
    return path[::-1]


def consistency_ranges(first: int, second: int) -> list[Range]:
    """The subtrees whose roots are the consistency path between two sizes, from the bottom up."""
    start, end, path = 0, second, []
    while end != first:
        middle = _split(start, end)
        if first <= middle:
            path.append((middle, end))
            end = middle
        else:
            path.append((start, middle))
            start = middle
    if start:  # Otherwise this subtree is the whole first tree, whose root the verifier has.
        path.append((start, end))
    return path[::-1]


def includes(root: bytes, size: int, index: int, leaf: bytes, path: Sequence[bytes]) -> bool:
    """Whether `path` proves that the tree of this root and size has `leaf` at `index`."""
    if not 0 <= index < size:
        return False
    ranges = inclusion_ranges(index, size)
    if len(ranges) != len(path):
        return False
    reached = leaf
    for (start, _), sibling in zip(ranges, path, strict=True):
        reached = node_hash(reached, sibling) if start > index else node_hash(sibling, reached)
    return reached == root


def extends(root: bytes, size: int, old_root: bytes, old_size: int, path: Sequence[bytes]) -> bool:
    """Whether `path` proves that the tree only added leaves to the old one."""
    if not 0 < old_size <= size:
        return False
    ranges = consistency_ranges(old_size, size)
    if len(ranges) != len(path):
        return False
    steps = list(zip(ranges, path, strict=True))
    # Both roots are rebuilt from the old tree's last perfect subtree. If that is the whole old
    # tree, the path leaves it out.
    old = new = old_root
    if steps:
        (_, first_end), first_root = steps[0]
        if first_end == old_size:
            old = new = first_root
            del steps[0]
    for (start, _), sibling in steps:
        if start < old_size:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    return (old, new) == (old_root, root)


def _parents(level: Sequence[bytes]) -> list[bytes]:
    """`node_hash` of each pair, without its call: there is one for every fact of the bank."""
    pairs = zip(level[::2], level[1::2], strict=True)
    return [sha256(b"\1" + left + right).digest() for left, right in pairs]


def _split(start: int, end: int) -> int:
    """Where the left subtree ends. Its size is the largest power of two under the range's."""
    height = (end - start - 1).bit_length() - 1
    return start + (1 << height)
