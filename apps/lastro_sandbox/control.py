"""How tests and tools control the sandbox: typed calls, as JSON posted to `/control/<name>`."""

import ssl
from dataclasses import dataclass
from datetime import date
from typing import Generic, Self, TypeVar

import aiohttp
import msgspec
from google.rpc.status_pb2 import Status
from msgspec import Struct

from lastro.errors import LastroError, OutcomeUnknown, Unavailable

Request = TypeVar("Request")
Answer = TypeVar("Answer")

JSON = "application/json"
TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Call(Generic[Request, Answer]):
    name: str
    request: type[Request]
    answer: type[Answer]

    @property
    def path(self) -> str:
        return f"/control/{self.name}"


class Failure(Struct):
    code: int
    """One of gRPC's canonical codes."""
    message: str


class StatementLine(Struct, array_like=True):
    reference: str
    day: date
    amount_cents: int
    """Positive for money that the bank received."""


STATEMENT = Call("statement", str, list[StatementLine])


class Control:
    """Use it with `async with`. Each rail's client extends it."""

    def __init__(self, url: str, tls: ssl.SSLContext | None = None) -> None:
        self.url = url
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls or True),
            headers={"Content-Type": JSON},
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def call(self, call: Call[Request, Answer], request: Request) -> Answer:
        try:
            async with self._session.post(
                self.url + call.path, data=msgspec.json.encode(request)
            ) as response:
                body = await response.read()
        except aiohttp.ClientConnectorError:
            raise Unavailable(f"the sandbox does not answer at {self.url}") from None
        except (aiohttp.ClientError, TimeoutError):
            raise OutcomeUnknown("the sandbox did not finish its answer") from None
        if response.content_type != JSON:
            raise LastroError(f"the sandbox answered {response.status} to {call.name}")
        if not response.ok:
            failure = msgspec.json.decode(body, type=Failure)
            raise LastroError.from_status(Status(code=failure.code, message=failure.message))
        return msgspec.json.decode(body, type=call.answer)

    async def statement(self, counterparty: str) -> list[StatementLine]:
        """Everything that `pix`, `card` or `boleto` has settled with the bank."""
        return await self.call(STATEMENT, counterparty)
