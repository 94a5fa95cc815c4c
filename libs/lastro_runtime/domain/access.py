"""What a person may do with an account, by the same rules in every service.

With no person named, the calling service acts on its own authority, and every check passes.
"""

from collections.abc import Collection
from typing import NamedTuple

from lastro.accounts.errors import NotYourAccount, PersonNotAllowed
from lastro.accounts.v1.resources_pb2 import Account, Permission
from lastro.errors import BanksOwnAct
from lastro.people import person_key
from lastro_runtime.domain.records import CallContext

_NO_GRANTS: frozenset[tuple[str, int]] = frozenset()


class Access(NamedTuple):
    """An account's holder, and who else has a permission on it. Build it with `of`."""

    holder: str
    grants: frozenset[tuple[str, int]]

    @classmethod
    def of(cls, holder_tax_id: str, grants: Collection[tuple[str, int]]) -> "Access":
        """Each grant is a person, however spelt, and a `Permission`."""
        if not grants:
            return cls(holder_tax_id, _NO_GRANTS)
        keyed = ((person_key(person), permission) for person, permission in grants)
        return cls(holder_tax_id, frozenset(keyed))

    @classmethod
    def of_account(cls, account: Account) -> "Access":
        grants = [(grant.person, grant.permission) for grant in account.grants]
        return cls.of(account.holder.tax_id, grants)

    def includes(self, person: str) -> bool:
        """As the holder, or with any permission."""
        person = person_key(person)
        if not person:
            return False
        return person == self.holder or person in dict(self.grants)

    def allows(self, person: str, permission: Permission.ValueType) -> bool:
        person = person_key(person)
        return not person or person == self.holder or (person, permission) in self.grants

    def require_permission(self, person: str, permission: Permission.ValueType) -> None:
        """To use the account. Back office gets no exception: its staff cannot spend for others."""
        if not self.allows(person, permission):
            name = Permission.Name(permission).removeprefix("PERMISSION_")
            raise PersonNotAllowed(permission=name)

    def require_reader(self, context: CallContext) -> None:
        if context.customer and not self.includes(context.customer):
            raise NotYourAccount

    def require_operator(self, person: str) -> None:
        """For the bank's own acts, which nobody does on an account that they can use."""
        if self.includes(person):
            raise BanksOwnAct
