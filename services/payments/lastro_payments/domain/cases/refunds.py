"""Paying a refund out of a case's block, by the message that our place in the case calls for."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Protocol

from lastro.accounts.errors import BlockExceeded, BlockNotFound
from lastro.errors import Unavailable
from lastro.ids import derive_id
from lastro.payments import cases, reasons, states
from lastro.payments import events as on_payment
from lastro.payments.errors import NotReturnable, PaymentNotFound, ReturnExceeded
from lastro.payments.v1 import case_resources_pb2 as pb
from lastro.payments.v1 import resources_pb2 as payments
from lastro.payments.v1.facts_pb2 import Order
from lastro_payments.domain import outbound, transitions
from lastro_payments.domain.cases import blocking, recording
from lastro_payments.domain.cases import events as on
from lastro_payments.domain.model import PaymentsUnitOfWork, payment_at
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.pix import returns

# The DICT's reasons for refunding nothing.
NO_BALANCE = "NO_BALANCE"
ACCOUNT_CLOSURE = "ACCOUNT_CLOSURE"
# Ours.
ALREADY_RETURNED = "ALREADY_RETURNED"
REFUND_DISPUTED = "REFUND_DISPUTED"

IN_BANKS_NAME = "IPRT"
"""The SPI's purpose for the refund of a bank further down."""
MAX_AUTOMATIC_ATTEMPTS = 10

_ORDINARY_PAYMENT = "IPAY"
_BY_BANK_DETAILS = "MANU"
_FIRST_RETRY_PAUSE = timedelta(seconds=5)
_BLOCK_HAS_CHANGED = (BlockExceeded.reason, BlockNotFound.reason)
_RETURN_REASONS = {
    cases.INFRACTION: payments.RETURN_REASON_FRAUD,
    cases.THEIR_FAILURE: payments.RETURN_REASON_BANK_ERROR,
    cases.REPAYMENT: payments.RETURN_REASON_REQUESTED,
}
_DESCRIPTIONS = {
    cases.INFRACTION: "Refund of a contested Pix (MED)",
    cases.THEIR_FAILURE: "Refund of a Pix sent by a bank's failure",
    cases.REPAYMENT: "Repayment after a cancelled complaint (MED)",
}


class RailIds(Protocol):
    def new_end_to_end_id(self, moment: datetime) -> str: ...
    def new_return_id(self, moment: datetime) -> str: ...


class Funds(NamedTuple):
    """The ledger's word on the case's account, a moment ago."""

    caught_cents: int
    is_closed: bool = False


def attempt_ids(case: pb.FraudCase) -> list[str]:
    """The payment of each attempt so far, and then of the next ones, which a restore may have lost.

    They depend only on the case, so that no crash or restore can give one attempt two.
    """
    numbers = range(1, case.attempt_count + MAX_AUTOMATIC_ATTEMPTS + 1)
    return [derive_id("refund", case.case_id, str(n), beside=case.account_id) for n in numbers]


def start(
    unit: PaymentsUnitOfWork,
    case: pb.FraudCase,
    funds: Funds,
    bank: payments.BankAccount,
    ids: RailIds,
    claimer_ids: Collection[str] = (),
) -> None:
    """For a case that is REFUNDING with no payment under way.

    `bank` is our own Conta PI, and `claimer_ids` are the cases that share its block.
    """
    attempts = attempt_ids(case)
    made = [payment_at(unit, each) for each in attempts if unit[each] is not None]
    # The ledger kept what a restore took from us, though not an attempt whose hold it refused.
    if made and (number := attempts.index(made[-1].payment_id) + 1) > case.attempt_count:
        _begin_attempt(unit, case, number)
        return
    if any(each.contradicted for each in made):  # The rail says that a failed one was paid.
        fail(unit, case, REFUND_DISPUTED)
        return
    # Until the other case has followed its refund, the block's cap does not count that money.
    if any(recording.case_at(unit, each).paying_payment_id for each in claimer_ids):
        raise Unavailable("another refund is leaving the block")
    original = payment_at(unit, case.payment_id)
    # It may fail, as one of blocked money will, and must not have made the refund smaller.
    if original.returning_cents:
        raise Unavailable("a return of the contested payment is still under way")
    if not (cents := _payable_cents(unit, case, original, funds)):
        case.problem = _why_nothing(case, original, funds)
        _end(unit, case, on.NOTHING_TO_PAY)
        return
    _begin_attempt(unit, case, case.attempt_count + 1)
    if not _pays_by_return(case, original):
        _transfer(unit, case, original, cents, bank, ids.new_end_to_end_id(unit.now))
        return
    try:
        returns.send_back(
            unit,
            original,
            payment_id=case.paying_payment_id,
            return_id=ids.new_return_id(unit.now),
            amount_cents=cents,
            reason=_RETURN_REASONS[case.kind],
            description=_DESCRIPTIONS[case.kind],
            by_bank=True,
            block_reference="" if original.in_suspense else case.block_reference,
            fraud_case_id=case.case_id,
        )
    except (NotReturnable, ReturnExceeded) as refusal:  # Raised before anything is recorded.
        fail(unit, case, refusal.reason)


def fail(unit: PaymentsUnitOfWork, case: pb.FraudCase, problem: str) -> None:
    """For a refund that cannot even begin. It waits for an analyst."""
    case.paying_payment_id, case.problem = "", problem
    blocking.transition(unit, case, on.REFUND_FAILED)


