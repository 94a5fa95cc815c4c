"""The time limits of one Pix."""

from datetime import UTC, datetime

from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.rules import BLOCK_PERIOD, ID_LIFETIME, SCHEDULE_GRACE, PaymentRules

# An EndToEndId or a return's id is a letter, the bank's ISPB, a UTC minute and a serial number.
_ID_TIME = slice(9, 21)


def run_time(payment: Payment) -> datetime:
    """When a scheduled Pix is to start."""
    return payment.order.schedule_time.ToDatetime(UTC)


def send_deadline(payment: Payment, rules: PaymentRules) -> datetime:
    """After this, an order would have no fair chance to settle, or would come too late."""
    time_to_send = rules.times[payment.pix.channel].sending
    if not payment.is_scheduled:
        return payment.start_time + time_to_send
    # No clock of the scheme runs for a scheduled order until the SPI has it.
    if payment.dispatch_time:
        return payment.dispatch_time + time_to_send
    return max(payment.start_time + time_to_send, run_time(payment) + SCHEDULE_GRACE)


def verdict_deadline(payment: Payment, rules: PaymentRules) -> datetime:
    return payment.state_time + rules.times[payment.pix.channel].verdict


def block_deadline(payment: Payment) -> datetime | None:
    """A precautionary block runs out, except while its money is being returned."""
    return None if payment.returning_cents else payment.state_time + BLOCK_PERIOD


def settlement_deadline(payment: Payment, rules: PaymentRules) -> datetime:
    """The SPI settles nothing after this.

    For an immediate Pix, the SPI's limit counts from when the payer's bank took it. For any
    other, it counts from the last moment at which the SPI would take the payment's id.
    """
    limit = rules.times[payment.pix.channel].settlement
    if payment.order.HasField("acceptance_time"):
        return payment.order.acceptance_time.ToDatetime(UTC) + limit
    if payment.outbound and payment.pix.channel == pb.CHANNEL_PRIMARY and not payment.is_return:
        return payment.start_time + limit
    minute = payment.rail_reference[_ID_TIME]
    try:
        id_time = datetime.strptime(minute, "%Y%m%d%H%M").replace(tzinfo=UTC)
    except ValueError:  # The SPI took the id, so the time in it is at most this far ahead.
        id_time = payment.create_time + ID_LIFETIME
    return id_time + ID_LIFETIME + limit
