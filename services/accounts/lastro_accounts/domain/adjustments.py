"""Corrections. One person proposes, with a reason, and another approves."""

from lastro.accounts import errors
from lastro.accounts.books import Book, book_of
from lastro.accounts.posting_ids import with_suffix
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.errors import InvalidRequest
from lastro.people import same_person
from lastro_accounts.domain.account import POSTING_SUBJECT, Ledger, LedgerCommand
from lastro_accounts.domain.postings import is_after_restore, post
from lastro_accounts.domain.substreams import PostingSummary


def propose(
    account_id: str, amount_cents: int, book: Book, reason: str, reference: str
) -> LedgerCommand:
    if book is book_of(account_id):
        raise InvalidRequest("an adjustment needs two different accounts")

    def decide(ledger: Ledger) -> None:
        _require_person(ledger)
        _require_adjustable(ledger, account_id)
        proposal = facts.AdjustmentProposed(
            amount_cents=amount_cents,
            contra_account_id=book.in_shard_of(account_id),
            reason=reason,
            reference=reference,
            after_restore=is_after_restore(ledger),
        )
        adjustment_id = with_suffix(ledger.next_id(account_id), proposal, ledger.now)
        ledger.record(account_id, proposal, subject=POSTING_SUBJECT + adjustment_id)

    return LedgerCommand([account_id], decide)


def approve(account_id: str, adjustment_id: str) -> LedgerCommand:
    subject = POSTING_SUBJECT + adjustment_id
    # Which book the proposal names is known only once it is read, so the command loads them all.
    contra_books = {book.in_shard_of(account_id): book for book in Book}

    def decide(ledger: Ledger) -> None:
        approver = _require_person(ledger)
        _require_adjustable(ledger, account_id)
        adjustment = ledger.summary(account_id, subject, PostingSummary)
        if (proposal := adjustment.proposal) is None:
            raise errors.AdjustmentNotFound(adjustment_id=adjustment_id)
        if adjustment.approved:
            raise errors.AlreadyApproved(adjustment_id=adjustment_id)
        if same_person(adjustment.proposer, approver):
            raise errors.SecondPersonRequired
        ledger[account_id].require_operator(adjustment.proposer)
        memo = facts.Memo(description=proposal.reason, rail_reference=proposal.reference)
        adjusted = facts.Adjusted(adjustment_id=adjustment_id, memo=memo)
        book = contra_books[proposal.contra_account_id]
        post(ledger, account_id, adjusted, proposal.amount_cents, book, subject=subject)

    return LedgerCommand([account_id, *contra_books], decide, [(account_id, subject)])


def _require_person(ledger: Ledger) -> str:
    if not ledger.context.person.strip():
        raise InvalidRequest("an adjustment needs a person: set the `lastro-person` metadata")
    return ledger.context.person


def _require_adjustable(ledger: Ledger, account_id: str) -> None:
    if not book_of(account_id):
        ledger[account_id].require_operator(ledger.context.person)
        ledger[account_id].require_open()
