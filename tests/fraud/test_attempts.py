"""When a case may send a refund, on the domain alone."""

from functools import partial

import pytest
from msgspec.structs import replace

from lastro.errors import Unavailable
from lastro.payments import cases, states
from lastro.payments.v1 import case_resources_pb2 as pb
from lastro.payments.v1 import resources_pb2 as payments
from lastro_payments.domain.aggregates.fraud_cases import FraudCase
from lastro_payments.domain.cases import recoveries, refunds
from lastro_payments.domain.payment import Payment
from tests.fraud.test_lifecycle import CASE, RECEIVED, Ids, pix, run


def refunding(attempt_count=0):
    """A log whose case is about to pay, and the ids of that case's attempts."""
    begin = partial(recoveries.begin_repayment, recovery_id="parent-0", refund=RECEIVED)
    log, _ = run({RECEIVED.payment_id: RECEIVED}, begin)
    log[CASE].latest.attempt_count = attempt_count
    return log, refunds.attempt_ids(log[CASE].latest)


def start(log, claimer_ids=()):
    """The case afterwards, and the refunds that were sent."""
    bank, funds = payments.BankAccount(), refunds.Funds(100)
    log, written = run(
        log, partial(refunds.start, funds=funds, bank=bank, ids=Ids(), claimer_ids=claimer_ids)
    )
    sent = {each.payment_id for *_, each in written if isinstance(each, Payment) and each.outbound}
    return log[CASE].latest, sent


def test_a_refund_that_a_restore_lost_is_not_paid_again_though_earlier_attempts_left_no_trace():
    log, ids = refunding()
    log[ids[2]] = pix(payments.DIRECTION_OUT, states.SETTLED, ids[2])

    case, sent = start(log)

    assert (case.paying_payment_id, case.attempt_count, sent) == (ids[2], 3, set())


def test_a_refund_waits_for_a_return_under_way_which_may_yet_fail():
    log, _ = refunding()
    log[RECEIVED.payment_id] = replace(RECEIVED, returning_cents=RECEIVED.amount_cents)

    with pytest.raises(Unavailable, match="a return of the contested payment"):
        start(log)


def test_a_failed_refund_is_sent_again_unless_the_rail_says_that_it_was_paid():
    log, ids = refunding(attempt_count=1)
    failed = pix(payments.DIRECTION_OUT, states.REJECTED, ids[0])
    assert start(log | {ids[0]: failed})[1] == {ids[1]}

    case, sent = start(log | {ids[0]: replace(failed, contradicted=True)})

    assert (case.state, case.problem, sent) == (cases.REFUND_FAILED, "REFUND_DISPUTED", set())
    assert case.claimed_cents == 100 and not case.HasField("retry_time")


def test_cases_that_share_a_block_pay_one_at_a_time():
    log, ids = refunding()
    other = pb.FraudCase(case_id="other-0", kind=cases.INFRACTION, state=cases.REFUNDING)
    log["other-0"] = FraudCase(other)
    assert start(log, ["other-0"])[1] == {ids[0]}

    other.paying_payment_id = "refund-0"

    with pytest.raises(Unavailable, match="another refund"):
        start(log, ["other-0"])


def test_a_refund_of_a_pix_whose_return_a_restore_lost_waits_for_an_analyst():
    log, _ = refunding()
    log[RECEIVED.payment_id] = replace(RECEIVED, state=states.RETURNED)

    case, sent = start(log)

    assert (case.state, case.problem, sent) == (cases.REFUND_FAILED, "RETURN_EXCEEDED", set())
