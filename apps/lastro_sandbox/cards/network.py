"""The network's switch: it sends messages to the issuer, and repeats those left unanswered."""

import asyncio
import ssl
from contextlib import suppress
from datetime import timedelta

from lastro.errors import OutcomeUnknown
from lastro.home import find_address
from lastro_rails.iso8583 import Request, Response
from lastro_runtime.clock import Clock
from lastro_runtime.scheduling import retry
from lastro_sandbox.cards.advices import Advices, is_advice, name_of
from lastro_sandbox.cards.load_balancer import LoadBalancer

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
        self._balancer: LoadBalancer | None = None
        self._sending: set[str] = set()

    async def send(self, request: Request, *, repeat: bool = False) -> Response:
        """Raises `OutcomeUnknown` if the issuer stays silent. An advice is then still forwarded."""
        now = self._clock.now()
        message = request.encode(now, repeat=repeat)
        gateways = self._gateways()
        if not is_advice(request):
            return await self._exchange(gateways, request, message)
        self._sending.add(name_of(request))
        try:
            await self.advices.add(request, now)
            response = await self._exchange(gateways, request, message)
            await self.advices.acknowledge(request)
            return response
        finally:
            self._sending.discard(name_of(request))

    async def send_later(self, advice: Request, delay: timedelta = timedelta()) -> None:
        advice.encode(self._clock.now())  # One that could never be sent must not be stored.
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
        if self._balancer:
            await self._balancer.close()

    def _gateways(self) -> LoadBalancer:
        """Found at the first message, since a sandbox may run with no bank beside it."""
        if self._balancer is None:
            self._balancer = LoadBalancer(find_address("card_gateway").split(","), self._tls)
        return self._balancer

    async def _exchange(self, gateways: LoadBalancer, request: Request, message: bytes) -> Response:
        give_up_time = asyncio.get_running_loop().time() + GIVE_UP_SECONDS
        with suppress(OSError):
            return await gateways.exchange(request, message, REPEAT_SECONDS)
        with suppress(OSError):
            async with asyncio.timeout_at(give_up_time):
                async for attempt in retry.attempts(OSError, max_pause_seconds=_RECONNECT_SECONDS):
                    with attempt:
                        repeat = request.encode(self._clock.now(), repeat=True)
                        return await gateways.exchange(request, repeat, REPEAT_SECONDS)
        raise OutcomeUnknown("the bank's card gateway gave no answer")
