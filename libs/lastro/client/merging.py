"""Concurrent single calls travel as one batch, since a call costs far more than an item."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import unquote

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from lastro.client.connection import MAX_REQUEST_BYTES, Metadata, Transport
from lastro.client.headers import PERSON, PERSON_OF_EACH_ITEM, TRACEPARENT, encode_headers
from lastro.errors import LastroError

MAX_ITEMS = 500
MAX_BATCHES_IN_FLIGHT = 4
"""Of each method, so that a slow one holds up no other."""
_MAX_CONTEXT_BYTES = 1024
_MAX_ITEM_BYTES = MAX_REQUEST_BYTES // MAX_ITEMS - _MAX_CONTEXT_BYTES


@cache
def batch_form(method: MethodDescriptor) -> MethodDescriptor | None:
    """The sibling method that takes many of this method's requests, if there is one."""
    for sibling in method.containing_service.methods:
        items = sibling.input_type.fields_by_name.get("requests")
        if items is not None and items.message_type is method.input_type:
            return sibling
    return None


class _Waiting(NamedTuple):
    request: Message
    metadata: Metadata
    timeout_seconds: float
    answer: asyncio.Future[Any]


class Merger:
    """Sends whatever has gathered as soon as it can: a lone call never waits for company."""

    def __init__(self, connection: Transport) -> None:
        self._connection = connection
        self._queues: dict[tuple[MethodDescriptor, Metadata], list[_Waiting]] = {}
        self._slots: dict[MethodDescriptor, asyncio.Semaphore] = defaultdict(
            partial(asyncio.Semaphore, MAX_BATCHES_IN_FLIGHT)
        )
        self._senders: set[asyncio.Task[None]] = set()

    async def call(
        self, method: MethodDescriptor, request: Message, metadata: Metadata, timeout_seconds: float
    ) -> Any:
        batch = batch_form(method)
        if batch is None or _is_oversized(request, metadata):
            return await self._connection.call(method, request, metadata, timeout_seconds)
        shared = _shared_headers(batch, metadata)
        queue = self._queues.get((batch, shared))
        if queue is None or len(queue) == MAX_ITEMS:
            queue = self._queues[batch, shared] = []
            sender = asyncio.create_task(self._send(batch, shared, queue))
            self._senders.add(sender)
            sender.add_done_callback(self._senders.discard)
        answer = asyncio.get_running_loop().create_future()
        queue.append(_Waiting(request, metadata, timeout_seconds, answer))
        return await answer

    async def _send(self, batch: MethodDescriptor, shared: Metadata, queue: list[_Waiting]) -> None:
        async with self._slots[batch]:
            if self._queues.get((batch, shared)) is queue:
                del self._queues[batch, shared]
            if not (calls := [call for call in queue if not call.answer.done()]):
                return
            timeout = max(call.timeout_seconds for call in calls)
            results: list[Any]
            try:
                request, metadata = _merge(batch, shared, calls)
                response = await self._connection.call(batch, request, metadata, timeout)
                results = [_unwrap(result) for result in response.results]
            except LastroError as error:
                # A copy each, because callers add their own request id to it.
                results = [LastroError.from_status(error.to_status()) for _ in calls]
            except Exception as error:
                results = [error] * len(calls)
        for call, result in zip(calls, results, strict=True):
            if call.answer.done():
                continue
            if isinstance(result, Exception):
                call.answer.set_exception(result)
            else:
                call.answer.set_result(result)


def _is_oversized(request: Message, metadata: Metadata) -> bool:
    """Such a call goes alone, so that it cannot fail those beside it."""
    header_bytes = sum(len(value) for _, value in metadata)
    return request.ByteSize() > _MAX_ITEM_BYTES or header_bytes > _MAX_CONTEXT_BYTES // 2


def _shared_headers(batch: MethodDescriptor, metadata: Metadata) -> Metadata:
    """Those in which calls must agree to travel together."""
    if "contexts" not in batch.input_type.fields_by_name:
        return metadata
    return tuple(header for header in metadata if header[0] not in (PERSON, TRACEPARENT))


def _merge(
    batch: MethodDescriptor, shared: Metadata, calls: Sequence[_Waiting]
) -> tuple[Message, Metadata]:
    request: Any = GetMessageClass(batch.input_type)()
    request.requests.extend(call.request for call in calls)
    first = calls[0].metadata
    if all(call.metadata == first for call in calls):
        return request, first
    for call in calls:
        headers = dict(call.metadata)
        request.contexts.add(
            person=unquote(headers.get(PERSON, "")), traceparent=headers.get(TRACEPARENT, "")
        )
    return request, (*shared, *encode_headers({PERSON: PERSON_OF_EACH_ITEM}))


def _unwrap(result: Any) -> Any:
    return LastroError.from_status(result.error) if result.HasField("error") else result.response
