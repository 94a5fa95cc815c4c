"""A TCP proxy on loopback, to put a bad network between two of the stack's processes."""

import asyncio
from contextlib import suppress
from typing import Self

from lastro_runtime.addresses import split_address


class Proxy:
    def __init__(self, address: str, target: str) -> None:
        self.address = address
        self.delay_seconds = 0.0
        self.refusing = False
        self.lose_reply_to: bytes | None = None
        """The next request with these bytes arrives, and its connection dies on the reply."""
        self.lose_only_after = b""
        """Narrows that to a connection that has carried these bytes."""
        self._target = target
        self._ends: set[asyncio.StreamWriter] = set()
        self._silenced: set[asyncio.StreamWriter] = set()

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._connect, *split_address(self.address))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.cut()

    def cut(self) -> bool:
        """Whether there was a connection to cut."""
        for end in self._ends:
            end.transport.abort()
        return bool(self._ends)

    def silence(self) -> None:
        """The connections that are open carry nothing more, and neither side is told."""
        self._silenced |= self._ends

    async def _connect(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        ends, must_lose_reply = {client}, asyncio.Event()

        async def pass_on(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            eligible = False
            with suppress(OSError, RuntimeError):  # uvloop's error for a closed transport.
                while data := await source.read(2**16):
                    if sink in self._silenced:
                        continue
                    if sink is client and must_lose_reply.is_set():
                        break
                    if sink is not client and self.lose_reply_to:
                        eligible = eligible or self.lose_only_after in data
                        if eligible and self.lose_reply_to in data:
                            self.lose_reply_to = None
                            must_lose_reply.set()
                    if self.delay_seconds:
                        await asyncio.sleep(self.delay_seconds)
                    sink.write(data)
                    await sink.drain()
            if sink not in self._silenced:
                sink.close()

        with suppress(OSError):
            if not self.refusing:
                replies, server = await asyncio.open_connection(*split_address(self._target))
                ends.add(server)
                self._ends |= ends
                await asyncio.gather(pass_on(requests, server), pass_on(replies, client))
        self._ends -= ends
        self._silenced -= ends
        for end in ends:
            end.close()
