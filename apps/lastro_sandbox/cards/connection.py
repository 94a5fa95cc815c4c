"""One connection to one of the issuer's gateways, with many messages in flight."""

import asyncio
import ssl
from collections import defaultdict
from contextlib import suppress

from lastro_rails.errors import Malformed
from lastro_rails.iso8583 import FrameWriter, Request, Response, read_frames
from lastro_runtime.addresses import split_address


class GatewayConnection:
    def __init__(self, address: str, tls: ssl.SSLContext | None = None) -> None:
        self._address = address
        self._tls = tls
        self._connecting = asyncio.Lock()
        self._writer: FrameWriter | None = None
        self._listening: asyncio.Task[None] | None = None
        self._waiting = defaultdict[tuple[str, str, str], list[asyncio.Future[Response]]](list)

    async def exchange(self, request: Request, message: bytes) -> Response:
        """Connects if need be. Raises `OSError` if the connection fails before the answer."""
        writer = self._writer or await self._connect()
        if writer.stream.is_closing():
            raise ConnectionResetError("the gateway hung up")
        key, answer = request.match_key, asyncio.get_running_loop().create_future()
        self._waiting[key].append(answer)
        try:
            writer.send(message)
            response: Response = await answer
            return response
        finally:
            self._waiting[key].remove(answer)
            if not self._waiting[key]:
                del self._waiting[key]

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])

    async def _connect(self) -> FrameWriter:
        async with self._connecting:
            if self._writer is None:
                host, port = split_address(self._address)
                reader, stream = await asyncio.open_connection(host, port, ssl=self._tls)
                self._writer = FrameWriter(stream)
                self._listening = asyncio.create_task(self._listen(reader, self._writer))
            return self._writer

    async def _listen(self, reader: asyncio.StreamReader, writer: FrameWriter) -> None:
        try:
            with suppress(OSError, Malformed):
                async for message in read_frames(reader):
                    response = Response.decode(message)
                    for answer in self._waiting.get(response.match_key, ()):
                        if not answer.done():
                            answer.set_result(response)
                            break
        finally:
            self._writer = None
            writer.close()
            for answers in self._waiting.values():
                for answer in answers:
                    if not answer.done():
                        answer.set_exception(ConnectionResetError("the gateway hung up"))
