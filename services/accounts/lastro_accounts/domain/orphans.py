"""Postings whose cause a rail's log has lost.

The rail may come to the same conclusion again, from the counterparty's evidence or from a repeated
message. The money has already moved, so the account remembers each such posting until then.
"""

from lastro.accounts.v1 import facts_pb2 as facts
from lastro_accounts.domain.account import Ledger, LedgerCommand
from lastro_runtime.domain import INTERNAL


def mark(account_id: str, orphaned: facts.PostingOrphaned) -> LedgerCommand:
    """Makes the account remember the posting."""

    def decide(ledger: Ledger) -> None:
        ledger.record(account_id, orphaned)

    return LedgerCommand([account_id], decide, cause=f"{INTERNAL}orphan/{orphaned.posting_id}")


def confirm_if_already_posted(
    ledger: Ledger, account_id: str, amount_cents: int, reference: str, memo: facts.Memo
) -> bool:
    """If an orphan has already moved this money, records its confirmation and returns True."""
    for orphan in ledger[account_id].orphans:
        if (orphan.rail_reference, orphan.amount_cents) == (memo.rail_reference, amount_cents):
            confirmed = facts.PostingConfirmed(
                posting_id=orphan.posting_id, reference=reference, owner=ledger.context.caller
            )
            ledger.record(account_id, confirmed)
            return True
    return False
