"""Where a charge stands.

No fact says that a charge was paid, or freed. That follows from the Pix that took it, so however
that Pix ends (by a verdict, by proof, after a restore), its charge cannot disagree.
"""

from datetime import UTC, datetime, timedelta

from lastro.brasilia import end_of
from lastro.payments import due_dates
from lastro.payments.due_dates import BusinessDays
from lastro.payments.states import BLOCKED, SETTLED, State, outcome_of
from lastro.payments.v1 import charge_resources_pb2 as pb
from lastro.payments.v1 import resources_pb2 as payments
from lastro_payments.domain.charges.aggregates import Charge
from lastro_payments.domain.payment import Payment
from lastro_runtime.domain import UnitOfWork

NOT_YET_THE_PAYEES = (SETTLED, BLOCKED)
"""The states of a Pix that has settled, and whose money its payee cannot use yet."""
_BY_OUTCOME = {
    payments.OUTCOME_PENDING: pb.CHARGE_STATE_BEING_PAID,
    payments.OUTCOME_SUCCEEDED: pb.CHARGE_STATE_PAID,
    payments.OUTCOME_FAILED: pb.CHARGE_STATE_ACTIVE,
}
"""The state of a charge, by the outcome of the last Pix that took it."""


def state_of(charge: Charge, its_payment: object) -> pb.ChargeState.ValueType:
    """`its_payment` is the state at `charge.payment_id`, or None if that is not known."""
    if not charge.payment_id:
        return charge.issued.state
    if not isinstance(its_payment, Payment):
        return pb.CHARGE_STATE_BEING_PAID
    return _BY_OUTCOME[outcome_of(its_payment.state)]


def state_for_payee(payment_state: State) -> pb.ChargeState.ValueType:
    """A shop that sees PAID hands its goods over, so it sees that only once it has the money."""
    if payment_state in NOT_YET_THE_PAYEES:
        return pb.CHARGE_STATE_BEING_PAID
    return _BY_OUTCOME[outcome_of(payment_state)]


def state_in(unit: UnitOfWork[object], charge: Charge) -> pb.ChargeState.ValueType:
    """A command names the Pix that had the charge when the command was built.

    If another has it now, that one took it a moment ago, and the charge counts as being paid.
    """
    is_named = charge.payment_id and charge.payment_id in unit
    return state_of(charge, unit[charge.payment_id] if is_named else None)


def name_of(state: pb.ChargeState.ValueType) -> str:
    return pb.ChargeState.Name(state).removeprefix("CHARGE_STATE_")


def expire_time(issued: pb.Charge, calendar: BusinessDays) -> datetime:
    if issued.kind == pb.CHARGE_KIND_DUE_DATE:
        return end_of(due_dates.last_day(issued.terms, calendar))
    return issued.create_time.ToDatetime(UTC) + timedelta(seconds=issued.terms.lifetime_seconds)
