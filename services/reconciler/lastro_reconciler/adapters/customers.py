"""Whose account a payment or a break concerns, as the other services know it now."""

from lastro.bank import Bank
from lastro.errors import InvalidRequest, NotFound
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.domain.matching import ITEM_KINDS
from lastro_runtime.domain import Access

_NOBODY = Access.of("", ())
_TIMEOUT_SECONDS = 5


class Customers:
    def __init__(self, bank: Bank) -> None:
        self._bank = bank.with_options(timeout_seconds=_TIMEOUT_SECONDS)

    async def of_account(self, account_id: str) -> Access:
        if not account_id:
            return _NOBODY
        try:
            found = await self._bank.accounts.get_account(account_id=account_id)
        except NotFound:  # Money can go to suspense for an account that does not exist.
            return _NOBODY
        return Access.of_account(found.account)

    async def of_break(self, found: pb.Break | None) -> Access:
        if found is None:
            return _NOBODY
        if not found.account_id and found.kind in ITEM_KINDS:
            return await self.of_account(await self._account_of_item(found))
        return await self.of_account(found.account_id)

    async def _account_of_item(self, found: pb.Break) -> str:
        """The reconciler forgets an item's account once the ledger has posted it."""
        try:
            if found.counterparty == pb.COUNTERPARTY_CARD:
                page = await self._bank.cards.list_purchases(
                    purchase_reference=found.reference, page_size=1
                )
                return page.purchases[0].account_id if page.purchases else ""
            answer = await self._bank.payments.get_payment(payment_id=found.reference)
        except (NotFound, InvalidRequest):  # A counterparty's file can name anything.
            return ""
        return answer.payment.account_id
