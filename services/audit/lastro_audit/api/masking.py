"""The history of an account whose facts name another customer, as its export shows it."""

from typing import NamedTuple

from lastro.accounts.books import book_of
from lastro.audit import merkle
from lastro.audit.bundle import MAX_FACTS
from lastro.audit.checkpoints import TreeHead
from lastro.audit.errors import CopyDamaged
from lastro.errors import InvalidRequest
from lastro_audit.domain import privacy
from lastro_audit.store import copies, trees
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Record, chain_hash

_SLICE_FACTS = 1000
_CACHED_HISTORIES = 100


class Mask(NamedTuple):
    hidden_people: frozenset[str]
    last_hash: bytes
    """Of the chain over the facts as they are shown."""


class Masks:
    """Each page of an export needs the whole history's mask, so recent ones are kept."""

    def __init__(self) -> None:
        self._by_last_hash: dict[bytes, Mask | None] = {}

    async def find(self, db: Connection, last: Record, tree: TreeHead) -> Mask | None:
        """For the history that ends with `last`. None if it can be shown whole."""
        if last.hash in self._by_last_hash:
            return self._by_last_hash[last.hash]
        mask = None
        if hidden_people := await find_outsiders(db, last.key, last.version):
            await _require_included(db, last, tree)
            mask = Mask(hidden_people, await _hash_masked(db, last, hidden_people))
        if len(self._by_last_hash) >= _CACHED_HISTORIES:
            self._by_last_hash.clear()
        self._by_last_hash[last.hash] = mask
        return mask


async def find_outsiders(db: Connection, account_id: str, version: int) -> frozenset[str]:
    """The people whom an export of the account, up to this version, must hide."""
    if book_of(account_id):  # No customer can read the bank's own books.
        return frozenset()
    people = await copies.read_people(db, account_id, version)
    return privacy.outsiders(people, await copies.read_permissions(db, account_id, version))


async def _require_included(db: Connection, last: Record, tree: TreeHead) -> None:
    """The reader cannot check a masked history against the tree, so audit does before it signs."""
    index, root = last.position - 1, bytes.fromhex(tree.root)
    ranges = merkle.inclusion_ranges(index, tree.size)
    (path,) = await trees.read_paths(db, (tree.service, tree.partition), [ranges])
    if not merkle.includes(root, tree.size, index, last.hash, path):
        raise CopyDamaged(service=tree.service, partition=tree.partition)


async def _hash_masked(db: Connection, last: Record, hidden_people: frozenset[str]) -> bytes:
    if last.version > MAX_FACTS:
        raise InvalidRequest(f"{last.key} has {last.version} facts, and a bundle takes {MAX_FACTS}")
    stored_hash = shown_hash = b""
    for first in range(1, last.version + 1, _SLICE_FACTS):
        until = min(first + _SLICE_FACTS - 1, last.version)
        for record in await copies.read_versions(db, last.key, first, until):
            stored_hash = chain_hash(stored_hash, record)
            shown_hash = chain_hash(shown_hash, privacy.masked(record, hidden_people))
    if stored_hash != last.hash:
        raise CopyDamaged(service="accounts", partition=last.partition)
    return shown_hash
