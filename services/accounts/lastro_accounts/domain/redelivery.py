"""A transfer between databases whose destination lost its credit in a restore."""

from lastro.accounts.books import Book
from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1.facts_pb2 import Memo
from lastro_accounts.domain import rails
from lastro_accounts.domain.account import POSTING_SUBJECT, Ledger, LedgerCommand
from lastro_accounts.domain.postings import post, posting_id
from lastro_runtime.domain import INTERNAL, CallContext, Record


def receive_again(sent: Record) -> LedgerCommand:
    """The source has recorded the delivery, so this one cannot be refused."""
    to_id, sent_id = sent.counterparty, posting_id(sent)
    memo: Memo = getattr(ACCOUNTS.decode(sent.type, sent.body), "memo", Memo())
    to_suspense = rails.settle(to_id, sent_id, -sent.amount_cents, Book.IN_TRANSIT, memo)

    def decide(ledger: Ledger) -> None:
        if not ledger[to_id].is_open:
            to_suspense.decide(ledger)
            return
        received, subject = facts.TransferReceived(memo=memo), POSTING_SUBJECT + sent_id
        cents, book = -sent.amount_cents, Book.IN_TRANSIT
        post(ledger, to_id, received, cents, book, counterparty=sent.key, subject=subject)

    context = CallContext(sent.caller, sent.person, sent.trace)
    return LedgerCommand(to_suspense.keys, decide, cause=INTERNAL + sent_id, context=context)
