"""Accounts, and a record of what each should hold."""

import asyncio
import random
from collections.abc import Iterable
from itertools import count, cycle, islice
from typing import Any, Self

from validate_docbr import CPF

from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.bank import Bank
from lastro.type.v1.item_context_pb2 import ItemContext
from lastro.type.v1.party_pb2 import Party
from lastro_cli.output import tell
from lastro_dev.bench.rig import Rig, verify

BATCH_SIZE = 500
_USUAL_NUMBER = 10_000
_MAX_PEOPLE = 10_000
_OPENERS = 3
_LIMIT_CENTS = 10**8


class Customers:
    def __init__(self, rig: Rig) -> None:
        self.ids: list[str] = []
        self.numbers: dict[str, str] = {}
        self.holders: dict[str, str] = {}
        """The tax id of each account's holder, for whom its calls are made."""
        self.expected_cents: dict[str, int] = {}
        self.random = random.Random(0)
        self._rig = rig
        self._serial = count()

    @classmethod
    async def open(cls, rig: Rig) -> Self:
        customers, number = cls(rig), rig.options.size or _USUAL_NUMBER
        tax_ids = cycle([CPF().generate() for _ in range(min(number, _MAX_PEOPLE))])
        starts = iter(range(0, number, BATCH_SIZE))

        async def opener() -> None:
            for start in starts:
                if start % 100_000 == 0:
                    tell(f"Opening accounts: {start} of {number}...")
                await customers._open(list(islice(tax_ids, min(BATCH_SIZE, number - start))))

        await asyncio.gather(*(opener() for _ in range(_OPENERS)))
        await rig.stack.caught_up()  # Payments learns from facts who holds each account.
        return customers

    def bank_for(self, account_id: str) -> Bank:
        """The bank, on behalf of the account's holder."""
        return self._rig.bank.with_options(person=self.holders[account_id])

    def request_id(self) -> str:
        """As long as those that the client makes, and in no order."""
        return f"{self.random.getrandbits(128):032x}"

    def transfers(self, number: int, to_id: str = "") -> list[pb.TransferRequest]:
        """Between random accounts. They are expected to succeed."""
        requests, expected = [], self.expected_cents
        sources = self.random.choices(self.ids, k=number)
        destinations = [to_id] * number if to_id else self.random.choices(self.ids, k=number)
        for source, destination in zip(sources, destinations, strict=True):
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

    async def transfer_batch(self, to_id: str = "") -> None:
        requests = self.transfers(BATCH_SIZE, to_id)
        contexts = [ItemContext(person=self.holders[each.account_id]) for each in requests]
        answer = await self._rig.bank.accounts.batch_transfer(requests=requests, contexts=contexts)
        succeeded(answer.results)

    async def verify_balances(self) -> None:
        """In the projection, which is right only if every step before it was."""
        async with self._rig.stack.superuser("accounts_read") as db:
            rows = await db.fetch(
                """SELECT account_id, sum(posted_cents)::bigint AS posted_cents
                   FROM live.periods JOIN live.accounts USING (account_id)
                   GROUP BY account_id HAVING sum(held_cents) = 0"""
            )
        posted = {row["account_id"]: row["posted_cents"] for row in rows}
        verify(posted == self.expected_cents, "every balance is what the calls add up to")

    async def _open(self, tax_ids: list[str]) -> None:
        """Each may spend its overdraft limit, which spares a deposit."""
        openings = [
            pb.OpenAccountRequest(
                holder=Party(name="Bench Customer", tax_id=tax_id), limit_cents=_LIMIT_CENTS
            )
            for tax_id in tax_ids
        ]
        answer = await self._rig.bank.accounts.batch_open_accounts(requests=openings)
        for tax_id, opened in zip(tax_ids, succeeded(answer.results), strict=True):
            self.ids.append(opened.account_id)
            self.numbers[opened.account_id] = opened.number
            self.holders[opened.account_id] = tax_id
            self.expected_cents[opened.account_id] = 0


def succeeded(results: Iterable[Any]) -> list[Any]:
    """The responses to a batch's items, none of which may have failed."""
    for result in results:
        if result.HasField("error"):
            verify(False, f"no call fails, but one said: {result.error.message}")
    return [result.response for result in results]
