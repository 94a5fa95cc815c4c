"""Double entry, and the simple postings: deposits, withdrawals, imports and several legs."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, cast

from google.protobuf.message import Message

from lastro.accounts import errors
from lastro.accounts.books import Book, book_of
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1.facts_pb2 import Memo
from lastro.accounts.v1.resources_pb2 import Leg
from lastro.errors import BanksOwnAct, InvalidRequest
from lastro_accounts.domain.account import Account, Ledger, LedgerCommand
from lastro_runtime.domain import EPOCH

IMPORT_DAYS = 30

LegFact = (
    facts.Deposited
    | facts.Withdrawn
    | facts.TransferSent
    | facts.TransferReceived
    | facts.HoldCaptured
    | facts.Settled
    | facts.Reversed
    | facts.Posted
    | facts.Adjusted
    | facts.Imported
    | facts.Booked
)
"""The facts that move money. Each is one account's side of a posting."""


class NewLeg(NamedTuple):
    account_id: str
    fact: LegFact
    amount_cents: int


def is_after_restore(ledger: Ledger) -> bool:
    """Whether this database may be giving new facts the positions of facts that it lost."""
    return ledger.restore_time > EPOCH


def record_leg(
    ledger: Ledger,
    account_id: str,
    fact: Message,
    amount_cents: int,
    *,
    counterparty: str,
    subject: str = "",
    effective_time: datetime | None = None,
) -> None:
    """Every fact that moves money is recorded here, so that all legs give their posting one id."""
    if is_after_restore(ledger):
        cast(LegFact, fact).after_restore = True
    ledger.record(
        account_id,
        fact,
        amount_cents=amount_cents,
        counterparty=counterparty,
        subject=subject,
        effective_time=effective_time,
    )


def post(
    ledger: Ledger,
    account_id: str,
    fact: Message,
    amount_cents: int,
    book: Book,
    *,
    counterparty: str = "",
    subject: str = "",
    effective_time: datetime | None = None,
) -> None:
    """Credit an account, or if negative debit it, against one of the bank's books in its shard."""
    contra_id = book.in_shard_of(account_id)
    record_leg(
        ledger,
        account_id,
        fact,
        amount_cents,
        counterparty=counterparty or contra_id,
        subject=subject,
        effective_time=effective_time,
    )
    # The book keeps the memo only for its rail reference, by which it is reconciled.
    memo: Memo | None = getattr(fact, "memo", None)
    record_leg(
        ledger,
        contra_id,
        facts.Booked(memo=memo if memo and memo.rail_reference else None),
        -amount_cents,
        counterparty=account_id,
        effective_time=effective_time,
    )


def post_legs(
    ledger: Ledger,
    legs: Sequence[NewLeg],
    subject: str = "",
    *,
    by_bank: bool = False,
) -> None:
    """Check and record legs. The first leg's account is the counterparty of all the others.

    What is done `by_bank` needs nobody's permission, and may put a credit account back in debt.
    """
    if sum(leg.amount_cents for leg in legs):
        raise ArithmeticError("a posting must sum to zero")
    person = "" if by_bank else ledger.context.person
    for account_id, _, amount_cents in legs:
        if book_of(account_id):
            continue
        if amount_cents < 0:
            ledger[account_id].require_debit(-amount_cents, person, on_credit=by_bank)
        else:
            ledger[account_id].require_unblocked()
    first, *others = legs
    record_leg(ledger, *first, counterparty=others[0].account_id, subject=subject)
    for leg in others:
        record_leg(ledger, *leg, counterparty=first.account_id)


def deposit(account_id: str, amount_cents: int, memo: Memo | None) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        ledger[account_id].require_customer(ledger.context)
        ledger[account_id].require_unblocked()
        post(ledger, account_id, facts.Deposited(memo=memo), amount_cents, Book.CASH)

    return LedgerCommand([account_id, Book.CASH.in_shard_of(account_id)], decide)


def withdraw(account_id: str, amount_cents: int, memo: Memo | None) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        ledger[account_id].require_debit(amount_cents, ledger.context.person)
        post(ledger, account_id, facts.Withdrawn(memo=memo), -amount_cents, Book.CASH)

    return LedgerCommand([account_id, Book.CASH.in_shard_of(account_id)], decide)


def create_posting(legs: Sequence[Leg]) -> LedgerCommand:
    account_ids = [leg.account_id for leg in legs]
    if total_cents := sum(leg.amount_cents for leg in legs):
        raise InvalidRequest(f"the legs must sum to zero, not to {total_cents} cents")
    if not all(leg.amount_cents for leg in legs):
        raise InvalidRequest("a leg's amount_cents must not be zero")
    if len(set(account_ids)) < len(legs):
        raise InvalidRequest("the legs must name each account once")
    if any(book_of(account_id) not in (None, Book.FEES) for account_id in account_ids):
        raise InvalidRequest("of the bank's books, a posting may name only `fees`")

    def decide(ledger: Ledger) -> None:
        ledger[account_ids[0]].require_customer(ledger.context)
        if any(book_of(leg.account_id) and leg.amount_cents < 0 for leg in legs):
            _require_bank_pays(ledger, account_ids)
        posted = [facts.Posted(memo=Memo(description=leg.description)) for leg in legs]
        posted[0].legs.extend(legs)
        new_legs = [
            NewLeg(leg.account_id, fact, leg.amount_cents)
            for leg, fact in zip(legs, posted, strict=True)
        ]
        post_legs(ledger, new_legs)

    return LedgerCommand(account_ids, decide)


def _require_bank_pays(ledger: Ledger, account_ids: Sequence[str]) -> None:
    """Paying out of the bank's fee income is the bank's own act."""
    if ledger.context.customer:
        raise BanksOwnAct("only the bank may debit `fees`")
    for account_id in account_ids:
        ledger[account_id].require_operator(ledger.context.person)


def import_posting(
    account_id: str, amount_cents: int, fact: facts.Imported, effective_time: datetime | None
) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        ledger[account_id].require_operator(ledger.context.person)
        _require_importable(ledger[account_id], ledger.now)
        if effective_time and effective_time > ledger.now:
            raise InvalidRequest("effective_time must not be in the future")
        post(ledger, account_id, fact, amount_cents, Book.MIGRATION, effective_time=effective_time)

    return LedgerCommand([account_id, Book.MIGRATION.in_shard_of(account_id)], decide)


def _require_importable(account: Account, now: datetime) -> None:
    """An imported posting ignores the balance and rewrites the past, so imports must end."""
    profile = account.require_open()
    if not profile.imported:
        raise errors.WrongAccountKind("only an imported account takes imported postings")
    if profile.blocks:
        raise errors.AccountBlocked(account_id=account.id)
    if account.in_use:
        raise errors.ImportClosed(account_id=account.id, why="it is already in use")
    if profile.open_time and now - profile.open_time > timedelta(days=IMPORT_DAYS):
        why = f"it was opened here more than {IMPORT_DAYS} days ago"
        raise errors.ImportClosed(account_id=account.id, why=why)
