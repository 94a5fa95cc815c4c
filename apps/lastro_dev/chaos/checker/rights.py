"""Who had which permission on each account, at each of its versions, by a replay of the ledger."""

import re
from collections.abc import Iterable
from typing import Any

from lastro.accounts.v1.facts_pb2 import AccountOpened, PermissionGranted, PermissionRevoked
from lastro.accounts.v1.resources_pb2 import PERMISSION_DEBIT, PERMISSION_MANAGE
from lastro_dev.chaos.checker.logs import Row

ANY_PERMISSION = (PERMISSION_DEBIT, PERMISSION_MANAGE)


def canonical(person: str) -> str:
    """The same for every spelling of a person."""
    return re.sub(r"\W", "", person).casefold()


class Rights:
    def __init__(self, ledger: Iterable[tuple[Row, Any]]) -> None:
        self.holders: dict[str, str] = {}
        """By account."""
        self._changes: dict[tuple[str, str, int], list[tuple[int, bool]]] = {}
        """By account, person and permission: each version that granted or revoked it."""
        for row, fact in ledger:
            if isinstance(fact, AccountOpened):
                self.holders[row.key] = fact.holder.tax_id
            elif isinstance(fact, PermissionGranted | PermissionRevoked):
                grant = row.key, canonical(fact.grant.person), fact.grant.permission
                granted = isinstance(fact, PermissionGranted)
                self._changes.setdefault(grant, []).append((row.version, granted))

    @property
    def everyone(self) -> set[str]:
        return {*self.holders.values(), *(person for _, person, _ in self._changes)}

    def is_holder(self, person: str, account: str) -> bool:
        return canonical(person) == self.holders.get(account)

    def had(
        self, person: str, account: str, permissions: Iterable[int], version: int | None = None
    ) -> bool:
        """As the holder, or by one of these permissions: at a version, or else in the end."""
        for permission in permissions:
            changes = self._changes.get((account, canonical(person), permission), [])
            so_far = [granted for at, granted in changes if version is None or at <= version]
            if so_far and so_far[-1]:
                return True
        return self.is_holder(person, account)

    def had_since(self, person: str, account: str, permission: int, version: int) -> bool:
        """At that version, or at any later one."""
        changes = self._changes.get((account, canonical(person), permission), [])
        granted_later = any(granted for at, granted in changes if at > version)
        return granted_later or self.had(person, account, [permission], version)

    def ever_had(self, person: str, account: str) -> bool:
        grants = ((account, canonical(person), permission) for permission in ANY_PERMISSION)
        return self.is_holder(person, account) or any(grant in self._changes for grant in grants)
