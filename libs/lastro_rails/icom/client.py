"""A participant's side of one ICOM channel. Calls raise `NotStored` or `FateUnknown`."""

import asyncio
import gzip
import ssl
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import IO, Any, Literal

import aiohttp
from yarl import URL

from lastro_rails import fields, http, safe_xml
from lastro_rails.errors import Malformed
from lastro_rails.http import Endpoint, FateUnknown, NotStored, RequestFailed
from lastro_rails.icom import multipart
from lastro_rails.icom.multipart import MAX_MESSAGES, MULTIPART, RESOURCE_ID, Delivery
from lastro_rails.spi.reports import FILE_HASH

MAX_STREAMS = 6
"""For one participant on one channel, over all its replicas."""
PULL_NEXT = "PI-Pull-Next"

_READ_TIMEOUT = aiohttp.ClientTimeout(total=30, connect=http.CONNECT_TIMEOUT_SECONDS)
_CLOSE_TIMEOUT = aiohttp.ClientTimeout(total=1)
_DOWNLOAD_TIMEOUT = aiohttp.ClientTimeout(connect=http.CONNECT_TIMEOUT_SECONDS, sock_read=30)


class IcomClient(Endpoint):
    def __init__(
        self, url: str, ispb: str, tls: ssl.SSLContext | None = None, timeout_seconds: float = 10
    ) -> None:
        """`timeout_seconds` bounds a `send`."""
        fields.ISPB.check(ispb, "the participant's ISPB")
        super().__init__(url, tls, timeout_seconds)
        self.ispb = ispb

    async def send(self, messages: Sequence[bytes]) -> list[str]:
        """Has the SPI store up to ten messages. Returns their resource ids, in order.

        It never retries: only the caller can tell whether a second copy is safe.
        """
        if not 1 <= len(messages) <= MAX_MESSAGES:
            raise ValueError(f"a request carries 1 to {MAX_MESSAGES} messages")
        content_type, body = http.XML, messages[0]
        if len(messages) > 1:
            content_type, body = multipart.pack([Delivery("", raw) for raw in messages])
        headers = {"Content-Type": content_type, "Content-Encoding": "gzip"}
        async with self._request(
            "POST", f"/api/v1/in/{self.ispb}/msgs", headers, gzip.compress(body, 1, mtime=0)
        ) as response:
            named = ",".join(response.headers.getall(RESOURCE_ID, ()))
        resource_ids = [name.strip() for name in named.split(",") if name.strip()]
        if response.status != 201 or len(resource_ids) != len(messages):
            raise FateUnknown("the SPI did not name every message as stored", response.status)
        return resource_ids

    def stream(self) -> "Stream":
        return Stream(self)

    async def consume(
        self,
        commit: Callable[[list[Delivery]], Awaitable[object]],
        shield: Callable[[Coroutine[Any, Any, None]], Awaitable[None]] = lambda step: step,
    ) -> None:
        """Reads one stream for ever, acknowledging a batch only once `commit` has returned.

        If `commit` raises, so does this, and the SPI will deliver that batch again. `shield` may
        let a commit finish before a cancellation takes effect. That batch is then acknowledged.
        """
        stream, uncommitted = self.stream(), list[Delivery]()

        async def commit_batch() -> None:
            nonlocal uncommitted
            await commit(uncommitted)
            uncommitted = []

        try:
            while True:
                if uncommitted := await stream.read():
                    await shield(commit_batch())
        except (asyncio.CancelledError, RequestFailed):
            if not uncommitted:
                await stream.close()
            raise

    async def catalogue(self, direction: Literal["in", "out"]) -> set[str]:
        """What the SPI accepts (`in`) or emits (`out`), such as `pacs.008.spi.1.16`."""
        async with self._request("GET", f"/api/v1/{direction}/catalog") as response:
            listed = safe_xml.parse(await http.content(response))
        return {(entry.text or "").strip() for entry in listed.iter("{*}Message")}


class Stream:
    """Both `read` and `close` acknowledge what the previous `read` returned: commit it first."""

    def __init__(self, client: IcomClient) -> None:
        self._client = client
        self._next: str | None = None

    async def read(self) -> list[Delivery]:
        """Up to ten messages, or none after a long poll. Reopens a stream that has ended."""
        path = self._next or f"/api/v1/out/{self._client.ispb}/stream/start"
        try:
            async with self._client._request(
                "GET", path, {"Accept": MULTIPART}, timeout=_READ_TIMEOUT
            ) as response:
                body = await http.read_bounded(response.content)
        except NotStored as refusal:
            if refusal.status != 410 or self._next is None:
                raise
            self._next = None
            return []
        # Only its path is followed, so that an answer cannot lead our certificate elsewhere.
        following = response.headers.get(PULL_NEXT)
        self._next = None
        if following:
            path = URL(following, encoded=True).raw_path_qs
            self._next = path.removeprefix(self._client._url.raw_path.rstrip("/"))
        return [] if response.status == 204 else _deliveries(response, body)

    async def close(self) -> None:
        if (path := self._next) is not None:
            self._next = None
            with suppress(RequestFailed):  # It ends by itself, at the cost of a redelivery.
                async with self._client._request("DELETE", path, timeout=_CLOSE_TIMEOUT):
                    pass


class FileClient(Endpoint):
    """The server of the files that a camt.052 announces."""

    def __init__(self, url: str, ispb: str, tls: ssl.SSLContext | None = None) -> None:
        fields.ISPB.check(ispb, "the participant's ISPB")
        super().__init__(url, tls, timeout_seconds=0)
        self._ispb = ispb

    async def download(self, file_hash: str, into: IO[bytes]) -> None:
        """Copies the file as it comes. `lastro_rails.entry_list` checks and reads it."""
        FILE_HASH.check(file_hash, "the file's hash")
        path = f"/api/v1/download/{self._ispb}/extrato/{file_hash}"
        async with self._request("GET", path, timeout=_DOWNLOAD_TIMEOUT) as response:
            async for chunk in response.content.iter_any():
                into.write(chunk)
        into.seek(0)


def _deliveries(response: aiohttp.ClientResponse, body: bytes) -> list[Delivery]:
    resource_id = response.headers.get(RESOURCE_ID, "")
    # A body that cannot be opened is handed over whole, to be stored like any unreadable message.
    with suppress(Malformed):
        body = http.decode(body, response.headers.get("Content-Encoding"))
        if response.content_type == MULTIPART:
            return multipart.unpack(response.headers["Content-Type"], body)
    return [Delivery(resource_id, body)]
