"""All that the checker looks at: the clients' history, the logs, the API and the counterparties."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from lastro.accounts.v1.resources_pb2 import Entry, Hold
from lastro.bank import Bank
from lastro.cards.v1.resources_pb2 import Purchase
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.payments_pb2 import PaymentFilter
from lastro.reconciler.v1.resources_pb2 import Break
from lastro_dev.chaos.checker.facts import Payment, decode_ledger, decode_payments
from lastro_dev.chaos.checker.logs import Log, Row, read_log
from lastro_dev.chaos.checker.loss import Loss
from lastro_dev.chaos.checker.restores import Restore, lacking
from lastro_dev.chaos.checker.rights import Rights
from lastro_dev.chaos.history import Call
from lastro_sandbox.boleto.control import BoletoControl
from lastro_sandbox.cards.control import CardControl
from lastro_sandbox.pix.control import Operation, PixControl
from lastro_sandbox.pix.parties import OPENING_BALANCE_CENTS

_BOOKS = {"conta-pi": "pix", "card-settlement": "card", "boleto-settlement": "boleto"}
# Odd, so that pages end among entries that share their time.
_PAGE_SIZE = 337


class Counterparties(NamedTuple):
    spi: PixControl
    cards: CardControl
    clearing: BoletoControl


class Shown(NamedTuple):
    """What the API says of one account, page by page."""

    balance: tuple[int, int, int]
    """Posted, held, and the version."""
    entries: list[Entry]
    payments: list[pb.Payment]
    purchases: list[Purchase]


@dataclass
class Evidence:
    calls: Sequence[Call]
    logs: Mapping[str, Log]
    shown: Mapping[str, Shown]
    holds: list[Hold]
    statements: Mapping[str, list[tuple[str, int]]]
    """By the book that mirrors it: each reference, and the cents that the bank received."""
    operations: Mapping[str, Operation]
    conta_pi_cents: int
    """Since it was opened."""
    restore: Restore | None
    breaks: Sequence[Break]
    """The open ones."""

    @cached_property
    def ledger(self) -> list[tuple[Row, Any]]:
        return decode_ledger(self.logs["accounts"].rows)

    @cached_property
    def rights(self) -> Rights:
        return Rights(self.ledger)

    @cached_property
    def payments(self) -> list[Payment]:
        return decode_payments(self.logs["payments"].rows)

    @cached_property
    def loss(self) -> Loss:
        destroyed = self.restore.destroyed if self.restore else {}
        lost = {name: lacking(destroyed.get(name, []), log.rows) for name, log in self.logs.items()}
        return Loss(lost, self.breaks)

    def done(self, *kinds: str) -> list[Call]:
        return [call for call in self.calls if call.answers and call.kind.startswith(kinds)]


async def gather(
    calls: Sequence[Call],
    log_urls: Mapping[str, Sequence[str]],
    bank: Bank,
    them: Counterparties,
    restore: Restore | None,
) -> Evidence:
    logs = {service: await read_log(urls) for service, urls in log_urls.items()}
    accounts = [row.key for row in logs["accounts"].rows if row.type == "AccountOpened"]
    shown = await asyncio.gather(*(_ask_about(bank, account) for account in accounts))
    statements = {
        book: [(line.reference, line.amount_cents) for line in await them.spi.statement(name)]
        for book, name in _BOOKS.items()
    }
    return Evidence(
        calls,
        logs,
        dict(zip(accounts, shown, strict=True)),
        [hold async for hold in bank.accounts.iter_holds()],
        statements,
        {operation.id: operation for operation in await them.spi.operations()},
        (await them.spi.balance()).total_cents - OPENING_BALANCE_CENTS,
        restore,
        [each async for each in bank.reconciler.iter_breaks()],
    )


async def _ask_about(bank: Bank, account: str) -> Shown:
    balance = await bank.accounts.get_balance(account_id=account)
    entries = bank.accounts.iter_entries(account_id=account, page_size=_PAGE_SIZE)
    own = PaymentFilter(account_id=account)
    payments = bank.payments.iter_payments(filter=own, page_size=37)
    return Shown(
        (balance.posted_cents, balance.held_cents, balance.version),
        [entry async for entry in entries],
        [payment async for payment in payments],
        [purchase async for purchase in bank.cards.iter_purchases(account_id=account)],
    )
