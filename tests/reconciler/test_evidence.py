"""The evidence table, row by row, and what is asked on the way to it."""

from datetime import UTC, datetime, timedelta

import pytest

from lastro.payments.v1.facts_pb2 import ContaPiEntry, QueryAnswered
from lastro.payments.v1.resources_pb2 import MessageRef
from lastro.reconciler.v1 import facts_pb2 as facts
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_BOLETO, COUNTERPARTY_PIX
from lastro_reconciler.domain.evidence import Doubt, ListEvidence, conclude
from lastro_reconciler.domain.periods import Period
from lastro_reconciler.domain.questions import needs_a_person, plan
from lastro_reconciler.domain.thresholds import Attempts, Thresholds
from lastro_reconciler.settings import ReconcilerSettings

THRESHOLDS = Thresholds.of(ReconcilerSettings.model_construct())
DAY = 86_400


def at(seconds):
    """From noon in Brasília, when the payment was sent."""
    return datetime(2026, 3, 2, 15, tzinfo=UTC) + timedelta(seconds=seconds)


def between(start, end):
    return Period(at(start), at(end))


def doubt(**fields):
    known = {"payment_id": "p", "counterparty": COUNTERPARTY_PIX, "reference": "E1"}
    return Doubt(
        **known | {"copy_count": 1, "doubt_time": at(20), "window": between(0, 40)} | fields
    )


def entry(reference="E1", **fields):
    found = ContaPiEntry(rail_reference=reference, **fields)
    return QueryAnswered(message=MessageRef(hash="camt.054"), entry=found)


def without_it(start=-10, end=50, asked=200, complete=True):
    return ListEvidence(
        False, f"file {start}", "camt.052", between(start, end), at(asked), complete
    )


LISTED = ListEvidence(True, "file")


@pytest.mark.parametrize(
    ("heard", "settled", "kind"),
    [
        ({"answers": [entry(booked=True)]}, True, facts.EVIDENCE_KIND_ENTRY_BOOKED),
        ({"lists": [LISTED]}, True, facts.EVIDENCE_KIND_LISTED),
        ({"answers": [entry(reason_code="AB03")]}, False, facts.EVIDENCE_KIND_ENTRY_REJECTED),
        ({"lists": [without_it()]}, False, facts.EVIDENCE_KIND_ABSENT),
        ({"lists": [without_it()], "copy_count": 2}, False, facts.EVIDENCE_KIND_ABSENT),
        (
            {"lists": [without_it(end=20), without_it(start=20)]},
            False,
            facts.EVIDENCE_KIND_ABSENT,
        ),
        (
            {"lists": [without_it(), LISTED], "answers": [entry(reason_code="FF08")]},
            True,
            facts.EVIDENCE_KIND_LISTED,
        ),
    ],
)
def test_each_row_of_the_table_concludes_and_cites_its_evidence(heard, settled, kind):
    resolved = conclude(doubt(**heard), THRESHOLDS)
    assert (resolved.payment_id, resolved.settled, resolved.evidence.kind) == ("p", settled, kind)
    assert resolved.evidence.message_hashes or resolved.evidence.file_hashes


NOTHING = {
    "silence": {},
    "admi.002": {"answers": [QueryAnswered(refusal="not found")]},
    "INFO without a code": {"answers": [entry()]},
    "INFO with a code that is no rejection": {"answers": [entry(reason_code="ZZ99")]},
    "another payment's entry": {"answers": [entry("E2", booked=True)]},
    "a rejection of one of two copies": {"answers": [entry(reason_code="AB03")], "copy_count": 2},
    "a list that does not add up": {"lists": [without_it(complete=False)]},
    "a list asked for within its lag": {"lists": [without_it(asked=100)]},
    "a list that starts within the skew": {"lists": [without_it(start=-1)]},
    "a list that ends within the skew": {"lists": [without_it(end=41)]},
    "a list asked for under a wrong clock": {"lists": [without_it()], "skew_time": at(100)},
    "a list that starts within a measured skew": {
        "lists": [without_it(end=100)],
        "skew": timedelta(seconds=9),
    },
    "a list that ends within a measured skew": {
        "lists": [without_it(start=-100)],
        "skew": timedelta(seconds=9),
    },
    "a list asked for within a measured skew of its lag": {
        "lists": [without_it(start=-100, end=100, asked=115)],
        "skew": timedelta(seconds=9),
    },
    "lists with a gap": {"lists": [without_it(end=20), without_it(start=21)]},
    "a boleto's absence": {"lists": [without_it()], "counterparty": COUNTERPARTY_BOLETO},
}


@pytest.mark.parametrize("heard", NOTHING.values(), ids=NOTHING)
def test_anything_else_proves_nothing(heard):
    assert conclude(doubt(**heard), THRESHOLDS) is None


def test_a_payment_is_first_asked_about_at_the_schemes_limit_and_then_ever_less_often():
    asked, attempts = [], Attempts()
    for second in range(20, 2000):
        if plan([doubt(attempts=attempts)], THRESHOLDS, at(second)).references:
            asked.append(second)
            attempts = Attempts(attempts.total + 1, at(second))
    assert asked == [40, 50, 70, 110, 190, 350, 670, 1270, 1870]


def test_a_crowd_gets_one_list_instead_of_a_query_each():
    crowd = [doubt(reference=f"E{n}", list_period=between(-10 + n, 50 + n)) for n in range(11)]
    assert plan(crowd, THRESHOLDS, at(200)) == ([], [between(-10, 60)])
    assert len(plan(crowd[:10], THRESHOLDS, at(200)).references) == 10


def test_a_long_window_is_listed_a_day_at_a_time_and_only_after_it_has_closed():
    long = doubt(window=between(0, DAY), list_period=between(-10, DAY + 10))
    assert plan([long], THRESHOLDS, at(DAY)) == (["E1"], [])
    midnight = DAY // 2
    periods = [between(-10, midnight), between(midnight, DAY + 10)]
    assert plan([long], THRESHOLDS, at(DAY + 100)).periods == periods


def test_nobody_is_called_while_a_payment_can_still_settle():
    long = doubt(window=between(0, DAY))
    assert not needs_a_person(long, THRESHOLDS, at(DAY))
    assert needs_a_person(long, THRESHOLDS, at(DAY + 900))
