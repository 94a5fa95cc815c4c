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
    """An INDETERMINATE payment, with all that has been heard of it."""

    payment_id: str
    counterparty: int
    reference: str
    copy_count: int
    doubt_time: datetime
    window: Period
    """When it could settle, by our clock."""
    bracket: Period | None = None
    """The window and its margins, widened to the nearest balance or midnight on each side."""
    skew: timedelta = timedelta()
    """The worst clock skew measured since just before the window, if that is past the margin."""
    skew_time: datetime | None = None
    """The last time that such a skew was measured, by whichever of our clocks is ahead."""
    escalated: bool = False
    trace: bytes = b""
    attempts: Attempts = field(default_factory=Attempts)
    answers: list[QueryAnswered] = field(default_factory=list)
    sightings: list[ListEvidence] = field(default_factory=list)


def conclude(doubt: Doubt, thresholds: Thresholds) -> PaymentResolved | None:
    """By the first row that applies. Anything else, admi.002 and silence included, is nothing."""
    for rule, settled, kind, summary in TABLE:
        if resolved := rule(doubt, thresholds):
            resolved.payment_id, resolved.settled = doubt.payment_id, settled
            resolved.evidence.kind, resolved.evidence.summary = kind, summary
            return resolved
    return None


def _booked(doubt: Doubt, _: Thresholds) -> PaymentResolved | None:
    for answer in _entries(doubt):
        if answer.entry.booked:
            time = answer.entry.settle_time if answer.entry.HasField("settle_time") else None
            return PaymentResolved(evidence=_citing(answer), settle_time=time)
    return None


def _listed(doubt: Doubt, _: Thresholds) -> PaymentResolved | None:
    listings = [each for each in doubt.sightings if each.listed]
    return PaymentResolved(evidence=_citing_files(listings[:1])) if listings else None


def _rejected(doubt: Doubt, _: Thresholds) -> PaymentResolved | None:
    if doubt.copy_count > 1:  # The rejection may be of one copy, and the other have settled.
        return None
    for answer in _entries(doubt):
        # The same field can carry an error of the query itself.
        if (code := answer.entry.reason_code) in SPI_REASONS:
            return PaymentResolved(evidence=_citing(answer), reason_code=code)
    return None


def _absent(doubt: Doubt, thresholds: Thresholds) -> PaymentResolved | None:
    if doubt.counterparty != COUNTERPARTY_PIX:  # A boleto fails only by a confirmed cancellation.
        return None
    window = doubt.window.widened(thresholds.skew + doubt.skew)
    lists = {
        each.period: each
        for each in doubt.sightings
        if each.complete and each.period and each.ask_time
        if thresholds.listed_until(each.ask_time) - doubt.skew >= window.end
        # One answer can miss a skew, if it is slow. Those of a longer while cannot all do so.
        if doubt.skew_time is None or each.ask_time >= doubt.skew_time + thresholds.steady_after
    }
    if not cover(lists, window):
        return None
    return PaymentResolved(evidence=_citing_files(list(lists.values())))


class Row(NamedTuple):
    rule: Callable[[Doubt, Thresholds], PaymentResolved | None]
    settled: bool
    kind: facts.EvidenceKind.ValueType
    summary: str


# fmt: off
TABLE = (
    Row(_booked, True, facts.EVIDENCE_KIND_ENTRY_BOOKED,
        "camt.054 says that the entry is booked"),
    Row(_listed, True, facts.EVIDENCE_KIND_LISTED,
        "it is in the entry list or the clearing file"),
    Row(_rejected, False, facts.EVIDENCE_KIND_ENTRY_REJECTED,
        "camt.054 gives a rejection code, and only one copy was sent"),
    Row(_absent, False, facts.EVIDENCE_KIND_ABSENT,
        "it is absent from complete entry lists of its whole window, asked for after it closed"),
)
# fmt: on


def _entries(doubt: Doubt) -> list[QueryAnswered]:
    return [each for each in doubt.answers if each.entry.rail_reference == doubt.reference]


def _citing(answer: QueryAnswered) -> Evidence:
    return Evidence(message_hashes=[answer.message.hash])


def _citing_files(sightings: Sequence[ListEvidence]) -> Evidence:
    return Evidence(
        message_hashes=[each.message_hash for each in sightings if each.message_hash],
        file_hashes=[each.file_hash for each in sightings],
    )
