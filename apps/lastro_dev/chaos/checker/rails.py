"""The bank against the counterparties' own books."""

from collections import Counter
from collections.abc import Iterator

from lastro.accounts.v1.facts_pb2 import HoldPlaced, HoldReleased
from lastro.payments.v1 import resources_pb2 as pb
from lastro_dev.chaos.checker.evidence import Evidence
from lastro_dev.chaos.checker.facts import Payment
from lastro_dev.chaos.checker.loss_effects import (
    booked_lines,
    lines_to_book,
    payments_lost_whole,
    unbooked_lines,
)
from lastro_dev.chaos.checker.violations import differences
from lastro_sandbox.pix.control import Operation


def payments_end_as_at_the_counterparty(evidence: Evidence) -> Iterator[str]:
    settled = [
        (each.id, each.amount_cents if each.creditor_account else -each.amount_cents)
        for each in _settled_pix(evidence)
    ]
    ours = [
        (payment.last.rail_reference, payment.signed_cents)
        for payment in evidence.payments
        if payment.succeeded and not payment.last.on_us
    ]
    theirs = settled + evidence.statements["boleto-settlement"]
    # A payment that was lost whole has no outcome here. `statement` looks for its money.
    gone = {(each.last.rail_reference, each.signed_cents) for each in payments_lost_whole(evidence)}
    gone.update(unbooked_lines(evidence, "boleto-settlement"))
    theirs = [line for line in theirs if line not in gone or line in ours]
    yield from differences(theirs, ours, "the payments that succeeded")


def books_match_each_counterparty(evidence: Evidence) -> Iterator[str]:
    for book in evidence.statements:
        booked = booked_lines(evidence, book)
        yield from differences(lines_to_book(evidence, book), booked, f"the book {book}")
    lines = booked_lines(evidence, "conta-pi") + unbooked_lines(evidence, "conta-pi")
    if (cents := sum(cents for _, cents in lines)) != evidence.conta_pi_cents:
        yield f"the Conta PI moved by {evidence.conta_pi_cents} cents, and its book by {cents}"


def sent_money_is_released_only_on_evidence(evidence: Evidence) -> Iterator[str]:
    released = {fact.reference for row, fact in evidence.ledger if isinstance(fact, HoldReleased)}
    # The ledger may have acted on evidence whose fact was then lost.
    proved = {
        p.last.rail_reference for p in evidence.loss.payments if _is_known_to_fail(evidence, p)
    }
    for payment in evidence.payments:
        sent = payment.reached(pb.PAYMENT_STATE_SENT) and payment.last.rail_reference not in proved
        if sent and payment.payment_id in released and not _is_known_to_fail(evidence, payment):
            yield f"the hold of {payment.last.rail_reference} was released with no evidence"
    # By the ledger and the SPI alone, since payments may have forgotten that it sent the order.
    paid = {each.id for each in _settled_pix(evidence) if not each.creditor_account}
    for _, fact in evidence.ledger:
        is_released = isinstance(fact, HoldPlaced) and fact.reference in released
        if is_released and fact.memo.rail_reference in paid:
            yield f"the hold of {fact.memo.rail_reference} was released, and it settled"


def returns_never_exceed_their_original(evidence: Evidence) -> Iterator[str]:
    left: Counter[str] = Counter()
    for operation in _settled_pix(evidence):
        is_return, cents = operation.id != operation.end_to_end_id, operation.amount_cents
        left[operation.end_to_end_id] += -cents if is_return else cents
    for payment in payments_lost_whole(evidence):
        if not payment.last.original_payment_id:
            left[payment.payment_id] += payment.cents
    for payment in evidence.payments:
        if payment.succeeded:
            original = payment.last.original_payment_id
            left[original or payment.payment_id] += -payment.cents if original else payment.cents
    yield from (
        f"{name} got back {-cents} cents too much" for name, cents in left.items() if cents < 0
    )


def _settled_pix(evidence: Evidence) -> list[Operation]:
    """Without the movements of liquidity, whose ids start with L."""
    settled = (each for each in evidence.operations.values() if each.state == "settled")
    return [each for each in settled if not each.end_to_end_id.startswith("L")]


def _is_known_to_fail(evidence: Evidence, payment: Payment) -> bool:
    ending, operation = payment.last, evidence.operations.get(payment.last.rail_reference)
    if ending.rail == pb.RAIL_BOLETO:
        return ending.event == pb.PAYMENT_EVENT_REJECTION_REPORTED
    if ending.event == pb.PAYMENT_EVENT_REJECTION_REPORTED:
        return bool(ending.message.hash and operation and operation.state == "rejected")
    return ending.event == pb.PAYMENT_EVENT_REJECTION_PROVED and bool(ending.message.hash)
