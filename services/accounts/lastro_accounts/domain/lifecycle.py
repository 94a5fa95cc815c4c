"""Opening, limiting, blocking, sharing and closing accounts."""

from typing import NamedTuple

from lastro.accounts import errors
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1 import resources_pb2 as resources
from lastro.errors import BanksOwnAct
from lastro.ids import PARTITIONS, derive_id
from lastro.people import same_person
from lastro_accounts.domain.account import Ledger, LedgerCommand
from lastro_runtime.domain import INTERNAL, Access, CallContext

MAX_BLOCKS = 100
MAX_GRANTS = 100
_KINDS_WITH_LIMIT = {resources.ACCOUNT_KIND_CHECKING, resources.ACCOUNT_KIND_CREDIT}


def open_account(
    account_id: str, opening: facts.AccountOpened, *, number_is_ours: bool
) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        require_may_open(opening, ledger.context)
        if ledger[account_id].profile is not None:
            raise errors.AccountExists(account_id=account_id)
        if not number_is_ours:
            raise errors.NumberTaken
        opened = facts.AccountOpened(number=_generate_number(ledger, account_id))
        opened.MergeFrom(opening)
        ledger.record(account_id, opened)

    return LedgerCommand([account_id], decide)


def require_may_open(opening: facts.AccountOpened, context: CallContext) -> None:
    """A customer opens only their own account. A limit or an import is the bank's to give."""
    access = Access.of(opening.holder.tax_id, ())
    access.require_reader(context)
    if opening.limit_cents or opening.imported:
        access.require_operator(context.person)
    _require_limit_allowed(opening.kind, opening.limit_cents)


class NumberClaim(NamedTuple):
    """Shards cannot see each other, so a chosen number is first reserved under a key of its own."""

    account_id: str
    branch: str
    number: str
    validate_only: bool

    @property
    def key(self) -> str:
        return "number:" + derive_id("number", self.branch, self.number.lstrip("0"))


def claim_number(claim: NumberClaim) -> LedgerCommand:
    key = claim.key

    def decide(ledger: Ledger) -> None:
        if ledger.version(key):
            raise errors.NumberTaken
        if not claim.validate_only:
            ledger.record(key, facts.NumberClaimed(account_id=claim.account_id))

    return LedgerCommand([key], decide, cause=INTERNAL + claim.account_id)


def set_limit(account_id: str, limit_cents: int) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        ledger[account_id].require_operator(ledger.context.person)
        _require_limit_allowed(ledger[account_id].require_open().kind, limit_cents)
        ledger.record(account_id, facts.LimitSet(limit_cents=limit_cents))

    return LedgerCommand([account_id], decide)


def place_block(account_id: str, block: resources.Block, reason: str) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        ledger[account_id].require_operator(ledger.context.person)
        blocks = ledger[account_id].require_open().blocks
        if any(other.reference == block.reference for other in blocks):
            raise errors.BlockExists(reference=block.reference)
        if len(blocks) >= MAX_BLOCKS:
            raise errors.TooMany(limit=MAX_BLOCKS, things="blocks")
        ledger.record(account_id, facts.BlockPlaced(block=block, reason=reason))

    return LedgerCommand([account_id], decide)


def lift_block(account_id: str, reference: str, reason: str) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        profile = ledger[account_id].require_open()
        if profile.access.includes(ledger.context.person):
            raise BanksOwnAct("a block is the bank's to lift")
        blocks = {block.reference: block for block in profile.blocks}
        if (block := blocks.get(reference)) is None:
            raise errors.BlockNotFound(reference=reference)
        ledger.record(account_id, facts.BlockLifted(block=block.to_message(), reason=reason))

    return LedgerCommand([account_id], decide)


def grant_permission(account_id: str, grant: resources.Grant) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        account = ledger[account_id]
        account.require_permission(ledger.context.person, resources.PERMISSION_MANAGE)
        if len(account.require_open().grants) >= MAX_GRANTS:
            raise errors.TooMany(limit=MAX_GRANTS, things="grants")
        ledger.record(account_id, facts.PermissionGranted(grant=grant))

    return LedgerCommand([account_id], decide)


def revoke_permission(account_id: str, grant: resources.Grant) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        account = ledger[account_id]
        account.require_permission(ledger.context.person, resources.PERMISSION_MANAGE)
        # Older facts may spell one person in several ways, and each spelling is a grant to end.
        spellings = [
            each.person
            for each in account.require_open().grants
            if each.permission == grant.permission and same_person(each.person, grant.person)
        ]
        if not spellings:
            raise errors.GrantNotFound
        for person in spellings:
            revoked = resources.Grant(person=person, permission=grant.permission)
            ledger.record(account_id, facts.PermissionRevoked(grant=revoked))

    return LedgerCommand([account_id], decide)


def close_account(account_id: str) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        account = ledger[account_id]
        account.require_permission(ledger.context.person, resources.PERMISSION_MANAGE)
        for obstacle, present in {
            "a balance": account.posted_cents,
            "a hold": account.held_cents,
            "a block": account.require_open().blocks,
            "a transfer in transit": account.open_transfers,
        }.items():
            if present:
                raise errors.AccountNotEmpty(obstacle=obstacle)
        ledger.record(account_id, facts.AccountClosed())

    return LedgerCommand([account_id], decide)


def _require_limit_allowed(kind: int, limit_cents: int) -> None:
    if limit_cents and kind not in _KINDS_WITH_LIMIT:
        raise errors.WrongAccountKind("only checking and credit accounts can have a limit")


def _generate_number(ledger: Ledger, account_id: str) -> str:
    """A place in the log is unique in the bank, so it numbers an account with no shared counter."""
    _, partition, position = ledger.next_id(account_id).split("/")
    digits = f"9{int(position) * PARTITIONS + int(partition):014}"
    weighted = sum(int(digit) * (2 + place % 8) for place, digit in enumerate(reversed(digits)))
    return f"{digits}{-weighted % 11 % 10}"
