"""How fast the logs grow, and how far behind their consumers are."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import monotonic

from lastro.bank import Bank
from lastro.facts.v1.facts_pb2 import ConsumerProgress, GetProgressResponse, ParkedFact
from lastro.services import SERVICES
from lastro_console.answers import Missing, ask

_WINDOW_SECONDS = 60
_SHORTEST_SECONDS = 0.25

Progress = Mapping[str, GetProgressResponse | Missing]


@dataclass(frozen=True)
class ConsumerLag:
    service: str
    progress: ConsumerProgress
    lags: list[int] | None
    """Facts not yet handled, by partition. None while the producer does not answer."""


@dataclass(frozen=True)
class Load:
    heads: Sequence[int]
    rates: list[float]
    """Facts a second, by shard."""


async def read_progress(bank: Bank) -> Progress:
    calls = (ask(name, getattr(bank, name).get_progress()) for name in SERVICES)
    return dict(zip(SERVICES, await asyncio.gather(*calls), strict=True))


async def read_parked(
    bank: Bank, services: Sequence[str] = SERVICES
) -> tuple[list[tuple[str, ParkedFact]], list[Missing]]:
    """Each fact with the service that parked it, oldest first; and who did not answer."""
    calls = (ask(name, getattr(bank, name).list_parked_facts()) for name in services)
    answers = await asyncio.gather(*calls)
    parked = [
        (service, fact)
        for service, answer in zip(services, answers, strict=True)
        if answer
        for fact in answer.parked_facts
    ]
    parked.sort(key=lambda each: each[1].park_time.ToNanoseconds())
    return parked, [answer for answer in answers if isinstance(answer, Missing)]


def halted_on(progress: GetProgressResponse | Missing) -> list[str]:
    """The services whose logs this one has stopped reading."""
    return [each.producer for each in progress.consumers if each.halt_reason] if progress else []


def lags_of(progress: Progress) -> list[ConsumerLag]:
    def lags(consumer: ConsumerProgress) -> list[int] | None:
        if not (producer := progress.get(consumer.producer)):
            return None
        pairs = zip(producer.head_positions, consumer.positions, strict=False)
        return [max(head - position, 0) if position >= 0 else 0 for head, position in pairs]

    return [
        ConsumerLag(service, consumer, lags(consumer))
        for service, answer in progress.items()
        if answer
        for consumer in answer.consumers
    ]


class ShardLoad:
    """Compares the ledger's heads with what earlier requests saw, so it needs no polling."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, Sequence[int]]] = deque()

    async def measure(self, bank: Bank) -> Load:
        while True:
            heads, now = (await bank.accounts.get_progress()).head_positions, monotonic()
            while self._samples and now - self._samples[0][0] > _WINDOW_SECONDS:
                self._samples.popleft()
            self._samples.append((now, heads))
            then, before = self._samples[0]
            if now - then >= _SHORTEST_SECONDS:
                grown = (max(new - old, 0) for old, new in zip(before, heads, strict=True))
                return Load(heads, [facts / (now - then) for facts in grown])
            await asyncio.sleep(_SHORTEST_SECONDS)
