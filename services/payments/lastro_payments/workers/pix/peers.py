"""PeersService: the channel work that other replicas hand to this one."""

from collections.abc import Mapping
from datetime import UTC

from lastro.errors import InvalidRequest
from lastro.payments.v1 import peers_pb2 as pb
from lastro.payments.v1.resources_pb2 import Channel
from lastro_payments.adapters.pix.channel import EchoReply, SpiChannel
from lastro_payments.adapters.pix.peers import read_item
from lastro_payments.workers.pix.breaker import Breaker
from lastro_payments.workers.pix.inbox import Inbox
from lastro_runtime.domain import CallContext


class PeersApi:
    def __init__(
        self,
        inbox: Inbox,
        spi_channels: Mapping[Channel.ValueType, SpiChannel],
        breakers: Mapping[Channel.ValueType, Breaker],
    ) -> None:
        self._inbox = inbox
        self._spi_channels = spi_channels
        self._breakers = breakers

    async def apply_spi_items(
        self, request: pb.ApplySpiItemsRequest, _: CallContext
    ) -> pb.ApplySpiItemsResponse:
        await self._inbox.apply([read_item(item) for item in request.items])
        return pb.ApplySpiItemsResponse()

    async def report_channel_event(
        self, request: pb.ReportChannelEventRequest, _: CallContext
    ) -> pb.ReportChannelEventResponse:
        breaker = self._breakers[self._known(request.channel)]
        if request.echo_data:
            breaker.note_echo(
                EchoReply(request.echo_data, request.echo_scheme_time.ToDatetime(UTC))
            )
        else:
            breaker.note_failure()
        return pb.ReportChannelEventResponse()

    async def count_streams(
        self, request: pb.CountStreamsRequest, _: CallContext
    ) -> pb.CountStreamsResponse:
        spi_channel = self._spi_channels[self._known(request.channel)]
        return pb.CountStreamsResponse(stream_count=spi_channel.stream_count)

    def _known(self, channel: Channel.ValueType) -> Channel.ValueType:
        if channel not in self._spi_channels:
            raise InvalidRequest("name the primary channel or the secondary")
        return channel
