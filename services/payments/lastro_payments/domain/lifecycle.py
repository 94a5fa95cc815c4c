"""Every way that a payment can change state. A return takes the same rows as a payment.

A row reads `(state, event): (next state, what the ledger must do)`.
"""

from collections.abc import Mapping

from lastro.payments import events as on
from lastro.payments import ledger_actions as ledger
from lastro.payments.events import Event
from lastro.payments.ledger_actions import LedgerAction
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


class Lifecycle(Machine[State, Event]):
    def __init__(self, rows: Mapping[tuple[State, Event], tuple[State, LedgerAction]]) -> None:
        super().__init__({key: next_state for key, (next_state, _) in rows.items()})
        self._ledger_actions = {key: action for key, (_, action) in rows.items()}

    def ledger_action(self, state: State, event: Event) -> LedgerAction:
        return self._ledger_actions[state, event]


OUTBOUND = Lifecycle(
    {
        (NEW, on.REQUESTED): (INITIATED, ledger.NONE),
        (INITIATED, on.CHECKS_PASSED): (VALIDATED, ledger.HOLD),
        (INITIATED, on.DEFERRED): (SCHEDULED, ledger.NONE),
        (SCHEDULED, on.CHECKS_PASSED): (VALIDATED, ledger.HOLD),
        (SCHEDULED, on.CHECKS_FAILED): (REJECTED, ledger.NONE),
        (SCHEDULED, on.EXPIRED): (REJECTED, ledger.NONE),
        (SCHEDULED, on.WITHDRAWN): (CANCELLED, ledger.NONE),
        (VALIDATED, on.HOLD_PLACED): (RESERVED, ledger.NONE),
        # A ledger restored from a backup may have lost its refusal, and placed the hold since.
        (VALIDATED, on.HOLD_REFUSED): (REJECTED, ledger.RELEASE_IF_HELD),
        (VALIDATED, on.EXPIRED): (REJECTED, ledger.RELEASE),
        (RESERVED, on.ORDER_SENT): (SENT, ledger.NONE),
        (RESERVED, on.SETTLED_ON_US): (SETTLED, ledger.CAPTURE),
        (RESERVED, on.CHECKS_FAILED): (REJECTED, ledger.RELEASE),
        (RESERVED, on.EXPIRED): (REJECTED, ledger.RELEASE),
        # A log restored from a backup may have lost the fact that the order was sent.
        (NEW, on.HISTORY_LOST): (INDETERMINATE, ledger.NONE),
        (SCHEDULED, on.HISTORY_LOST): (INDETERMINATE, ledger.NONE),
        (VALIDATED, on.HISTORY_LOST): (INDETERMINATE, ledger.NONE),
        (RESERVED, on.HISTORY_LOST): (INDETERMINATE, ledger.NONE),
        # The order may have left, so from here on no row lets a clock end the payment.
        (SENT, on.SETTLEMENT_REPORTED): (SETTLED, ledger.CAPTURE),
        (SENT, on.REJECTION_REPORTED): (REJECTED, ledger.RELEASE),
        (SENT, on.VERDICT_OVERDUE): (INDETERMINATE, ledger.NONE),
        (INDETERMINATE, on.SETTLEMENT_REPORTED): (SETTLED, ledger.CAPTURE),
        (INDETERMINATE, on.REJECTION_REPORTED): (REJECTED, ledger.RELEASE),
        (INDETERMINATE, on.SETTLEMENT_PROVED): (SETTLED, ledger.CAPTURE),
        (INDETERMINATE, on.REJECTION_PROVED): (REJECTED, ledger.RELEASE),
        (SETTLED, on.PART_RETURNED): (PARTIALLY_RETURNED, ledger.NONE),
        (SETTLED, on.ALL_RETURNED): (RETURNED, ledger.NONE),
        (PARTIALLY_RETURNED, on.PART_RETURNED): (PARTIALLY_RETURNED, ledger.NONE),
        (PARTIALLY_RETURNED, on.ALL_RETURNED): (RETURNED, ledger.NONE),
    }
)

INBOUND = Lifecycle(
    {
        (NEW, on.ORDER_RECEIVED): (RECEIVED, ledger.NONE),
        (RECEIVED, on.CHECKS_PASSED): (ACCEPTED, ledger.NONE),
        (RECEIVED, on.CHECKS_FAILED): (REJECTED, ledger.NONE),
        (RECEIVED, on.REJECTION_REPORTED): (REJECTED, ledger.NONE),
        # Accepting is not settling: the SPI can still reject, so nothing is credited yet.
        (ACCEPTED, on.SETTLEMENT_REPORTED): (SETTLED, ledger.CREDIT),
        (ACCEPTED, on.SETTLED_ON_US): (SETTLED, ledger.CREDIT),
        (ACCEPTED, on.REJECTION_REPORTED): (REJECTED, ledger.NONE),
        (ACCEPTED, on.VERDICT_OVERDUE): (INDETERMINATE, ledger.NONE),
        (INDETERMINATE, on.SETTLEMENT_REPORTED): (SETTLED, ledger.CREDIT),
        (INDETERMINATE, on.REJECTION_REPORTED): (REJECTED, ledger.NONE),
        (INDETERMINATE, on.SETTLEMENT_PROVED): (SETTLED, ledger.CREDIT),
        (INDETERMINATE, on.REJECTION_PROVED): (REJECTED, ledger.NONE),
        (SETTLED, on.CREDIT_POSTED): (CREDITED, ledger.NONE),
        (SETTLED, on.CREDIT_BLOCKED): (BLOCKED, ledger.NONE),
        (BLOCKED, on.BLOCK_RELEASED): (CREDITED, ledger.RELEASE),
        (BLOCKED, on.ALL_RETURNED): (RETURNED, ledger.NONE),
        # A restore lost the payment, and the ledger still has its money under a block.
        (NEW, on.HISTORY_LOST): (BLOCKED, ledger.NONE),
        (CREDITED, on.PART_RETURNED): (PARTIALLY_RETURNED, ledger.NONE),
        (CREDITED, on.ALL_RETURNED): (RETURNED, ledger.NONE),
        (PARTIALLY_RETURNED, on.PART_RETURNED): (PARTIALLY_RETURNED, ledger.NONE),
        (PARTIALLY_RETURNED, on.ALL_RETURNED): (RETURNED, ledger.NONE),
    }
)

# The clearing house asks nothing of us before it sends a boleto's payment back.
SENT_BACK = Lifecycle(
    {
        (NEW, on.ORDER_RECEIVED): (RECEIVED, ledger.NONE),
        (RECEIVED, on.SETTLEMENT_REPORTED): (SETTLED, ledger.REVERSE),
        (SETTLED, on.CREDIT_POSTED): (CREDITED, ledger.NONE),
    }
)

MACHINES = {
    (RAIL_PIX, DIRECTION_OUT): OUTBOUND,
    (RAIL_PIX, DIRECTION_IN): INBOUND,
    (RAIL_BOLETO, DIRECTION_OUT): OUTBOUND,
    (RAIL_BOLETO, DIRECTION_IN): SENT_BACK,
}
