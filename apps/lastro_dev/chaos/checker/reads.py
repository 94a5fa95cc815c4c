"""What the API shows, against a replay of the logs, and whether anything is still unfinished."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

from lastro.cards.v1.resources_pb2 import PURCHASE_STATE_PENDING
from lastro.payments import states
from lastro.reconciler.v1.resources_pb2 import BREAK_KIND_ORPHAN_HOLD
from lastro_dev.chaos.checker.evidence import Evidence
from lastro_dev.chaos.checker.facts import Payment
from lastro_dev.chaos.checker.logs import Row
from lastro_dev.chaos.checker.loss_effects import left_by_loss
from lastro_dev.chaos.checker.violations import differences

_EMPTY_AT_REST = ("in-transit", "suspense")


def nothing_is_left_over(evidence: Evidence) -> Iterator[str]:
    for payment in evidence.payments:
        if not payment.is_at_rest:
            yield f"{payment.last.rail_reference} is {states.name_of(payment.last.state)}"
    for shown in evidence.shown.values():
        for purchase in shown.purchases:
            if purchase.held_cents or purchase.state == PURCHASE_STATE_PENDING:
                yield f"purchase {purchase.purchase_reference} is still open"
    left: Counter[str] = Counter()
    for row, fact in evidence.ledger:
        held_cents = getattr(fact, "held_cents", 0)
        if held_cents and not evidence.loss.explains(fact.reference, BREAK_KIND_ORPHAN_HOLD):
            left[f"held under {fact.reference} of {row.key}"] += held_cents
        if row.book in _EMPTY_AT_REST:
            left[f"left in the book {row.book}"] += row.amount_cents
    for book in _EMPTY_AT_REST:
        left[f"left in the book {book}"] -= sum(left_by_loss(evidence, book).values())
    yield from (f"{cents} cents are {where}" for where, cents in left.items() if cents)
    for service, log in evidence.logs.items():
        if log.parked_count:
            yield f"{service} has parked {log.parked_count} facts"


def projections_equal_a_replay(evidence: Evidence) -> Iterator[str]:
    rows: dict[str, list[Row]] = defaultdict(list)
    held: Counter[tuple[str, str]] = Counter()
    for row, fact in evidence.ledger:
        rows[row.key].append(row)
        if held_cents := getattr(fact, "held_cents", 0):
            held[row.key, fact.reference] += held_cents
    holds = [(*name, cents) for name, cents in held.items() if cents]
    listed = ((hold.account_id, hold.reference, hold.held_cents) for hold in evidence.holds)
    yield from differences(holds, listed, "the list of holds")

    payments: dict[str, list[Payment]] = defaultdict(list)
    for payment in evidence.payments:
        payments[payment.account_id].append(payment)
    for account, shown in evidence.shown.items():
        posted_cents = sum(row.amount_cents for row in rows[account])
        held_cents = sum(cents for key, _, cents in holds if key == account)
        if shown.balance != (replayed := (posted_cents, held_cents, len(rows[account]))):
            yield f"{account} shows {shown.balance}, and a replay gives {replayed}"
        entries = [(each.version, each.amount_cents, each.balance_cents) for each in shown.entries]
        yield from differences(_statement(rows[account]), entries, f"the statement of {account}")
        yield from differences(
            ((each.payment_id, each.last.state, each.cents) for each in payments[account]),
            ((each.payment_id, each.state, each.amount_cents) for each in shown.payments),
            f"the payments of {account}",
        )


def _statement(rows: list[Row]) -> list[tuple[int, int, int]]:
    postings = [row for row in rows if row.amount_cents]
    postings.sort(key=lambda row: (row.effective_microseconds, row.version))
    totals = accumulate(row.amount_cents for row in postings)
    return [(r.version, r.amount_cents, total) for r, total in zip(postings, totals, strict=True)]
