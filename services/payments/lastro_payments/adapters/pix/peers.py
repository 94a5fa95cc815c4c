"""The other replicas of payments, with which this one shares the SPI's channels."""

from collections.abc import Sequence
from datetime import UTC

import structlog
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from lastro.errors import LastroError, Transient
from lastro.ids import partition_of
from lastro.payments.v1 import peers_pb2 as pb
from lastro.payments.v1.facts_pb2 import Order
from lastro.payments.v1.resources_pb2 import Channel
from lastro_payments.adapters.pix.channel import EchoReply
from lastro_payments.domain.pix.items import OrderItem, PaymentItem, VerdictItem
from lastro_payments.domain.pix.receiving import IncomingOrder
from lastro_payments.domain.verdicts import Verdict
from lastro_runtime.rpc.replicas import Replicas
from lastro_runtime.scheduling.ownership import LEADER_PARTITION

PEERS_SERVICE = pb.DESCRIPTOR.services_by_name["PeersService"]

_APPLY_SPI_ITEMS = PEERS_SERVICE.methods_by_name["ApplySpiItems"]
_REPORT_CHANNEL_EVENT = PEERS_SERVICE.methods_by_name["ReportChannelEvent"]
_COUNT_STREAMS = PEERS_SERVICE.methods_by_name["CountStreams"]
_MAX_ITEMS = 1_000
_COUNT_SECONDS = 1

logger = structlog.get_logger()


class Peers:
    def __init__(self, replicas: Replicas) -> None:
        self._replicas = replicas

    async def apply(self, items: Sequence[PaymentItem]) -> bool:
        """Gives one owner its items. False if it may not have committed them all."""
        partition = partition_of(items[0].payment_id)
        for start in range(0, len(items), _MAX_ITEMS):
            request = pb.ApplySpiItemsRequest()
            for item in items[start : start + _MAX_ITEMS]:
                _write_item(item, request.items.add())
            if not await self._tell_owner(partition, _APPLY_SPI_ITEMS, request):
                return False
        return True

    async def tell_leader(self, channel: Channel.ValueType, echo: EchoReply | None) -> bool:
        """Of a reply to an echo or, without one, of a failure. False if no other replica heard."""
        request = pb.ReportChannelEventRequest(channel=channel)
        if echo:
            request.echo_data = echo.data
            request.echo_scheme_time.FromDatetime(echo.scheme_time)
        return await self._tell_owner(LEADER_PARTITION, _REPORT_CHANNEL_EVENT, request)

    async def count_streams(self, channel: Channel.ValueType) -> int:
        """Of the other replicas that answer."""
        request = pb.CountStreamsRequest(channel=channel)
        answers = await self._replicas.ask_other_owners(_COUNT_STREAMS, request, _COUNT_SECONDS)
        return sum(answer.stream_count for answer in answers.values())

    async def _tell_owner(self, partition: int, method: MethodDescriptor, request: Message) -> bool:
        try:
            return await self._replicas.call_owner(partition, method, request) is not None
        except Transient:  # It may be stopping, or cut off from a database that we can reach.
            return False
        except LastroError as error:  # No fault of another replica may stop a stream.
            logger.error("another replica refused a call", method=method.name, error=str(error))
            return False


def read_item(item: pb.ApplySpiItemsRequest.Item) -> PaymentItem:
    scheme_time = item.scheme_time.ToDatetime(UTC)
    if item.HasField("verdict"):
        said = item.verdict
        verdict = Verdict(
            rail_reference=item.rail_reference,
            direction=said.direction,
            settled=said.settled,
            message=item.message,
            scheme_time=scheme_time,
            reason_code=said.reason_code,
            detail=said.detail,
        )
        return VerdictItem(item.payment_id, item.cause, item.message, verdict, said.related_keys)

    asked = item.order
    details = Order.FromString(asked.order)
    order = IncomingOrder(
        item.rail_reference, asked.amount_cents, details, item.message, scheme_time
    )
    screened = None
    if not asked.duplicate:
        screened = order.payment(
            asked.account_id, asked.original_payment_id, asked.reject_code, asked.precautionary
        )
    return OrderItem(item.payment_id, item.cause, item.message, order, screened)


def _write_item(item: PaymentItem, into: pb.ApplySpiItemsRequest.Item) -> None:
    into.payment_id, into.cause = item.payment_id, item.cause
    into.message.CopyFrom(item.message)
    content = item.verdict if isinstance(item, VerdictItem) else item.order
    into.rail_reference = content.rail_reference
    if content.scheme_time:
        into.scheme_time.FromDatetime(content.scheme_time)

    if isinstance(item, VerdictItem):
        into.verdict.related_keys.extend(item.related_keys)
        into.verdict.direction = item.verdict.direction
        into.verdict.settled = item.verdict.settled
        into.verdict.reason_code = item.verdict.reason_code
        into.verdict.detail = item.verdict.detail
    elif (payment := item.screened) is None:
        into.order.duplicate = True
    else:
        into.order.account_id = payment.account_id
        into.order.original_payment_id = payment.original_id
        into.order.amount_cents = payment.amount_cents
        into.order.order = payment.order.SerializeToString()
        into.order.reject_code = payment.reject_code
        into.order.precautionary = payment.precautionary
