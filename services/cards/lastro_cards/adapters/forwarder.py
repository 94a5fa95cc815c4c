"""Hands the network's messages to the replica that owns their card, many in one call."""

import asyncio
from contextlib import suppress
from contextvars import Context
from typing import NamedTuple

from prometheus_client import Counter

from lastro.cards.v1 import peers_pb2 as pb
from lastro.client.traces import current_traceparent
from lastro.errors import LastroError
from lastro.ids import partition_of
from lastro_runtime.service import Service

MAX_MESSAGES_IN_A_CALL = 500
_MAX_WAIT_SECONDS = 0.1
_ANSWER_MESSAGES = pb.DESCRIPTOR.services_by_name["PeersService"].methods_by_name["AnswerMessages"]

FORWARDED = Counter(
    "lastro_card_messages_forwarded",
    "Messages handed to their card's owner, by whether it answered.",
    ["answered"],
)
CALLS = Counter("lastro_card_forwarding_calls", "The calls that carried those messages.")


class _Waiting(NamedTuple):
    message: pb.TokenizedMessage
    answer: asyncio.Future[pb.IssuerAnswer | None]


class Forwarder:
    """A call costs far more than a message, so messages gather while an earlier call is under way.

    They wait for it only briefly, since an authorization in it may take seconds. A lone message
    leaves at once. The gateway's limit on messages in flight bounds all that waits here.
    """

    def __init__(self, service: Service, timeout_seconds: float) -> None:
        self._ownership = service.ownership
        self._replicas = service.replicas
        self._timeout_seconds = timeout_seconds
        self._gathering: dict[str, list[_Waiting]] = {}
        """The next batch for each owner, by its address."""
        self._calls: dict[asyncio.Task[None], str] = {}
        """Those under way or about to be, oldest first, with their owner's address."""

    async def ask_owner(self, message: pb.TokenizedMessage) -> pb.IssuerAnswer | None:
        """None if this replica is to decide: it is the owner, nobody is, or no answer came."""
        address = self._ownership.owner_address(partition_of(message.card_token))
        if address is None:
            return None
        batch = self._gathering.get(address)
        if batch is None or len(batch) == MAX_MESSAGES_IN_A_CALL:
            batch = self._start_batch(address)
        message.traceparent = current_traceparent()
        waiting = _Waiting(message, asyncio.get_running_loop().create_future())
        batch.append(waiting)
        return await waiting.answer

    def _start_batch(self, address: str) -> list[_Waiting]:
        batch = self._gathering[address] = []
        earlier = [call for call, owner in self._calls.items() if owner == address]
        # In an empty context, or the whole call would join the trace of its first message.
        call = asyncio.create_task(self._send(address, batch, earlier[-1:]), context=Context())
        self._calls[call] = address
        call.add_done_callback(self._calls.pop)
        return batch

    async def _send(
        self, address: str, batch: list[_Waiting], previous: list[asyncio.Task[None]]
    ) -> None:
        if previous:
            await asyncio.wait(previous, timeout=_MAX_WAIT_SECONDS)
        if self._gathering.get(address) is batch:
            del self._gathering[address]
        answers: list[pb.IssuerAnswer | None] = [None] * len(batch)
        try:
            if response := await self._call([waiting.message for waiting in batch]):
                answers = [answer if answer.code else None for answer in response.answers]
        finally:
            for waiting, answer in zip(batch, answers, strict=True):
                if not waiting.answer.done():
                    waiting.answer.set_result(answer)
        CALLS.inc()
        unanswered = sum(answer is None for answer in answers)
        FORWARDED.labels("yes").inc(len(answers) - unanswered)
        FORWARDED.labels("no").inc(unanswered)

    async def _call(self, messages: list[pb.TokenizedMessage]) -> pb.AnswerMessagesResponse | None:
        request = pb.AnswerMessagesRequest(messages=messages)
        partition = partition_of(messages[0].card_token)  # They all have the same owner.
        response: pb.AnswerMessagesResponse | None = None
        with suppress(LastroError, TimeoutError):
            async with asyncio.timeout(self._timeout_seconds):
                response = await self._replicas.call_owner(partition, _ANSWER_MESSAGES, request)
        return response
