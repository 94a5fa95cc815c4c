"""Everything about an account but its money."""

from datetime import datetime

from google.protobuf.message import Message
from msgspec import Struct
from msgspec.structs import replace

from lastro.accounts.v1 import facts_pb2 as facts
from lastro_accounts.domain.block_state import BLOCK_FACTS, Block, BlockFact, evolve_blocks
from lastro_runtime.domain import Access, Record


class Grant(Struct, frozen=True):
    person: str
    permission: int


class Profile(Struct, frozen=True, gc=False):
    kind: int
    name: str = ""
    tax_id: str = ""
    branch: str = ""
    number: str = ""
    external_id: str = ""
    open_time: datetime | None = None
    imported: bool = False
    closed: bool = False
    limit_cents: int = 0
    blocks: tuple[Block, ...] = ()
    grants: tuple[Grant, ...] = ()
    metadata: tuple[tuple[str, str], ...] = ()

    @property
    def blocked(self) -> bool:
        """Whether the whole account is blocked. Every debit asks, so no blocks is a fast path."""
        return bool(self.blocks) and any(not block.amount_cents for block in self.blocks)

    @property
    def blocked_cents(self) -> int:
        return sum(block.wanted_cents for block in self.blocks)

    @property
    def access(self) -> Access:
        return Access.of(self.tax_id, [(grant.person, grant.permission) for grant in self.grants])


PROFILE_FACTS: frozenset[type[Message]] = frozenset(
    {
        facts.AccountOpened,
        facts.AccountClosed,
        facts.LimitSet,
        facts.HolderRenamed,
        facts.MetadataSet,
        *BLOCK_FACTS,
        facts.PermissionGranted,
        facts.PermissionRevoked,
    }
)


def evolve_profile(profile: Profile | None, record: Record, fact: Message) -> Profile:
    """For the facts in `PROFILE_FACTS`."""
    match profile, fact:
        case None, facts.AccountOpened() as opened:
            return Profile(
                kind=opened.kind,
                name=opened.holder.name,
                tax_id=opened.holder.tax_id,
                branch=opened.branch,
                number=opened.number,
                external_id=opened.external_id,
                open_time=record.record_time,
                imported=opened.imported,
                limit_cents=opened.limit_cents,
                metadata=tuple(sorted(opened.metadata.items())),
            )
        case Profile() as old, facts.AccountClosed():
            return replace(old, closed=True)
        case Profile() as old, facts.LimitSet(limit_cents=limit_cents):
            return replace(old, limit_cents=limit_cents)
        case Profile() as old, facts.HolderRenamed(holder=holder):
            return replace(old, name=holder.name)
        case Profile() as old, facts.MetadataSet(metadata=metadata):
            return replace(old, metadata=tuple(sorted(metadata.items())))
        case Profile() as old, _ if isinstance(fact, BlockFact):
            return replace(old, blocks=evolve_blocks(old.blocks, fact))
        case Profile() as old, facts.PermissionGranted(grant=given):
            granted = Grant(given.person, given.permission)
            return old if granted in old.grants else replace(old, grants=(*old.grants, granted))
        case Profile() as old, facts.PermissionRevoked(grant=taken):
            revoked = Grant(taken.person, taken.permission)
            return replace(old, grants=tuple(grant for grant in old.grants if grant != revoked))
    raise ValueError(f"{record.type} cannot be version {record.version} of {record.key}")
