"""Spreads messages over the issuer's gateways, as a load balancer would."""

import asyncio
import ssl
from collections import deque
from collections.abc import Iterable
from time import monotonic

from lastro_rails.iso8583 import Request, Response
from lastro_sandbox.cards.connection import GatewayConnection

_AVOID_SECONDS = 1


class LoadBalancer:
    """Gateways take turns. One that has just failed or stayed silent loses its turns for a while.

    It knows nothing of which replica owns which card.
    """

    def __init__(self, addresses: Iterable[str], tls: ssl.SSLContext | None) -> None:
        self._connections = deque(GatewayConnection(address, tls) for address in addresses)
        self._avoid_until = dict.fromkeys(self._connections, 0.0)

    async def exchange(self, request: Request, message: bytes, timeout_seconds: float) -> Response:
        """One attempt, on one gateway. Raises `OSError`, of which `TimeoutError` is a kind."""
        connection = self._take_turn()
        try:
            async with asyncio.timeout(timeout_seconds):
                return await connection.exchange(request, message)
        except OSError:
            self._avoid_until[connection] = monotonic() + _AVOID_SECONDS
            raise

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections))

    def _take_turn(self) -> GatewayConnection:
        now = monotonic()
        for _ in range(len(self._connections)):
            self._connections.rotate()
            if self._avoid_until[self._connections[0]] <= now:
                return self._connections[0]
        # All have failed lately. The one that failed longest ago is the likeliest to be back.
        return min(self._connections, key=self._avoid_until.__getitem__)
