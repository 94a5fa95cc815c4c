"""Accounts, and a record of what each should hold."""

import asyncio
import random
from collections.abc import Iterable
from itertools import count
from typing import Any, Self

from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.type.v1.party_pb2 import Party
from lastro_cli.output import tell
from lastro_dev.bench.rig import Rig, verify

HOLDER = Party(name="Bench Customer", tax_id="52998224725")
BATCH = 500
_USUAL_NUMBER = 10_000


class Customers:
    def __init__(self, rig: Rig) -> None:
        self.ids: list[str] = []
        self.numbers: dict[str, str] = {}
        self.expected_cents: dict[str, int] = {}
        self.random = random.Random(0)
        self._rig = rig
        self._serial = count()

    @classmethod
    async def open(cls, rig: Rig) -> Self:
        customers, number = cls(rig), rig.size or _USUAL_NUMBER
        starts = iter(range(0, number, BATCH))

        async def opener() -> None:
            for start in starts:
                if start % 100_000 == 0:
                    tell(f"Opening accounts: {start} of {number}...")
                await customers._open(min(BATCH, number - start))

        await asyncio.gather(*(opener() for _ in range(3)))
        return customers

    def request_id(self) -> str:
        """As long as those that the client makes, and in no order."""
        return f"{self.random.getrandbits(128):032x}"

    def transfers(self, number: int, to_id: str = "") -> list[pb.TransferRequest]:
        """Between random accounts. They are expected to succeed."""
        requests, expected = [], self.expected_cents
        picks = self.random.choices(self.ids, k=2 * number)
        for source, other in zip(picks[:number], picks[number:], strict=True):
            destination = to_id or other
            while source == destination:
                source = self.random.choice(self.ids)
            cents = 1 + next(self._serial) % 1000
            expected[source] -= cents
            expected[destination] += cents
            requests.append(
                pb.TransferRequest(
                    request_id=self.request_id(),
                    account_id=source,
                    to_account_id=destination,
                    amount_cents=cents,
                )
            )
        return requests

    async def transfer_batch(self, to_id: str = "") -> int:
        answer = await self._rig.bank.accounts.batch_transfer(requests=self.transfers(BATCH, to_id))
        return len(succeeded(answer.results))

    async def verify_balances(self) -> None:
        """In the projection, so that this vouches for every step of the way."""
        async with self._rig.stack.superuser("accounts_read") as db:
            rows = await db.fetch(
                """SELECT account_id, sum(posted_cents)::bigint, sum(held_cents)::bigint
                   FROM live.periods JOIN live.accounts USING (account_id) GROUP BY 1"""
            )
        posted = {account_id: cents for account_id, cents, held in rows if not held}
        verify(posted == self.expected_cents, "every balance is what the calls add up to")

    async def _open(self, number: int) -> None:
        """Each may spend its overdraft limit, which spares a deposit."""
        openings = [pb.OpenAccountRequest(holder=HOLDER, limit_cents=10**8) for _ in range(number)]
        answer = await self._rig.bank.accounts.batch_open_accounts(requests=openings)
        for opened in succeeded(answer.results):
            self.ids.append(account_id := opened.account_id)
            self.numbers[account_id], self.expected_cents[account_id] = opened.number, 0


def succeeded(results: Iterable[Any]) -> list[Any]:
    for result in results:
        if result.HasField("error"):
            verify(False, f"no call fails, but one said: {result.error.message}")
    return [result.response for result in results]
