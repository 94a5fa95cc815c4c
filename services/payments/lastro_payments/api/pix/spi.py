"""SpiService: the bank's own dealings with the SPI."""

from datetime import timedelta
from typing import Any

from google.protobuf.message import Message

from lastro.errors import InvalidRequest
from lastro.ids import derive_id
from lastro.payments.errors import MessageNotFound, OperationNotFound
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import spi_pb2 as pb
from lastro.payments.v1.resources_pb2 import CHANNEL_PRIMARY, CHANNEL_SECONDARY, MessageRef
from lastro.tax_ids import clean_tax_id
from lastro_payments.api.commands import handler
from lastro_payments.domain.aggregates.operations import SpiOperation
from lastro_payments.domain.model import PaymentCommand
from lastro_payments.store import messages, scheme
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


class SpiApi:
    def __init__(self, payment_log: PaymentLog, channels: ChannelHealth, clock: Clock) -> None:
        self._payment_log = payment_log
        self._database = payment_log.database
        self._channels = channels
        self._clock = clock
        self.move_liquidity = handler(payment_log, _move, _begun, pb.MoveLiquidityResponse)
        self.register_indirect_participant = handler(
            payment_log, _register, _begun, pb.RegisterIndirectParticipantResponse
        )
        self.remove_indirect_participant = handler(
            payment_log, _remove, _begun, pb.RemoveIndirectParticipantResponse
        )

    async def get_operation(
        self, request: pb.GetOperationRequest, _: CallContext
    ) -> pb.GetOperationResponse:
        key = request.operation_id
        if not isinstance(
            operation := (await self._payment_log.read([key])).get(key), SpiOperation
        ):
            raise OperationNotFound(operation_id=key)
        return pb.GetOperationResponse(
            outcome=operation.outcome, reference=operation.reference, reason=operation.reason
        )

    async def get_channel_status(self, *_: object) -> pb.GetChannelStatusResponse:
        both = CHANNEL_PRIMARY, CHANNEL_SECONDARY
        return pb.GetChannelStatusResponse(channels=[await self._channels.status(c) for c in both])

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
            count, times = await scheme.percentiles(self._database, name, list(limits), start, end)
            for index, (rank, seconds) in enumerate(limits.items()):
                measured, limit = times[index] if times else None, timedelta(seconds=seconds)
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
        before = decode_token(token, tuple[Int64])[0] if token else 2**63 - 1
        rows = await scheme.notices(self._database, before, size + 1)
        following = encode_token(rows[size - 1][:1]) if len(rows) > size else ""
        response = pb.ListNoticesResponse(next_page_token=following)
        for _number, digest, kind, text, set_aside, time in rows[:size]:
            message = MessageRef(hash=digest, type=kind)
            response.notices.add(message=message, text=text, set_aside=set_aside, record_time=time)
        return response

    async def list_participants(
        self, request: pb.ListParticipantsRequest, _: CallContext
    ) -> pb.ListParticipantsResponse:
        size, token = page_size(request.page_size), request.page_token
        after = decode_token(token, tuple[Text])[0] if token else ""
        found = await scheme.participants(self._database, after, size + 1)
        following = encode_token([found[size - 1].ispb]) if len(found) > size else ""
        return pb.ListParticipantsResponse(participants=found[:size], next_page_token=following)


def _move(request: pb.MoveLiquidityRequest, person: str) -> PaymentCommand:
    asked = facts.LiquidityRequested(direction=request.direction, amount_cents=request.amount_cents)
    return _operation(request.request_id, asked)


def _register(request: pb.RegisterIndirectParticipantRequest, person: str) -> PaymentCommand:
    request.tax_id = clean_tax_id(request.tax_id)
    if len(request.tax_id) != _CNPJ_LENGTH:
        raise InvalidRequest("an institution's tax id is a CNPJ")
    return _operation(request.request_id, facts.IndirectChangeRequested(tax_id=request.tax_id))


def _remove(request: pb.RemoveIndirectParticipantRequest, person: str) -> PaymentCommand:
    return _operation(request.request_id, facts.IndirectChangeRequested(ispb=request.ispb))


def _operation(request_id: str, fact: Message) -> PaymentCommand:
    key = derive_id("errand", request_id)
    return Command([key], lambda unit: unit.record(key, fact))


def _begun(record: Record, response: Any) -> None:
    response.operation_id = record.key
