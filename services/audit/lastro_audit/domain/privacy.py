"""Who may read an account, and what its export may show of other people."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1.facts_pb2 import AccountOpened, PermissionGranted, PermissionRevoked
from lastro.errors import InvalidRequest
from lastro.people import person_key
from lastro.tax_ids import clean_tax_id
from lastro_runtime.domain import INTERNAL, Access, Record

WITHHELD = "(withheld)"

_ACCESS_CHANGES = ACCOUNTS.select(AccountOpened, PermissionGranted, PermissionRevoked)
_REVOCATIONS = ACCOUNTS.select(PermissionRevoked)


def access_after(records: Sequence[Record]) -> Access:
    """From an account's opening and its changes of permission. With none, nobody has access."""
    holder, grants = "", set[tuple[str, int]]()
    for record in records:
        match _ACCESS_CHANGES.read(record):
            case AccountOpened() as opened:
                holder = opened.holder.tax_id
            case PermissionGranted(grant=grant):
                grants.add((person_key(grant.person), grant.permission))
            case PermissionRevoked(grant=grant):
                grants.discard((person_key(grant.person), grant.permission))
    return Access.of(holder, grants)


def outsiders(people: Iterable[str], records: Sequence[Record]) -> frozenset[str]:
    """Those named by a tax id who neither hold the account nor ever had a permission on it."""
    ever = access_after([record for record in records if not _REVOCATIONS.includes(record)])
    return frozenset(each for each in people if _is_tax_id(each) and not ever.includes(each))


def masked(record: Record, hidden_people: frozenset[str]) -> Record:
    """The fact without those people, and without the means to find them by trial.

    There are so few CPFs that each could be tried against this hash, or against any later one of
    the account. So every hash is left out, and so are the random values that went into it.
    """
    return replace(
        record,
        person=WITHHELD if record.person in hidden_people else record.person,
        cause=record.cause if record.cause.startswith(INTERNAL) else "",
        digest=b"",
        trace=b"",
        hash=b"",
    )


def _is_tax_id(person: str) -> bool:
    try:
        clean_tax_id(person_key(person))
    except InvalidRequest:
        return False
    return True
