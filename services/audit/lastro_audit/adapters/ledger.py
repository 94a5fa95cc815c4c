"""The ledger's live projection, to compare with."""

import asyncio

from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.bank import Bank
from lastro.errors import NotFound, Transient
from lastro_audit.domain.balances import BalanceSnapshot, Projected

_LIST_BALANCES = pb.DESCRIPTOR.services_by_name["AccountsService"].methods_by_name["ListBalances"]
PATIENCE_SECONDS = 2


async def read_projected(bank: Bank, shard: int) -> Projected:
    positions, standings = [], dict[bytes, BalanceSnapshot]()
    request = pb.ListBalancesRequest(shard=shard)
    async for page in bank.session.pages("accounts", _LIST_BALANCES, request):
        positions.append(page.position)
        rows = zip(page.versions, page.posted_cents, page.held_cents, strict=True)
        standings.update(zip(map(str.encode, page.account_ids), rows, strict=True))
    return Projected(min(positions), standings)


async def projected_version(bank: Bank, account_id: str) -> int:
    """Zero if the ledger cannot say."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return (await bank.accounts.get_balance(account_id=account_id)).version
    except (TimeoutError, Transient, NotFound):
        return 0
