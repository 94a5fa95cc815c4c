"""Charges against the Pix that settled for them, and what their shops were told."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from lastro.payments.v1 import charge_facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.charge_resources_pb2 import CHARGE_STATE_ACTIVE, CHARGE_STATE_PAID, Charge
from lastro.payments.v1.facts_pb2 import PaymentTransitioned
from lastro_dev.chaos.checker.evidence import Evidence
from lastro_dev.chaos.checker.facts import Payment

_SHORTEST_CHARGE_TXID = 26
_NOT_CREDITED = (pb.PAYMENT_STATE_SETTLED, pb.PAYMENT_STATE_BLOCKED)
# Payments' clocks are skewed by up to half a second, and such faults overlap.
_SKEW = timedelta(seconds=2)


def each_charge_is_paid_once_and_as_asked(evidence: Evidence) -> Iterator[str]:
    """A Pix that was lost for good, and found again, has no txid, and so is not counted."""
    paid_by: dict[str, list[Payment]] = defaultdict(list)
    for payment in _received_with_txid(evidence):
        if payment.succeeded and len(payment.pix.txid) >= _SHORTEST_CHARGE_TXID:
            paid_by[payment.pix.txid].append(payment)
    terms_taken, terms_now = _replay(evidence)
    for txid, payments in paid_by.items():
        if len(payments) > 1:
            yield f"charge {txid} was paid {len(payments)} times"
        for payment in payments:
            if not (charge := terms_taken.get(payment.payment_id)):
                yield f"{payment.last.rail_reference} was never checked against charge {txid}"
                continue
            yield from _judge_payment(payment, charge)
            if terms_now[txid] != charge:
                yield f"charge {txid} changed after it was paid"
    for charge in evidence.charges:
        has_money = any(p.last.state not in _NOT_CREDITED for p in paid_by.get(charge.txid, ()))
        if (charge.state == CHARGE_STATE_PAID) != has_money:
            yield f"charge {charge.txid} is shown in state {charge.state}, against its payments"
    for txid in terms_now.keys() - {charge.txid for charge in evidence.charges}:
        yield f"charge {txid} is not listed"


def each_credit_reaches_its_webhook(evidence: Evidence) -> Iterator[str]:
    """Every key that is paid with a txid has a webhook."""
    received = {each.last.rail_reference: each for each in _received_with_txid(evidence)}
    taken = {notice.end_to_end_id for notice in evidence.notices if notice.was_taken}
    for reference, payment in received.items():
        if payment.reached(pb.PAYMENT_STATE_CREDITED) and reference not in taken:
            yield f"{reference} was credited, and its shop never heard"
    credit_times = {
        fact.rail_reference: row.record_time
        for row, fact in reversed(evidence.payments_log)
        if isinstance(fact, PaymentTransitioned) and fact.state == pb.PAYMENT_STATE_CREDITED
    }
    for notice in evidence.notices:
        reference = notice.end_to_end_id
        if evidence.loss.mentions(reference):
            continue
        if reference not in credit_times or notice.time + _SKEW < credit_times[reference]:
            yield f"a shop heard of {reference} before it was credited"
        elif (notice.txid, notice.cents) != _news_of(received.get(reference)):
            yield f"a shop heard of {reference} with another txid or amount"


def _news_of(payment: Payment | None) -> tuple[str, int] | None:
    return (payment.pix.txid, payment.cents) if payment else None


def _judge_payment(payment: Payment, charge: Charge) -> Iterator[str]:
    name, order = f"charge {charge.txid}", payment.transitions[0].order
    if charge.state != CHARGE_STATE_ACTIVE:
        yield f"{name} was paid after it was cancelled"
    if (payment.account_id, payment.cents) != (charge.account_id, charge.terms.amount_cents):
        yield f"{name} asked for {charge.terms.amount_cents} cents, and got {payment.cents}"
    expire_seconds = charge.create_time.seconds + charge.terms.lifetime_seconds
    if order.acceptance_time.seconds > expire_seconds:
        yield f"{name} was paid after it had expired"


def _replay(evidence: Evidence) -> tuple[dict[str, Charge], dict[str, Charge]]:
    """Each charge as it was when a Pix took it, by that Pix, and as it is in the end, by txid."""
    by_key: dict[str, Charge] = {}
    taken = {}
    for row, fact in evidence.payments_log:
        if isinstance(fact, facts.ChargeCreated | facts.ChargeRevised | facts.ChargeCancelled):
            by_key[row.key] = fact.charge
        elif isinstance(fact, facts.ChargeTaken):
            taken[fact.payment_id] = by_key[row.key]
    return taken, {charge.txid: charge for charge in by_key.values()}


def _received_with_txid(evidence: Evidence) -> list[Payment]:
    received = (each for each in evidence.payments if each.last.direction == pb.DIRECTION_IN)
    return [each for each in received if each.pix.txid]
