"""Audit's own arithmetic over one shard of the ledger, and its comparison with the projection."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from google.protobuf.message import DecodeError

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1.facts_pb2 import HoldCaptured, HoldPlaced, HoldReleased
from lastro.audit.v1.resources_pb2 import FINDING_KIND_BALANCE_MISMATCH
from lastro.errors import UnknownFactType
from lastro.facts.catalog import Selection
from lastro_audit.domain.findings import MAX_FAULTS, Fault
from lastro_audit.domain.sealed import SealedFact

BalanceSnapshot = tuple[int, int, int]
"""An account's version, posted cents and held cents. A plain tuple, since each fact makes one."""

_NO_FACTS: BalanceSnapshot = 0, 0, 0
_HOLD_CHANGES: Selection[HoldPlaced | HoldCaptured | HoldReleased] = ACCOUNTS.select(
    HoldPlaced, HoldCaptured, HoldReleased
)
# A successor's name starts with that of the type that it replaces, so these find it too.
_HOLD_CHANGE_PREFIXES = tuple(name.encode() for name in _HOLD_CHANGES.type_names)


class ProjectedBalances(NamedTuple):
    """A shard's live balances. Each includes at least the facts up to `position`."""

    position: int
    by_account: Mapping[bytes, BalanceSnapshot]


class ReplayedBalances:
    """Replays each account just as far as the projection had, so commands need not pause."""

    def __init__(self, projected: ProjectedBalances, total_position: int) -> None:
        self.by_account: dict[bytes, BalanceSnapshot] = {}
        self.total_cents = 0
        """Of the facts up to `total_position`."""
        self.unknown_type: UnknownFactType | None = None
        """Set if a hold's fact was of a newer release, so that the held cents cannot be known."""
        self._projected = projected
        self._total_position = total_position

    def add(self, facts: Sequence[SealedFact]) -> None:
        projected_position, projected = self._projected
        replayed, total_position = self.by_account, self._total_position
        self.total_cents += sum([f.amount_cents for f in facts if f.position <= total_position])
        for fact in facts:
            if fact.position > projected_position:
                projected_version, _, _ = projected.get(fact.key, _NO_FACTS)
                if fact.version > projected_version:
                    continue
            _, posted_cents, held_cents = replayed.get(fact.key, _NO_FACTS)
            if fact.sealed.startswith(_HOLD_CHANGE_PREFIXES, fact.type_offset):
                held_cents += self._held_change(fact)
            replayed[fact.key] = fact.version, posted_cents + fact.amount_cents, held_cents

    def faults(self) -> list[Fault]:
        return list(islice(self._mismatches(), MAX_FAULTS))

    def _held_change(self, fact: SealedFact) -> int:
        """A fact that was altered counts as zero here, and is reported by its chain."""
        try:
            change = _HOLD_CHANGES.read(fact.read_content())
        except DecodeError:
            return 0
        except UnknownFactType as error:
            self.unknown_type = error
            return 0
        return change.held_cents if change else 0

    def _mismatches(self) -> Iterator[Fault]:
        differing = self.by_account.items() ^ self._projected.by_account.items()
        for key in sorted({key for key, _ in differing}):
            replayed = self.by_account.get(key, _NO_FACTS)
            projected = self._projected.by_account.get(key, _NO_FACTS)
            detail = (
                f"the projection has {_describe(projected)}, "
                f"and the facts give {_describe(replayed)}"
            )
            # The first version that the facts lack or, if they lack none, the projection's last.
            (replayed_version, _, _), (projected_version, _, _) = replayed, projected
            version = max(min(replayed_version + 1, projected_version), 1)
            yield Fault(FINDING_KIND_BALANCE_MISMATCH, detail, key=key.decode(), version=version)


def _describe(balance: BalanceSnapshot) -> str:
    version, posted_cents, held_cents = balance
    return f"version {version} with {posted_cents} cents posted and {held_cents} held"
