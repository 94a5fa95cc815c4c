"""What proves how a payment ended. Time alone never does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from lastro.payments.reasons import SPI_REASONS
from lastro.payments.v1.facts_pb2 import QueryAnswered
from lastro.reconciler.v1 import facts_pb2 as facts
from lastro.reconciler.v1.facts_pb2 import Evidence, PaymentResolved
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_PIX
from lastro_reconciler.domain.periods import Period, cover
from lastro_reconciler.domain.thresholds import Attempts, Thresholds


class ListEvidence(NamedTuple):
    """What one entry list or clearing file shows of one payment."""

    listed: bool
    file_hash: str
    message_hash: str = ""
    period: Period | None = None
    ask_time: datetime | None = None
    complete: bool = False
    """Its entries add up to the change in the balance over its period, so it leaves none out."""


@dataclass
class Doubt:
    """An INDETERMINATE payment, with the evidence gathered so far."""

    payment_id: str
    counterparty: int
    reference: str
    copy_count: int
    """How many copies of its order may have reached the counterparty."""
    doubt_time: datetime
    window: Period
    """The period in which it could have settled, by our clock."""
    list_period: Period | None = None
    """What to ask an entry list for: the window with its margins, widened to the nearest known
    balance or midnight on each side. None if the clocks are too far apart to say."""
    skew: timedelta = timedelta()
    """The worst clock skew measured since just before the window, if that is past the margin."""
    skew_time: datetime | None = None
    """When such a skew was last measured, plus that skew, since our clock may have been behind."""
    escalated: bool = False
    trace: bytes = b""
    attempts: Attempts = field(default_factory=Attempts)
    answers: list[QueryAnswered] = field(default_factory=list)
    lists: list[ListEvidence] = field(default_factory=list)


def conclude(doubt: Doubt, thresholds: Thresholds) -> PaymentResolved | None:
    """The outcome, by the first rule that applies. Silence or a refused query gives None."""
    for rule, settled, kind, summary in EVIDENCE_RULES:
        if resolved := rule(doubt, thresholds):
            resolved.payment_id, resolved.settled = doubt.payment_id, settled
            resolved.evidence.kind, resolved.evidence.summary = kind, summary
            return resolved
    return None


def _booked(doubt: Doubt, _: Thresholds) -> PaymentResolved | None:
    for answer in _answers_about_it(doubt):
        if answer.entry.booked:
            time = answer.entry.settle_time if answer.entry.HasField("settle_time") else None
            return PaymentResolved(evidence=_cite_answer(answer), settle_time=time)
    return None


def _listed(doubt: Doubt, _: Thresholds) -> PaymentResolved | None:
    listings = [each for each in doubt.lists if each.listed]
    return PaymentResolved(evidence=_cite_lists(listings[:1])) if listings else None


def _rejected(doubt: Doubt, _: Thresholds) -> PaymentResolved | None:
    if doubt.copy_count > 1:  # One copy may have been rejected while another settled.
        return None
    for answer in _answers_about_it(doubt):
        # `reason_code` may be an error of the query instead, which says nothing of the payment.
        if (code := answer.entry.reason_code) in SPI_REASONS:
            return PaymentResolved(evidence=_cite_answer(answer), reason_code=code)
    return None


def _absent(doubt: Doubt, thresholds: Thresholds) -> PaymentResolved | None:
    if doubt.counterparty != COUNTERPARTY_PIX:  # A boleto fails only by a confirmed cancellation.
        return None
    window = doubt.window.widened(thresholds.skew + doubt.skew)
    usable = {
        each.period: each
        for each in doubt.lists
        if each.period and _can_prove_absence(each, doubt, window, thresholds)
    }
    if not cover(usable, window):
        return None
    return PaymentResolved(evidence=_cite_lists(list(usable.values())))


def _can_prove_absence(
    evidence: ListEvidence, doubt: Doubt, window: Period, thresholds: Thresholds
) -> bool:
    if not evidence.complete or evidence.ask_time is None:
        return False
    if thresholds.listed_until(evidence.ask_time) - doubt.skew < window.end:
        return False  # It was asked for so soon that it may not show the payment yet.
    if doubt.skew_time is None:
        return True
    # A skew shows only where it exceeds an answer's round trip, so one slow answer can hide it.
    # The clocks must therefore have agreed over several answers.
    return evidence.ask_time >= doubt.skew_time + thresholds.clocks_trusted_after


class EvidenceRule(NamedTuple):
    rule: Callable[[Doubt, Thresholds], PaymentResolved | None]
    settled: bool
    kind: facts.EvidenceKind.ValueType
    summary: str


# fmt: off
EVIDENCE_RULES = (
    EvidenceRule(_booked, True, facts.EVIDENCE_KIND_ENTRY_BOOKED,
        "camt.054 says that the entry is booked"),
    EvidenceRule(_listed, True, facts.EVIDENCE_KIND_LISTED,
        "it is in the entry list or the clearing file"),
    EvidenceRule(_rejected, False, facts.EVIDENCE_KIND_ENTRY_REJECTED,
        "camt.054 gives a rejection code, and only one copy was sent"),
    EvidenceRule(_absent, False, facts.EVIDENCE_KIND_ABSENT,
        "it is absent from complete entry lists of its whole window, asked for after it closed"),
)
# fmt: on


def _answers_about_it(doubt: Doubt) -> list[QueryAnswered]:
    return [each for each in doubt.answers if each.entry.rail_reference == doubt.reference]


def _cite_answer(answer: QueryAnswered) -> Evidence:
    return Evidence(message_hashes=[answer.message.hash])


def _cite_lists(lists: Sequence[ListEvidence]) -> Evidence:
    return Evidence(
        message_hashes=[each.message_hash for each in lists if each.message_hash],
        file_hashes=[each.file_hash for each in lists],
    )
