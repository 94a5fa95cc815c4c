"""The ledger's live projection, to compare with."""

import asyncio

from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.bank import Bank
from lastro.errors import NotFound, Transient
from lastro_audit.domain.balances import BalanceSnapshot, ProjectedBalances

_LIST_BALANCES = pb.DESCRIPTOR.services_by_name["AccountsService"].methods_by_name["ListBalances"]
_TIMEOUT_SECONDS = 2


async def read_projected(bank: Bank, shard: int) -> ProjectedBalances:
    positions, by_account = [], dict[bytes, BalanceSnapshot]()
    request = pb.ListBalancesRequest(shard=shard)
    async for page in bank.session.pages("accounts", _LIST_BALANCES, request):
        positions.append(page.position)
        balances = zip(page.versions, page.posted_cents, page.held_cents, strict=True)
        by_account.update(zip(map(str.encode, page.account_ids), balances, strict=True))
    return ProjectedBalances(min(positions), by_account)


async def projected_version(bank: Bank, account_id: str) -> int:
    """Zero if the ledger cannot say."""
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return (await bank.accounts.get_balance(account_id=account_id)).version
    except (TimeoutError, Transient, NotFound):
        return 0
