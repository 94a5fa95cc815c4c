"""Checks an evidence bundle. It needs no server, and believes nothing that it cannot derive."""

from collections.abc import Callable, Iterable
from string import hexdigits

from google.protobuf.message import DecodeError

from lastro.audit import merkle
from lastro.audit.bundle import Bundle, Figures, holder_of, replay
from lastro.audit.checkpoints import Checkpoint, TreeHead, account_text
from lastro.audit.errors import BadEvidence
from lastro.audit.signatures import Trusted

Progress = Callable[[int, int], None]
"""Told how many facts are done, and how many there are."""


def verify_bundle(
    bundle: Bundle,
    trusted: Trusted = None,
    earlier: Checkpoint | None = None,
    progress: Progress = lambda *_: None,
) -> None:
    """Raises `BadEvidence` at the first thing that is wrong."""
    checkpoint = bundle.checkpoint
    checkpoint.check(trusted)
    head = account_text(
        bundle.account_id, bundle.version, bundle.hash, checkpoint, masked=bundle.masked
    )
    bundle.signature.check(head, trusted, "the account's last version and hash")
    shard_digit = bundle.account_id[-1]
    tree = checkpoint.tree("accounts", int(shard_digit, 16)) if shard_digit in hexdigits else None
    if tree is None:
        raise BadEvidence(f"checkpoint {checkpoint.number} does not cover the account's shard")
    _check_history(bundle, tree, progress)
    _check_figures(bundle)
    if earlier:
        earlier.check(trusted)
        _check_growth(bundle, tree, earlier)


def _check_history(bundle: Bundle, tree: TreeHead, progress: Progress) -> None:
    root, previous, position = bytes.fromhex(tree.root), "", 0
    for version, entry in enumerate(bundle.entries, 1):
        fact, path = entry.fact, _hashes(entry.inclusion_path)
        where = f"shard {tree.partition}, account {bundle.account_id}, version {version}"
        if (fact.key, fact.version) != (bundle.account_id, version) or fact.position <= position:
            raise BadEvidence(f"{where}: the fact is missing or out of order")
        if fact.hash_after(previous) != fact.hash:
            raise BadEvidence(f"{where}: the fact does not match its hash")
        leaf = bytes.fromhex(fact.hash)
        if bundle.masked:
            if path:
                raise BadEvidence(f"{where}: a masked fact has no inclusion path")
        elif not merkle.includes(root, tree.size, fact.position - 1, leaf, path):
            raise BadEvidence(f"{where}: the fact is not in the checkpoint's tree")
        previous, position = fact.hash, fact.position
        progress(version, len(bundle.entries))
    if (len(bundle.entries), previous) != (bundle.version, bundle.hash):
        raise BadEvidence(
            f"{where}: the history ends here, but audit signed {bundle.version} facts"
        )


def _check_figures(bundle: Bundle) -> None:
    facts = [entry.fact for entry in bundle.entries]
    try:
        replayed, (name, tax_id) = list(replay(facts)), holder_of(facts)
    except (DecodeError, OverflowError):
        raise BadEvidence("a fact is signed, but is not one that the ledger writes") from None
    for entry, figures in zip(bundle.entries, replayed, strict=True):
        where = f"version {entry.fact.version}"
        _require_shown(entry, where, zip(Figures._fields, figures, strict=True))
    last = replayed[-1]
    totals = {"posted_cents": last.posted_cents, "held_cents": last.held_cents}
    holder = {"holder_name": name, "holder_tax_id": tax_id}
    _require_shown(bundle, "the bundle", (totals | holder).items())


def _require_shown(document: object, where: str, expected: Iterable[tuple[str, object]]) -> None:
    for name, value in expected:
        if (shown := getattr(document, name)) != value:
            raise BadEvidence(f"{where} shows {name} as '{shown}', but the facts give '{value}'")


def _check_growth(bundle: Bundle, tree: TreeHead, earlier: Checkpoint) -> None:
    if earlier.sign_time > bundle.checkpoint.sign_time:
        raise BadEvidence(f"checkpoint {earlier.number} is later than the bundle, not earlier")
    if (old := earlier.tree(tree.service, tree.partition)) is None:
        raise BadEvidence(
            f"checkpoint {earlier.number} proves nothing here: shard {tree.partition} had no fact"
        )
    paths = {each.size: each.path for each in bundle.consistency}
    if old.size < tree.size and old.size not in paths:
        raise BadEvidence(
            f"the bundle has no proof that starts at checkpoint {earlier.number}: "
            "export it with --checkpoint and that checkpoint's file"
        )
    root, old_root = _hashes([tree.root, old.root])
    if not merkle.extends(root, tree.size, old_root, old.size, _hashes(paths.get(old.size, []))):
        raise BadEvidence(
            f"shard {tree.partition} no longer holds what checkpoint {earlier.number} signed"
        )


def _hashes(path: Iterable[str]) -> list[bytes]:
    return list(map(bytes.fromhex, path))
