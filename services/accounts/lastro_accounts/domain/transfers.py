"""Money between customers: one commit inside a database, and a saga between two.

In the saga the source is debited into `in-transit`. The destination then credits or refuses, and
the source records the delivery or takes its money back.
"""

from google.protobuf.message import Message

from lastro.accounts.books import Book
from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1.facts_pb2 import Memo
from lastro.errors import InvalidRequest, Refusal
from lastro_accounts.domain.account import (
    POSTING_SUBJECT,
    TRANSIT_SUBJECT,
    Ledger,
    LedgerCommand,
    OutgoingFact,
)
from lastro_accounts.domain.postings import post, posting_id
from lastro_runtime.domain import Record


def transfer(account_id: str, to_id: str, amount_cents: int, memo: Memo | None) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        ledger[account_id].require_debit(amount_cents, ledger.context.person)
        sent, received = facts.TransferSent(memo=memo), facts.TransferReceived(memo=memo)
        send(ledger, account_id, to_id, amount_cents, sent, received)

    return LedgerCommand(transfer_keys(account_id, to_id), decide)


def transfer_keys(account_id: str, to_id: str) -> tuple[str, ...]:
    """The keys that `send` needs."""
    if account_id == to_id:
        raise InvalidRequest("an account cannot send money to itself")
    return account_id, to_id, Book.IN_TRANSIT.beside(account_id)


def send(
    ledger: Ledger,
    account_id: str,
    to_id: str,
    amount_cents: int,
    sent: OutgoingFact,
    received: Message,
    subject: str = "",
) -> None:
    if to_id in ledger:
        ledger[to_id].require_unblocked()
        ledger.record(
            account_id, sent, amount_cents=-amount_cents, counterparty=to_id, subject=subject
        )
        ledger.record(to_id, received, amount_cents=amount_cents, counterparty=account_id)
    else:
        sent.in_transit = True
        book = Book.IN_TRANSIT
        post(ledger, account_id, sent, -amount_cents, book, counterparty=to_id, subject=subject)


def receive(sent: Record) -> LedgerCommand:
    """Either answer is a fact, so a second delivery gets the same one."""
    to_id, subject = sent.counterparty, POSTING_SUBJECT + posting_id(sent)
    memo: Memo | None = getattr(ACCOUNTS.decode(sent.type, sent.body), "memo", None)

    def decide(ledger: Ledger) -> None:
        try:
            ledger[to_id].require_unblocked()
        except Refusal as refusal:
            refused = facts.TransferRefused(reason=refusal.reason, amount_cents=-sent.amount_cents)
            ledger.record(to_id, refused, counterparty=sent.key)
        else:
            fact, book = facts.TransferReceived(memo=memo), Book.IN_TRANSIT
            post(
                ledger,
                to_id,
                fact,
                -sent.amount_cents,
                book,
                counterparty=sent.key,
                subject=subject,
            )

    return LedgerCommand([to_id, Book.IN_TRANSIT.beside(to_id)], decide)


def conclude(sent: Record, fact: OutgoingFact, refusal_reason: str) -> LedgerCommand:
    """The account cannot have closed meanwhile, and a block does not keep its money out."""
    original_id, to_id = posting_id(sent), sent.counterparty
    subject = TRANSIT_SUBJECT + original_id

    def decide(ledger: Ledger) -> None:
        if not refusal_reason:
            ledger.record(sent.key, facts.TransferDelivered(), counterparty=to_id, subject=subject)
            return
        cents = -sent.amount_cents
        back = facts.Reversed(
            original_id=original_id, memo=fact.memo, refusal_reason=refusal_reason
        )
        post(ledger, sent.key, back, cents, Book.IN_TRANSIT, counterparty=to_id, subject=subject)
        if isinstance(fact, facts.Reversed):
            # A reversal that came back leaves its original open to another.
            refused = facts.TransferRefused(reason=refusal_reason, amount_cents=cents)
            ledger.record(sent.key, refused, counterparty=to_id, subject=sent.subject)

    return LedgerCommand([sent.key, Book.IN_TRANSIT.beside(sent.key)], decide)