def fail_for_unknown_payment(unit: PaymentsUnitOfWork, case: pb.FraudCase) -> None:
    fail(unit, case, PaymentNotFound.reason)


def follow_payment(
    unit: PaymentsUnitOfWork, case: pb.FraudCase, payment: Payment, time_scale: float
) -> None:
    """While its outcome is unknown the case waits, whatever else happens: it may have left."""
    outcome = states.outcome_of(payment.state)
    if outcome == payments.OUTCOME_PENDING:
        return
    case.paying_payment_id = ""
    if outcome == payments.OUTCOME_SUCCEEDED:
        refund = pb.FraudRefund(
            rail_reference=payment.rail_reference,
            payment_id=payment.payment_id,
            ispb=payment.other_account.ispb,
            amount_cents=payment.amount_cents,
        )
        settle(unit, case, refund)
        return
    case.problem = payment.reason_code
    if _is_worth_retrying(payment) and case.attempt_count < MAX_AUTOMATIC_ATTEMPTS:
        pause = _FIRST_RETRY_PAUSE * time_scale * 2 ** (case.attempt_count - 1)
        case.retry_time.FromDatetime(unit.now + pause)
    blocking.transition(unit, case, on.REFUND_FAILED)


def settle(unit: PaymentsUnitOfWork, case: pb.FraudCase, refund: pb.FraudRefund) -> None:
    case.refunds.append(refund)
    case.refunded_cents, case.problem = refund.amount_cents, ""
    _end(unit, case, on.REFUND_SETTLED, refund.amount_cents)


def is_retry_due(case: pb.FraudCase, now: datetime) -> bool:
    return case.HasField("retry_time") and now >= case.retry_time.ToDatetime(UTC)


def retry(unit: PaymentsUnitOfWork, case: pb.FraudCase, event: on.Event = on.RETRY_DUE) -> None:
    case.ClearField("retry_time")
    blocking.transition(unit, case, event)


def give_up(unit: PaymentsUnitOfWork, case: pb.FraudCase) -> None:
    case.ClearField("retry_time")
    _end(unit, case, on.DISAGREED)


def _begin_attempt(unit: PaymentsUnitOfWork, case: pb.FraudCase, number: int) -> None:
    case.paying_payment_id, case.attempt_count = attempt_ids(case)[number - 1], number
    recording.update(unit, case, on.REFUND_STARTED)


def _end(
    unit: PaymentsUnitOfWork, case: pb.FraudCase, event: on.Event, refunded_cents: int = 0
) -> None:
    if case.dict_refund_id:
        case.owed_call = pb.FRAUD_CASE_CALL_CLOSE_REFUND
    blocking.transition(unit, case, event, refunded_cents)


def _pays_by_return(case: pb.FraudCase, original: Payment) -> bool:
    """A return cannot be returned, and a bank further down does not pay whoever paid it."""
    return not original.is_return and not case.HasField("refund_account")


def _payable_cents(
    unit: PaymentsUnitOfWork, case: pb.FraudCase, original: Payment, funds: Funds
) -> int:
    block = blocking.block_of(unit, case.account_id, case.block_reference)
    cents = min(case.requested_cents, case.amount_cents, block.amount_cents)
    if _pays_by_return(case, original):
        cents = min(cents, original.returnable_cents)
        if original.in_suspense:  # The money never reached the account, and is still ours to send.
            return cents
    return min(cents, funds.caught_cents)


def _why_nothing(case: pb.FraudCase, original: Payment, funds: Funds) -> str:
    if _pays_by_return(case, original) and not original.returnable_cents:
        return ALREADY_RETURNED
    return ACCOUNT_CLOSURE if funds.is_closed else NO_BALANCE


def _transfer(
    unit: PaymentsUnitOfWork,
    case: pb.FraudCase,
    original: Payment,
    cents: int,
    bank: payments.BankAccount,
    end_to_end_id: str,
) -> None:
    """Either way it is the customer's account that is debited."""
    pix = payments.PixDetails(end_to_end_id=end_to_end_id, initiation_form=_BY_BANK_DETAILS)
    if case.HasField("refund_account"):
        payer, payee = bank, case.refund_account
        pix.purpose, pix.root_reference = IN_BANKS_NAME, case.root_reference
    else:
        payer, payee = original.pix.payee, original.pix.payer
        pix.purpose = _ORDINARY_PAYMENT
    pix.payer.CopyFrom(payer)
    pix.payee.CopyFrom(payee)
    if not (on_us := payee.ispb == bank.ispb):
        pix.channel = payments.CHANNEL_PRIMARY
    payment = Payment(
        payment_id=case.paying_payment_id,
        account_id=case.account_id,
        amount_cents=cents,
        direction=payments.DIRECTION_OUT,
        rail_reference=end_to_end_id,
        order=Order(description=_DESCRIPTIONS[case.kind], pix=pix, fraud_case_id=case.case_id),
        on_us=on_us,
        by_bank=True,
        block_reference=case.block_reference,
    )
    transitions.transition(unit, outbound.begin(unit, payment), on_payment.CHECKS_PASSED)


def _is_worth_retrying(failed: Payment) -> bool:
    """Never if the rail disputes the failure, since the refund may then have been paid."""
    if failed.contradicted:
        return False
    code = failed.reason_code
    return code in _BLOCK_HAS_CHANGED or reasons.explain(code).worth_retrying
