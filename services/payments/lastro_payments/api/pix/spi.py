"""SpiService: the bank's own dealings with the SPI."""

from collections.abc import Mapping
from datetime import timedelta

from google.protobuf.message import Message

from lastro.errors import InvalidRequest
from lastro.ids import derive_id
from lastro.payments.errors import MessageNotFound, OperationNotFound
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import spi_pb2 as pb
from lastro.payments.v1.resources_pb2 import Channel, MessageRef
from lastro.tax_ids import clean_tax_id
from lastro_payments.adapters.pix.channel import SpiChannel
from lastro_payments.adapters.pix.peers import Peers
from lastro_payments.api.commands import command_rpc
from lastro_payments.domain.aggregates.operations import SpiOperation
from lastro_payments.domain.model import PaymentCommand
from lastro_payments.store import messages, spi_reports
from lastro_payments.store.channels import ChannelHealth
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.clock import Clock
from lastro_runtime.domain import CallContext, Command, Record
from lastro_runtime.rpc.paging import Int64, Text, decode_token, encode_token, page_size
from lastro_runtime.rpc.validation import read_time

# The scheme's limits, in seconds, by interval and percentile.
_TIMING_LIMITS: dict[str, dict[int, float]] = {
    "order_to_message": {50: 0.9, 95: 1.5},
    "order_to_answer": {50: 1.4, 95: 2.3},
    "order_to_verdict": {50: 6, 99: 10},
}
_MAX_PERIOD = timedelta(days=31)
_CNPJ_LENGTH = 14
_MAX_INT64 = 2**63 - 1


class SpiApi:
    def __init__(
        self,
        payment_log: PaymentLog,
        health: ChannelHealth,
        spi_channels: Mapping[Channel.ValueType, SpiChannel],
        peers: Peers,
        clock: Clock,
    ) -> None:
        self._payment_log = payment_log
        self._database = payment_log.database
        self._health = health
        self._spi_channels = spi_channels
        self._peers = peers
        self._clock = clock
        self.move_liquidity = command_rpc(payment_log, _move, _begun, pb.MoveLiquidityResponse).one
        self.register_indirect_participant = command_rpc(
            payment_log, _register, _begun, pb.RegisterIndirectParticipantResponse
        ).one
        self.remove_indirect_participant = command_rpc(
            payment_log, _remove, _begun, pb.RemoveIndirectParticipantResponse
        ).one

    async def get_operation(
        self, request: pb.GetOperationRequest, _: CallContext
    ) -> pb.GetOperationResponse:
        key = request.operation_id
        operation = await self._payment_log.read_state(key)
        if not isinstance(operation, SpiOperation):
            raise OperationNotFound(operation_id=key)
        return pb.GetOperationResponse(
            outcome=operation.outcome, reference=operation.reference, reason=operation.reason
        )

    async def get_channel_status(
        self, _request: pb.GetChannelStatusRequest, _: CallContext
    ) -> pb.GetChannelStatusResponse:
        response = pb.GetChannelStatusResponse()
        for channel, spi_channel in self._spi_channels.items():
            status = await self._health.status(channel)
            status.stream_count = spi_channel.stream_count + await self._peers.count_streams(
                channel
            )
            response.channels.append(status)
        return response

    async def get_timing_indicators(
        self, request: pb.GetTimingIndicatorsRequest, _: CallContext
    ) -> pb.GetTimingIndicatorsResponse:
        end = self._clock.now()
        if request.HasField("end_time"):
            end = read_time(request.end_time, "end_time")
        start = end - timedelta(hours=1)
        if request.HasField("start_time"):
            start = read_time(request.start_time, "start_time")
        if not timedelta() < end - start <= _MAX_PERIOD:
            raise InvalidRequest(f"the period must run forwards, for up to {_MAX_PERIOD.days} days")
        response = pb.GetTimingIndicatorsResponse()
        for name, limits in _TIMING_LIMITS.items():
            count, times = await spi_reports.percentiles(
                self._database, name, list(limits), start, end
            )
            for index, (rank, seconds) in enumerate(limits.items()):
                measured = times[index] if times else None
                limit = timedelta(seconds=seconds)
                response.indicators.add(
                    name=name,
                    percentile=rank,
                    measured=measured,
                    limit=limit,
                    within_limit=measured is None or measured <= limit,
                    sample_count=count,
                )
        return response

    async def get_message(
        self, request: pb.GetMessageRequest, _: CallContext
    ) -> pb.GetMessageResponse:
        if (message := await messages.read(self._database, request.hash)) is None:
            raise MessageNotFound(hash=request.hash)
        return pb.GetMessageResponse(message=message)

    async def list_notices(
        self, request: pb.ListNoticesRequest, _: CallContext
    ) -> pb.ListNoticesResponse:
        size, token = page_size(request.page_size), request.page_token
        before = decode_token(token, tuple[Int64])[0] if token else _MAX_INT64
        rows = await spi_reports.notices(self._database, before, size + 1)
        following = encode_token([rows[size - 1]["number"]]) if len(rows) > size else ""
        response = pb.ListNoticesResponse(next_page_token=following)
        for row in rows[:size]:
            response.notices.add(
                message=MessageRef(hash=row["hash"], type=row["type"]),
                text=row["text"],
                set_aside=row["set_aside"],
                record_time=row["record_time"],
            )
        return response

    async def list_participants(
        self, request: pb.ListParticipantsRequest, _: CallContext
    ) -> pb.ListParticipantsResponse:
        size, token = page_size(request.page_size), request.page_token
        after = decode_token(token, tuple[Text])[0] if token else ""
        found = await spi_reports.participants(self._database, after, size + 1)
        following = encode_token([found[size - 1].ispb]) if len(found) > size else ""
        return pb.ListParticipantsResponse(participants=found[:size], next_page_token=following)


async def _move(request: pb.MoveLiquidityRequest, person: str) -> PaymentCommand:
    asked = facts.LiquidityRequested(direction=request.direction, amount_cents=request.amount_cents)
    return _operation(request.request_id, asked)


async def _register(request: pb.RegisterIndirectParticipantRequest, person: str) -> PaymentCommand:
    request.tax_id = clean_tax_id(request.tax_id)
    if len(request.tax_id) != _CNPJ_LENGTH:
        raise InvalidRequest("an institution's tax id is a CNPJ")
    return _operation(request.request_id, facts.IndirectChangeRequested(tax_id=request.tax_id))


async def _remove(request: pb.RemoveIndirectParticipantRequest, person: str) -> PaymentCommand:
    return _operation(request.request_id, facts.IndirectChangeRequested(ispb=request.ispb))


def _operation(request_id: str, fact: Message) -> PaymentCommand:
    key = derive_id("errand", request_id)  # Stored keys were made from this word.
    return Command([key], lambda unit: unit.record(key, fact))


def _begun(
    record: Record,
    response: pb.MoveLiquidityResponse
    | pb.RegisterIndirectParticipantResponse
    | pb.RemoveIndirectParticipantResponse,
) -> None:
    response.operation_id = record.key
