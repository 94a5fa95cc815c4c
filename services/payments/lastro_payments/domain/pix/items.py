"""What a message of the SPI says about one payment, once it is known which payment that is."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from lastro.payments.v1.resources_pb2 import MessageRef
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.pix.receiving import IncomingOrder
from lastro_payments.domain.verdicts import Verdict


class OrderItem(NamedTuple):
    payment_id: str
    cause: str
    message: MessageRef
    order: IncomingOrder
    screened: Payment | None
    """The payment to record, with our answer. None if it is recorded, and the order a duplicate."""


class VerdictItem(NamedTuple):
    payment_id: str
    cause: str
    message: MessageRef
    verdict: Verdict
    related_keys: Sequence[str]
    """The other keys that the payment's end may write to."""


PaymentItem: TypeAlias = OrderItem | VerdictItem
