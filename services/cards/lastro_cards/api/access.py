"""Who may read or use a card. Accounts is asked each time, so a revocation counts at once."""

import asyncio

from lastro.accounts.errors import AccountNotFound, NotYourAccount, PersonNotAllowed
from lastro.accounts.v1.resources_pb2 import Account
from lastro.bank import Bank
from lastro.cards.references import check_token
from lastro.errors import InvalidRequest
from lastro_cards.domain.card import Card
from lastro_runtime.domain import Access, CallContext
from lastro_runtime.eventstore.store import EventStore

MAX_ACCOUNTS_IN_A_LIST = 100


class AccessChecks:
    def __init__(self, store: EventStore[Card], bank: Bank) -> None:
        self._store = store
        self._bank = bank

    async def account_to_use(
        self, account_id: str, context: CallContext, permission: str
    ) -> Account:
        """Refuses only a person with no permission at all, naming `permission` in the error.

        The decision checks the permission itself, so that a retry still gets its first answer.
        """
        account = await self._read(account_id, context)
        if account is None or (
            context.person and not Access.of_account(account).includes(context.person)
        ):
            raise PersonNotAllowed(permission=permission)
        return account

    async def account_of_card(self, token: str, context: CallContext, permission: str) -> Account:
        card, _ = await self._store.read_state(check_token(token))
        return await self.account_to_use(card.require_issued().account_id, context, permission)

    async def require_reader(self, account_id: str, context: CallContext) -> None:
        if context.customer and not await self._may_read(account_id, context):
            raise NotYourAccount

    async def accounts_of_customer(self, context: CallContext) -> list[str]:
        accounts = self._bank.with_options(person=context.customer).accounts
        page = await accounts.list_accounts(page_size=MAX_ACCOUNTS_IN_A_LIST)
        if page.next_page_token:
            raise InvalidRequest(
                f"this person has more than {MAX_ACCOUNTS_IN_A_LIST} accounts: "
                "give account_id or card_token"
            )
        # That list comes from a projection, which may still show a revoked permission.
        listed = [account.account_id for account in page.accounts]
        allowed = await asyncio.gather(*(self._may_read(each, context) for each in listed))
        return [each for each, may_read in zip(listed, allowed, strict=True) if may_read]

    async def _may_read(self, account_id: str, context: CallContext) -> bool:
        account = await self._read(account_id, context)
        return account is not None and Access.of_account(account).includes(context.customer)

    async def _read(self, account_id: str, context: CallContext) -> Account | None:
        """A customer is not told whether an account that is not theirs exists."""
        try:
            return (await self._bank.accounts.get_account(account_id=account_id)).account
        except AccountNotFound:
            if context.customer:
                return None
            raise
