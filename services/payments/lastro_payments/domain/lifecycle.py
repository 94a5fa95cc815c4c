"""Every way that a payment can change state. A return takes the same rows as a payment."""

from lastro.payments import events as on
from lastro.payments.events import Event
from lastro.payments.states import (
    ACCEPTED,
    BLOCKED,
    CANCELLED,
    CREDITED,
    INDETERMINATE,
    INITIATED,
    NEW,
    PARTIALLY_RETURNED,
    RECEIVED,
    REJECTED,
    RESERVED,
    RETURNED,
    SCHEDULED,
    SENT,
    SETTLED,
    VALIDATED,
    State,
)
from lastro.payments.v1.resources_pb2 import DIRECTION_IN, DIRECTION_OUT, RAIL_BOLETO, RAIL_PIX
from lastro_runtime.domain import Machine

OUTBOUND = Machine[State, Event](
    {
        (NEW, on.REQUESTED): INITIATED,
        (INITIATED, on.CHECKS_PASSED): VALIDATED,
        (INITIATED, on.DEFERRED): SCHEDULED,
        (SCHEDULED, on.CHECKS_PASSED): VALIDATED,
        (SCHEDULED, on.CHECKS_FAILED): REJECTED,
        (SCHEDULED, on.EXPIRED): REJECTED,
        (SCHEDULED, on.WITHDRAWN): CANCELLED,
        (VALIDATED, on.HOLD_PLACED): RESERVED,
        (VALIDATED, on.HOLD_REFUSED): REJECTED,
        (VALIDATED, on.EXPIRED): REJECTED,
        (RESERVED, on.ORDER_SENT): SENT,
        (RESERVED, on.SETTLED_ON_US): SETTLED,
        (RESERVED, on.CHECKS_FAILED): REJECTED,
        (RESERVED, on.EXPIRED): REJECTED,
        # A restored log proves no absence.
        (NEW, on.HISTORY_LOST): INDETERMINATE,
        (SCHEDULED, on.HISTORY_LOST): INDETERMINATE,
        (VALIDATED, on.HISTORY_LOST): INDETERMINATE,
        (RESERVED, on.HISTORY_LOST): INDETERMINATE,
        # The order may have left, so from here on no row lets a clock end the payment.
        (SENT, on.SETTLEMENT_REPORTED): SETTLED,
        (SENT, on.REJECTION_REPORTED): REJECTED,
        (SENT, on.VERDICT_OVERDUE): INDETERMINATE,
        (INDETERMINATE, on.SETTLEMENT_REPORTED): SETTLED,
        (INDETERMINATE, on.REJECTION_REPORTED): REJECTED,
        (INDETERMINATE, on.SETTLEMENT_PROVED): SETTLED,
        (INDETERMINATE, on.REJECTION_PROVED): REJECTED,
        (SETTLED, on.PART_RETURNED): PARTIALLY_RETURNED,
        (SETTLED, on.ALL_RETURNED): RETURNED,
        (PARTIALLY_RETURNED, on.PART_RETURNED): PARTIALLY_RETURNED,
        (PARTIALLY_RETURNED, on.ALL_RETURNED): RETURNED,
    }
)

INBOUND = Machine[State, Event](
    {
        (NEW, on.ORDER_RECEIVED): RECEIVED,
        (RECEIVED, on.CHECKS_PASSED): ACCEPTED,
        (RECEIVED, on.CHECKS_FAILED): REJECTED,
        (RECEIVED, on.REJECTION_REPORTED): REJECTED,
        # Accepting is not settling: the SPI can still reject, so nothing is credited yet.
        (ACCEPTED, on.SETTLEMENT_REPORTED): SETTLED,
        (ACCEPTED, on.SETTLED_ON_US): SETTLED,
        (ACCEPTED, on.REJECTION_REPORTED): REJECTED,
        (ACCEPTED, on.VERDICT_OVERDUE): INDETERMINATE,
        (INDETERMINATE, on.SETTLEMENT_REPORTED): SETTLED,
        (INDETERMINATE, on.REJECTION_REPORTED): REJECTED,
        (INDETERMINATE, on.SETTLEMENT_PROVED): SETTLED,
        (INDETERMINATE, on.REJECTION_PROVED): REJECTED,
        (SETTLED, on.CREDIT_POSTED): CREDITED,
        (SETTLED, on.CREDIT_BLOCKED): BLOCKED,
        (BLOCKED, on.BLOCK_RELEASED): CREDITED,
        (BLOCKED, on.ALL_RETURNED): RETURNED,
        # A restore lost the payment, and the ledger still has its money under a block.
        (NEW, on.HISTORY_LOST): BLOCKED,
        (CREDITED, on.PART_RETURNED): PARTIALLY_RETURNED,
        (CREDITED, on.ALL_RETURNED): RETURNED,
        (PARTIALLY_RETURNED, on.PART_RETURNED): PARTIALLY_RETURNED,
        (PARTIALLY_RETURNED, on.ALL_RETURNED): RETURNED,
    }
)

# The clearing house asks nothing of us before it sends a boleto's payment back.
SENT_BACK = Machine[State, Event](
    {
        (NEW, on.ORDER_RECEIVED): RECEIVED,
        (RECEIVED, on.SETTLEMENT_REPORTED): SETTLED,
        (SETTLED, on.CREDIT_POSTED): CREDITED,
    }
)

MACHINES = {
    (RAIL_PIX, DIRECTION_OUT): OUTBOUND,
    (RAIL_PIX, DIRECTION_IN): INBOUND,
    (RAIL_BOLETO, DIRECTION_OUT): OUTBOUND,
    (RAIL_BOLETO, DIRECTION_IN): SENT_BACK,
}
