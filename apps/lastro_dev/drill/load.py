"""Transfers that never stop, and a record of every one that the bank acknowledged."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self
from uuid import uuid4

from lastro.bank import Bank
from lastro.type.v1.party_pb2 import Party
from lastro_dev.drill.sites import fetch_value

_ACCOUNTS = 32
_CALLERS = 16
_FUNDS_CENTS = 100_000_000
_HOLDER = Party(name="Drill Customer", tax_id="52998224725")


class Load:
    def __init__(self, bank: Bank, account_ids: list[str]) -> None:
        self.acknowledged: list[str] = []
        self.expected_cents = dict.fromkeys(account_ids, _FUNDS_CENTS)
        self._bank = bank
        self._ids = account_ids
        self._wanted = False

    @classmethod
    async def open(cls, bank: Bank) -> Self:
        async def open_account() -> str:
            account_id = (await bank.accounts.open_account(holder=_HOLDER)).account_id
            await bank.accounts.deposit(account_id=account_id, amount_cents=_FUNDS_CENTS)
            return account_id

        return cls(bank, await asyncio.gather(*(open_account() for _ in range(_ACCOUNTS))))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Leaving waits for the calls in flight, which the client retries through any outage."""

        async def keep_calling() -> None:
            while self._wanted:
                await self.transfer()

        self._wanted = True
        callers = [asyncio.create_task(keep_calling()) for _ in range(_CALLERS)]
        try:
            yield
            self._wanted = False
            await asyncio.gather(*callers)
        finally:
            for caller in callers:
                caller.cancel()

    async def transfer(self) -> None:
        (source, destination), cents = random.sample(self._ids, 2), random.randint(1, 1000)
        request_id = uuid4().hex
        await self._bank.accounts.transfer(
            request_id=request_id, account_id=source, to_account_id=destination, amount_cents=cents
        )
        self.acknowledged.append(request_id)
        self.expected_cents[source] -= cents
        self.expected_cents[destination] += cents

    async def count_lost(self, log_url: str) -> int:
        """Acknowledged transfers that the log does not hold. None of them was ever sent again."""
        query = "SELECT count(*) FROM (SELECT unnest($1::text[]) EXCEPT SELECT cause FROM facts) _"
        return int(await fetch_value(log_url, query, list(self.acknowledged)))
