"""Requests' bodies, within their limits, and answers' bodies."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from datetime import UTC, datetime
from functools import lru_cache
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from google.protobuf.timestamp_pb2 import Timestamp

from lastro_pix_api.http import problems
from lastro_pix_api.http.problems import Invalid, Problem
from lastro_rails import bounded_json
from lastro_rails.errors import Malformed
from lastro_rails.payloads.shapes import REAIS_PATTERN

MAX_BODY_BYTES = 128 * 1024
MAX_AWAITED_BODIES = 200
_READ_SECONDS = 15
_AMOUNT_FORM = "write it with up to ten digits, a point and two decimals, such as 37.50"

T = TypeVar("T")

_awaited_bodies = Counter[bytes]()


async def read_body(request: web.BaseRequest, max_bytes: int = MAX_BODY_BYTES) -> bytes:
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise Invalid("a body must not be compressed")
    body, stated_bytes = bytearray(), request.content_length or 0
    has_arrived = request.content.is_eof()  # As a small one has, which then needs no timer.
    try:
        async with nullcontext() if has_arrived else _waiting_for_body(request):
            if stated_bytes <= max_bytes and request.headers.get("Expect") == "100-continue":
                await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                request.writer.output_size = 0  # Or aiohttp would take it for the answer.
            while max(len(body), stated_bytes) <= max_bytes:
                if not (chunk := await request.content.readany()):
                    return bytes(body)
                body += chunk
    except TimeoutError:
        raise Problem(problems.TOO_SLOW, f"a body must arrive within {_READ_SECONDS} s") from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise Invalid("the body was cut short") from None
    raise Problem(problems.TOO_LARGE, f"this body may have at most {max_bytes} bytes")


@asynccontextmanager
async def _waiting_for_body(request: web.BaseRequest) -> AsyncIterator[None]:
    """Bounded for each certificate, or one shop's slow bodies could fill the whole listener."""
    connection = request.get_extra_info("ssl_object")
    certificate = connection.getpeercert(binary_form=True) if connection else b""
    if _awaited_bodies[certificate] >= MAX_AWAITED_BODIES:
        detail = f"{MAX_AWAITED_BODIES} of your requests have yet to send their bodies"
        raise Problem(problems.TOO_MANY, detail, headers={"Retry-After": "1"})
    _awaited_bodies[certificate] += 1
    try:
        async with asyncio.timeout(_READ_SECONDS):
            yield
    finally:
        _awaited_bodies[certificate] -= 1
        if not _awaited_bodies[certificate]:
            del _awaited_bodies[certificate]


def parse_json(body: bytes, kind: type[T]) -> T:
    """A number may be quoted, as it is in the contract's own example of a bill."""
    try:
        return bounded_json.decode(body, kind, strict=False)
    except bounded_json.WrongField as error:
        is_bad_amount = repr(REAIS_PATTERN) in error.reason
        raise Invalid(_AMOUNT_FORM if is_bad_amount else error.reason, error.path) from None
    except Malformed as error:
        raise Invalid(str(error)) from None


def json_response(document: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(document)
    return web.Response(status=status, body=body, content_type="application/json")


def write_time(time: Timestamp) -> str:
    """To the millisecond, as the contract's examples have it."""
    return f"{_write_second(time.seconds)}.{time.nanos // 10**6:03}Z"


@lru_cache(maxsize=64)
def _write_second(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().removesuffix("+00:00")
