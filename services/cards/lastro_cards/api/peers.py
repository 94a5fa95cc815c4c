"""The RPC by which another replica's gateway hands over the messages for this one's cards."""

import asyncio
from contextvars import Context

import structlog

from lastro.cards.v1 import peers_pb2 as pb
from lastro.errors import Transient
from lastro_cards.adapters.issuer import Issuer
from lastro_runtime.domain import CallContext, pack_trace
from lastro_runtime.telemetry import tracing

PEERS_SERVICE = pb.DESCRIPTOR.services_by_name["PeersService"]

logger = structlog.get_logger()


class PeersApi:
    def __init__(self, issuer: Issuer) -> None:
        self._issuer = issuer

    async def answer_messages(
        self, request: pb.AnswerMessagesRequest, _: CallContext
    ) -> pb.AnswerMessagesResponse:
        """It never forwards, even if the partition has just moved, so there is at most one hop."""
        # Each in an empty context, since each message has a trace of its own, or none.
        tasks = [
            asyncio.create_task(self._answer(message), context=Context())
            for message in request.messages
        ]
        return pb.AnswerMessagesResponse(answers=await asyncio.gather(*tasks))

    async def _answer(self, message: pb.TokenizedMessage) -> pb.IssuerAnswer:
        """A failure leaves this answer without a code, and does not touch the others."""
        span, answer = None, pb.IssuerAnswer()
        if message.traceparent:
            context = CallContext(trace=pack_trace(message.traceparent))
            span = tracing.tracer.serve(f"forwarded card {message.kind}", context)
        try:
            answer = await self._issuer.answer(message)
        except Transient:
            pass  # The gateway tries it too, and reports the outage if it lasts.
        except Exception:
            logger.exception("a forwarded card message failed", kind=message.kind)
        if span:
            span.end({"lastro.response_code": answer.code}, failed=not answer.code)
        return answer
