"""The network's switch: it spreads messages over the issuer's gateways, and repeats them."""

import asyncio
import ssl
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import count, cycle

from lastro.errors import OutcomeUnknown
from lastro.home import find_address
from lastro_rails.iso8583 import Request, Response
from lastro_runtime.clock import Clock
from lastro_sandbox.cards.advices import Advices, is_advice, name_of
from lastro_sandbox.cards.connection import GatewayConnection

# Neither follows the time scale: both must outlast the issuer's own deadline, which does not.
REPEAT_SECONDS = 7
GIVE_UP_SECONDS = 15
_RECONNECT_SECONDS = 0.2
_FORWARD_SIZE = 2000


class Network:
    def __init__(self, advices: Advices, clock: Clock, tls: ssl.SSLContext | None) -> None:
        self.advices = advices
        self._clock = clock
        self._tls = tls
        self._links: list[GatewayConnection] = []
        self._turns: Iterator[GatewayConnection] = iter(())
        self._sending: set[str] = set()

    async def send(self, request: Request, *, repeat: bool = False) -> Response:
        """Raises `OutcomeUnknown` if the issuer stays silent. An advice is then still forwarded."""
        now = self._clock.now()
        message = request.encode(now, repeat=repeat)
        self._find_gateways()
        if not is_advice(request):
            return await self._exchange(request, message)
        self._sending.add(name_of(request))
        try:
            await self.advices.add(request, now)
            response = await self._exchange(request, message)
            await self.advices.acknowledge(request)
            return response
        finally:
            self._sending.discard(name_of(request))

    async def send_later(self, advice: Request, delay: timedelta = timedelta()) -> None:
        advice.encode(self._clock.now())  # One that could never be sent must not enter the books.
        await self.advices.add(advice, self._clock.now() + delay)

    async def forward(self) -> None:
        """Sends the advices that are due, and that nobody is sending."""
        due = await self.advices.undelivered(self._clock.now(), _FORWARD_SIZE)
        idle = [advice for advice in due if name_of(advice) not in self._sending]
        for result in await asyncio.gather(
            *(self.send(advice, repeat=True) for advice in idle), return_exceptions=True
        ):
            if isinstance(result, Exception):
                raise result

    async def close(self) -> None:
        await asyncio.gather(*(link.close() for link in self._links))

    def _find_gateways(self) -> None:
        if not self._links:
            addresses = find_address("card_gateway").split(",")
            self._links = [GatewayConnection(address, self._tls) for address in addresses]
            self._turns = cycle(self._links)

    async def _exchange(self, request: Request, message: bytes) -> Response:
        clock = asyncio.get_running_loop().time
        deadline, first = clock() + GIVE_UP_SECONDS, self._links.index(next(self._turns))
        for attempt in count():
            with suppress(OSError):
                async with asyncio.timeout_at(min(deadline, clock() + REPEAT_SECONDS)):
                    link = self._links[(first + attempt) % len(self._links)]
                    return await link.exchange(request, message)
            if clock() + _RECONNECT_SECONDS > deadline:
                break
            if attempt + 1 >= len(self._links):
                await asyncio.sleep(_RECONNECT_SECONDS)
            message = request.encode(self._clock.now(), repeat=True)
        raise OutcomeUnknown("the bank's card gateway gave no answer")
