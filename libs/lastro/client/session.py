"""Calls with a deadline, a request id and retries."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any
from uuid import uuid4

from google.protobuf.descriptor import MethodDescriptor

from lastro.client.batches import BatchCall
from lastro.client.connection import Connection, Metadata, Transport
from lastro.client.headers import CALLER, PERSON, TRACEPARENT, encode_headers
from lastro.client.renewal import SecureConnection
from lastro.client.retries import (
    Retries,
    is_worth_retrying,
    pause_seconds,
    settles_earlier_attempts,
)
from lastro.client.router import Router
from lastro.client.routing import is_batch, is_command
from lastro.client.traces import current_traceparent
from lastro.errors import LastroError, OutcomeUnknown, Rejected, Transient, Unavailable
from lastro.home import find_address, find_tls_dir
from lastro.tls import Identity


@dataclass
class Connections:
    """To each service, opened on first use."""

    addresses: Mapping[str, str]
    home: Path | None
    tls_dir: Path | None
    _routers: dict[str, Router] = field(default_factory=dict)

    def to(self, service: str) -> Router:
        if service not in self._routers:
            address = self.addresses.get(service) or find_address(service, self.home)
            self._routers[service] = Router(address, partial(self.connect, service))
        return self._routers[service]

    def connect(self, service: str, address: str) -> Transport:
        """A new connection, which the caller must close. Under TLS, `service` must answer there."""
        if folder := self.tls_dir or find_tls_dir(self.home):
            return SecureConnection(address, service, Identity.in_folder(folder))
        return Connection(address)

    async def close(self) -> None:
        while self._routers:
            _, router = self._routers.popitem()
            await router.close()


@dataclass(frozen=True)
class Session:
    connections: Connections
    caller: str
    person: str
    traceparent: str
    timeout_seconds: float
    retry: bool

    @property
    def metadata(self) -> Metadata:
        if not self.traceparent and (current := current_traceparent()):
            return (*self._headers, (TRACEPARENT, current))
        return self._headers

    @cached_property
    def _headers(self) -> Metadata:
        return encode_headers(
            {CALLER: self.caller, PERSON: self.person, TRACEPARENT: self.traceparent}
        )

    async def call(self, service: str, method: MethodDescriptor, request: Any) -> Any:
        retries = Retries(self.timeout_seconds, enabled=self.retry)
        router = self.connections.to(service)
        if is_batch(method):
            return await self._call_batch(router, method, request, retries)
        request_id = _name_request(request) if is_command(method) else None
        maybe_done = False
        while True:
            try:
                return await router.call(method, request, self.metadata, retries)
            except LastroError as error:
                failure = error
            maybe_done |= isinstance(failure, OutcomeUnknown)
            if not (is_worth_retrying(failure) and await retries.wait_for_next()):
                break
        if request_id is None:
            if maybe_done and isinstance(failure, Transient):
                raise Unavailable(f"{service} gave no answer") from failure
        elif maybe_done and not settles_earlier_attempts(failure):
            raise OutcomeUnknown(request_id=request_id) from failure
        elif not isinstance(failure, Rejected | Transient):  # A bug may strike after the commit.
            failure.details["request_id"] = request_id
        raise failure

    async def pages(
        self, service: str, method: MethodDescriptor, request: Any
    ) -> AsyncIterator[Any]:
        while True:
            page = await self.call(service, method, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def stream(
        self, service: str, method: MethodDescriptor, request: Any
    ) -> AsyncIterator[Any]:
        """Once connected, outlives any outage, going on from the last cursor if there is one."""
        connection = self.connections.to(service).connection
        await connection.ready(self.timeout_seconds)
        for attempt in count():
            try:
                async for response in connection.stream(method, request, self.metadata):
                    if hasattr(request, "cursor"):
                        request.cursor = response.cursor
                    yield response
                return
            except Transient:
                if not self.retry:
                    raise
                await asyncio.sleep(pause_seconds(attempt))

    async def _call_batch(
        self, router: Router, method: MethodDescriptor, request: Any, retries: Retries
    ) -> Any:
        batch = BatchCall(request, [_name_request(item) for item in request.requests])
        while True:
            try:
                response = await router.call(method, batch.next_request(), self.metadata, retries)
            except LastroError as error:
                unfinished = batch.take_error(error)
            else:
                unfinished = batch.take_response(response)
            if not (unfinished and await retries.wait_for_next()):
                return batch.finish()


def _name_request(request: Any) -> str:
    """A request id makes a command safe to retry."""
    request.request_id = request.request_id or uuid4().hex
    return str(request.request_id)
