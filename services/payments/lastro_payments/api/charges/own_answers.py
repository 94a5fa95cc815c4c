"""A request about a charge keeps its outcome when its person gains or loses a permission."""

from typing import Protocol

from lastro.ids import resolve_account
from lastro_payments.api.commands import was_done_for
from lastro_payments.domain.charges import ids
from lastro_payments.store.customers import Customers
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.domain import CallContext


class ChargeRequest(Protocol):
    request_id: str
    account_id: str
    txid: str


class OwnAnswers:
    def __init__(self, payment_log: PaymentLog, customers: Customers) -> None:
        self._payment_log = payment_log
        self._customers = customers

    async def find(self, request: ChargeRequest, context: CallContext, pix_key: str = "") -> str:
        """The key of the charge, if this request was done for this person. It names the account."""
        account_id, key = await self._address(request, pix_key)
        log, request_id = self._payment_log, request.request_id
        if not (key and await was_done_for(log, key, request_id, context.customer)):
            return ""
        request.account_id = account_id
        return key

    async def find_undecided(self, request: ChargeRequest) -> str:
        """The key of the charge, if this request has no outcome yet. It names the account."""
        account_id, key = await self._address(request)
        if not key or await self._payment_log.has_decided(key, request.request_id):
            return ""
        request.account_id = account_id
        return key

    async def _address(self, request: ChargeRequest, pix_key: str = "") -> tuple[str, str]:
        """The account's id and the charge's key. Both are empty if there is no such account."""
        if request.account_id:
            account = await self._customers.get(resolve_account(request.account_id))
        else:
            account = await self._customers.by_key(pix_key)
        if account is None:
            return "", ""
        txid = request.txid or ids.chosen_txid(account.account_id, request.request_id)
        return account.account_id, ids.charge_key(account.tax_id, txid, account.account_id)
