"""Audit's own arithmetic over one shard of the ledger, and its comparison with the projection."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from google.protobuf.message import DecodeError

from lastro.accounts.catalog import ACCOUNTS
from lastro.audit.v1.resources_pb2 import FINDING_KIND_BALANCE_MISMATCH
from lastro_audit.domain.findings import MAX_FAULTS, Fault
from lastro_audit.domain.sealed import TEXTS_OFFSET, Row, type_and_body

BalanceSnapshot = tuple[int, int, int]
"""Version, posted cents and held cents."""

_NOTHING = 0, 0, 0


class Projected(NamedTuple):
    """A shard's live balances. Each includes at least the facts up to `position`."""

    position: int
    standings: Mapping[bytes, BalanceSnapshot]


class Balances:
    """Replays each account just as far as the projection had, so commands need not pause."""

    def __init__(self, projected: Projected, cut: int) -> None:
        self.standings: dict[bytes, BalanceSnapshot] = {}
        self.total_cents = 0
        """Of the facts up to the position `cut`."""
        self._projected = projected
        self._cut = cut

    def add(self, rows: Sequence[Row]) -> None:
        (reached, theirs), ours, cut = self._projected, self.standings, self._cut
        self.total_cents += sum([row[3] for row in rows if row[1] <= cut])
        for _, position, version, amount_cents, key, fact in rows:
            if position <= reached or version <= theirs.get(key, _NOTHING)[0]:
                _, posted_cents, held_cents = ours.get(key, _NOTHING)
                if fact.startswith(b"Hold", TEXTS_OFFSET + len(key) + 1):
                    held_cents += _held_change(fact)
                ours[key] = version, posted_cents + amount_cents, held_cents

    def faults(self) -> list[Fault]:
        return list(islice(self._mismatches(), MAX_FAULTS))

    def _mismatches(self) -> Iterator[Fault]:
        ours, theirs = self.standings, self._projected.standings
        for key in sorted({key for key, _ in ours.items() ^ theirs.items()}):
            replayed, shown = ours.get(key, _NOTHING), theirs.get(key, _NOTHING)
            detail = f"the projection has {_spell(shown)}, and the facts give {_spell(replayed)}"
            version = min(replayed[0] + 1, shown[0]) or 1
            yield Fault(FINDING_KIND_BALANCE_MISMATCH, detail, 0, key.decode(), version)


def _held_change(fact: bytes) -> int:
    try:
        return getattr(ACCOUNTS.decode(*type_and_body(fact)), "held_cents", 0)
    except DecodeError:
        return 0  # It was altered, which its chain reports.


def _spell(standing: BalanceSnapshot) -> str:
    return "version {} with {} cents posted and {} held".format(*standing)
