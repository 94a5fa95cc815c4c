"""The ledger's arithmetic, done again."""

from collections import Counter
from collections.abc import Iterator

from lastro.accounts.v1.facts_pb2 import AccountOpened, Adjusted, HoldPlaced
from lastro_dev.chaos.checker.evidence import Evidence
from lastro_dev.chaos.checker.logs import Row
from lastro_dev.chaos.checker.loss_effects import (
    completed_posting_id,
    lines_to_book,
    moved_by_lost_payments,
    moved_by_partly_lost_postings,
)


def postings_sum_to_zero(evidence: Evidence) -> Iterator[str]:
    sums: Counter[str] = Counter()
    for row, _ in evidence.ledger:
        sums[completed_posting_id(row)] += row.amount_cents
    yield from (f"posting {name} sums to {cents} cents" for name, cents in sums.items() if cents)


def no_refusable_debit_passes_a_limit(evidence: Evidence) -> Iterator[str]:
    """A fee may, if the bank said so, and its fact must then say that it did."""
    debits = refusable_debits(evidence)
    may_pass = {call.request_id for call in evidence.calls if call.fields.get("past_limit")}
    available: dict[str, int] = {}
    for row, fact in evidence.ledger:
        if isinstance(fact, AccountOpened):
            available[row.key] = fact.limit_cents
        elif row.key in available:
            available[row.key] += row.amount_cents - getattr(fact, "held_cents", 0)
            is_allowed = row.cause in may_pass and getattr(fact, "past_limit", False)
            if row in debits and available[row.key] < 0 and not is_allowed:
                yield f"{row.posting_id} took {row.key} {-available[row.key]} cents past its limit"


def refusable_debits(evidence: Evidence) -> dict[Row, int]:
    """What each took. A rail's settlement and an adjustment are posted whatever the balance.

    So is the hold of a purchase that was already approved, such as one that a restore lost.
    """
    asked_by_client = {
        row.posting_id for row, _ in evidence.ledger if not row.cause.startswith("@")
    }
    debits = {}
    for row, fact in evidence.ledger:
        taken_cents = getattr(fact, "held_cents", 0) - row.amount_cents
        is_approved = row.cause.startswith("@cards/")
        is_new_hold = isinstance(fact, HoldPlaced) and bool(row.digest) and not is_approved
        is_clients_debit = row.posting_id in asked_by_client and not isinstance(fact, Adjusted)
        if (is_new_hold or is_clients_debit) and taken_cents > 0:
            debits[row] = taken_cents
    return debits


def balances_follow_from_the_history(evidence: Evidence) -> Iterator[str]:
    """From what clients asked and counterparties booked, so money in a wrong account shows."""
    expected = _moved_by_clients(evidence)
    expected.update(_moved_by_rails(evidence))
    expected.update(moved_by_partly_lost_postings(evidence))
    posted: Counter[str] = Counter()
    for row, _ in evidence.ledger:
        posted[row.key] += row.amount_cents
    for account in evidence.shown:
        if posted[account] != expected[account]:
            yield f"{account} has {posted[account]} cents, and should have {expected[account]}"


def _moved_by_clients(evidence: Evidence) -> Counter[str]:
    came_back = {f.original_id for _, f in evidence.ledger if getattr(f, "refusal_reason", "")}
    moved: Counter[str] = Counter()
    for call in evidence.done("accounts."):
        if call.moves and call.answer.posting_id not in came_back:
            moved.update(call.moves)
    return moved


def _moved_by_rails(evidence: Evidence) -> Counter[str]:
    owners = {
        c.answer[0]: c.account_id for c in evidence.done("sandbox.pay_in", "sandbox.return_in")
    }
    owners |= {
        c.answer[0].purchase_reference: c.account_id for c in evidence.done("sandbox.purchase")
    }
    owners |= {c.answer.end_to_end_id: c.account_id for c in evidence.done("payments.send_pix")}
    owners |= {c.answer.return_id: c.account_id for c in evidence.done("payments.return_pix")}
    boletos = evidence.done("payments.pay_boleto")
    owners |= {call.answer.rail_reference: call.account_id for call in boletos}
    payers = {call.answer.payment_id: call.account_id for call in boletos}

    owners |= _owners_of_refunds(evidence)

    owners |= {each.last.rail_reference: each.account_id for each in evidence.loss.payments}

    moved: Counter[str] = Counter()
    for payment in evidence.payments:
        if payer := payers.get(payment.last.original_payment_id):  # A boleto that was sent back.
            owners[payment.last.rail_reference] = payer
        if payment.last.on_us and payment.succeeded:
            moved[payment.account_id] += payment.signed_cents
    moved.update(moved_by_lost_payments(evidence))
    for book in evidence.statements:
        for reference, cents in lines_to_book(evidence, book):
            # A card's line adds its trace number after a dash.
            moved[owners.get(reference.partition("-")[0], "")] += cents
    return moved


def _owners_of_refunds(evidence: Evidence) -> dict[str, str]:
    """No caller asks for these. The rule on fraud cases checks their accounts."""
    refunds = {each.answer.transaction_id for each in evidence.refund_requests if each.answer}
    refunds.update(name for each in evidence.recoveries for name in each.given_back_ids)
    contested = {each.transaction_id for each in evidence.refund_requests}
    return {
        payment.last.rail_reference: payment.account_id
        for payment in evidence.payments
        if payment.fraud_case_id
        or payment.last.rail_reference in refunds
        # One that was on its way when its request was cancelled.
        or (payment.signed_cents > 0 and payment.pix.end_to_end_id in contested)
        or payment.pix.root_reference in contested
    }
