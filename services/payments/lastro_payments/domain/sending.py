"""A payment on its way out, up to the moment when it may have left."""

from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from lastro.accounts.errors import HoldExists
from lastro.errors import InvalidRequest, Refusal
from lastro.payments import events as on
from lastro.payments import states
from lastro.payments.errors import (
    NotCancellable,
    PixLimitExceeded,
    RequestLost,
    ResolutionNotFound,
    SameAccount,
)
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.domain import verdicts
from lastro_payments.domain.endings import reject
from lastro_payments.domain.payment import Payment, predates_restore, transition
from lastro_payments.domain.pix import limits
from lastro_payments.domain.rules import SCHEDULE_GRACE, SCHEDULE_HORIZON, PaymentRules
from lastro_payments.domain.screening import number_of
from lastro_runtime.domain import UnitOfWork


class Resolution(Struct, frozen=True, tag=True):
    """A key's owner, as the payer was shown it."""

    pix: pb.PixDetails
    expire_time: datetime
    used: bool = False


def initiate(unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules) -> None:
    if payment.on_us and number_of(payment.pix.payer) == number_of(payment.pix.payee):
        raise SameAccount
    require_new(unit, payment.payment_id)
    payment = transition(unit, payment, on.REQUESTED)
    if not payment.is_scheduled:
        unit.record(payment.account_id, limits.require_room(unit, payment, rules))
        transition(unit, payment, on.CHECKS_PASSED)
    elif unit.now < run_time(payment) <= unit.now + SCHEDULE_HORIZON:
        limits.require_single(unit, payment, rules)
        transition(unit, payment, on.DEFERRED)
    else:
        raise InvalidRequest("schedule_time must be in the future, and within two years")


def require_new(unit: UnitOfWork[Any], payment_id: str) -> None:
    if isinstance(taken := unit[payment_id], Payment) and taken.adopted:
        raise RequestLost(payment_id=payment_id)
    if taken is not None:
        raise Refusal("this request id gives a payment id that is taken; use another")


def confirmed_payee(
    resolution: Resolution | None, end_to_end_id: str, now: datetime
) -> pb.PixDetails:
    if resolution is None or resolution.used or now > resolution.expire_time:
        raise ResolutionNotFound(end_to_end_id=end_to_end_id)
    return resolution.pix


def note_hold(unit: UnitOfWork[Any], payment: Payment) -> None:
    """One that comes after the payment expired is already being released."""
    if payment.allows(on.HOLD_PLACED):
        transition(unit, payment, on.HOLD_PLACED)


def note_no_hold(
    unit: UnitOfWork[Any], payment: Payment, code: str, detail: str, rules: PaymentRules
) -> None:
    if not payment.allows(on.HOLD_REFUSED):
        return
    if code == HoldExists.reason and must_finish(unit, payment):
        transition(unit, payment, on.HOLD_PLACED)  # It has run before, in a tail that was lost.
    elif verdicts.may_have_left(unit, payment):
        verdicts.doubt_unsent(unit, payment, rules)
    else:
        reject(unit, payment, on.HOLD_REFUSED, rules, reason_code=code, detail=detail)


def run_time(payment: Payment) -> datetime:
    return payment.order.schedule_time.ToDatetime(UTC)


def run_scheduled(unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules) -> None:
    """It counts against the limits of the day on which it runs."""
    if unit.now > run_time(payment) + SCHEDULE_GRACE:
        return expire(unit, payment, rules)
    try:
        used = limits.require_room(unit, payment, rules)
    except PixLimitExceeded as refusal:
        return _fail_check(unit, payment, refusal, rules)
    transition(unit, payment, on.CHECKS_PASSED)
    unit.record(payment.account_id, used)


def cancel(unit: UnitOfWork[Any], payment: Payment) -> None:
    if not payment.allows(on.WITHDRAWN):
        raise NotCancellable(state=states.name_of(payment.state))
    if predates_restore(unit, payment):
        raise NotCancellable(
            "it fell due before the log was restored, so it may have left", state="SCHEDULED"
        )
    transition(unit, payment, on.WITHDRAWN, reason_code="CANCELLED")


def cancel_for_closure(unit: UnitOfWork[Any], payment: Payment) -> None:
    """One that may have left is left to run, and then ends on evidence."""
    if payment.allows(on.WITHDRAWN) and not predates_restore(unit, payment):
        transition(unit, payment, on.WITHDRAWN, reason_code="ACCOUNT_CLOSED")


def stop(unit: UnitOfWork[Any], payment: Payment, refusal: Refusal, rules: PaymentRules) -> None:
    """Ends a payment whose money is held, unless it may have left."""
    if payment.state == states.RESERVED:
        _fail_check(unit, payment, refusal, rules)


def _fail_check(
    unit: UnitOfWork[Any], payment: Payment, refusal: Refusal, rules: PaymentRules
) -> None:
    if verdicts.may_have_left(unit, payment):
        verdicts.doubt_unsent(unit, payment, rules)
    else:
        code, detail = refusal.reason, refusal.message
        reject(unit, payment, on.CHECKS_FAILED, rules, reason_code=code, detail=detail)


def send_deadline(payment: Payment, rules: PaymentRules) -> datetime:
    """After this, an order would have no fair chance to settle, or would come too late."""
    sending = rules.times[payment.pix.channel].sending
    if not payment.is_scheduled:
        return payment.start_time + sending
    # No clock of the scheme runs for a scheduled order until the SPI has it.
    if payment.dispatch_time:
        return payment.dispatch_time + sending
    return max(payment.start_time + sending, run_time(payment) + SCHEDULE_GRACE)


def expire(unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules) -> None:
    """Safe only where the log proves that nothing has left."""
    if verdicts.may_have_left(unit, payment):
        verdicts.doubt_unsent(unit, payment, rules)
    else:
        reject(unit, payment, on.EXPIRED, rules, reason_code="EXPIRED")


def must_finish(unit: UnitOfWork[Any], payment: Payment) -> bool:
    """The ledger may have posted a Pix between our own customers, so after a restore it waits."""
    return payment.on_us and predates_restore(unit, payment)


def may_send(payment: Payment, now: datetime, rules: PaymentRules) -> bool:
    """Never once INDETERMINATE, so that the reconciler can rely on the count of copies."""
    return payment.state in (states.RESERVED, states.SENT) and now < send_deadline(payment, rules)


def commit_attempt(unit: UnitOfWork[Any], payment: Payment, message: pb.MessageRef) -> None:
    """Before the POST, so that no copy ever leaves uncounted."""
    if payment.state == states.RESERVED:
        transition(unit, payment, on.ORDER_SENT, message=message)
    else:
        unit.record(payment.payment_id, facts.OrderResent(message=message))
