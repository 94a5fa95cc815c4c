"""The card holds that the ledger places in reaction to a fact, and so cannot refuse."""

from lastro.accounts.books import Book
from lastro.accounts.v1.facts_pb2 import Memo
from lastro_accounts.domain import rails
from lastro_accounts.domain.account import HOLD_SUBJECT, Ledger, LedgerCommand
from lastro_accounts.domain.holds import Hold


def force_hold(account_id: str, reference: str, amount_cents: int, memo: Memo) -> LedgerCommand:
    """Holds the amount even if it is not available. A closed account has nothing to hold."""

    def decide(ledger: Ledger) -> None:
        hold = Hold.read(ledger, account_id, reference)
        is_new = hold.placed is None and ledger.context.caller not in hold.voided_by
        if ledger[account_id].is_open and is_new:
            hold.record_placed(ledger, amount_cents, memo)

    return LedgerCommand([account_id], decide, [(account_id, HOLD_SUBJECT + reference)])


def take_to_suspense(
    account_id: str, reference: str, amount_cents: int, memo: Memo
) -> LedgerCommand:
    """Debits a held credit. With no hold, the account was closed and the money is there already."""
    capture = rails.capture(account_id, reference, amount_cents, Book.SUSPENSE, memo)

    def decide(ledger: Ledger) -> None:
        if Hold.read(ledger, account_id, reference).held_cents:
            capture.decide(ledger)

    return LedgerCommand(capture.keys, decide, capture.substreams)
