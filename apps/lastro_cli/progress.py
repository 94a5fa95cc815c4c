"""Waiting for facts to reach those who consume them."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from lastro.bank import Bank
from lastro.errors import LastroError, Transient
from lastro.facts.v1.facts_pb2 import GetProgressResponse

_FIRST_PAUSE_SECONDS = 0.02
_MAX_PAUSE_SECONDS = 0.2
_MAX_WAIT_SECONDS = 3
# Each round follows a saga one step further. The bound is for logs that never stop growing.
_MAX_ROUNDS = 8


class ConsumerHalted(LastroError):
    """{consumer} has stopped: {cause}"""


async def caught_up(bank: Bank, services: Sequence[str]) -> None:
    """Until every consumer has all that was written by now, and all that this led to."""
    for _ in range(_MAX_ROUNDS):
        before = await _heads(bank, services)
        for service in services:
            await _wait_for_consumers(bank, service, before)
        if before == await _heads(bank, services):
            return


async def catch_up_briefly(bank: Bank, service: str) -> None:
    """Give a service a moment to consume what has been written. It never fails."""
    bank = bank.with_options(retry=False, timeout_seconds=1)
    with suppress(Transient, ConsumerHalted, TimeoutError):
        async with asyncio.timeout(_MAX_WAIT_SECONDS):
            producers = {each.producer for each in (await _progress(bank, service)).consumers}
            # Its own log comes last, since consuming the others' facts adds to it.
            for logs in (producers - {service}, producers & {service}):
                await _wait_for_consumers(bank, service, await _heads(bank, list(logs)))


async def _progress(bank: Bank, service: str) -> GetProgressResponse:
    progress: GetProgressResponse = await getattr(bank, service).get_progress()
    return progress


async def _heads(bank: Bank, services: Sequence[str]) -> dict[str, list[int]]:
    answers = await asyncio.gather(*(_progress(bank, service) for service in services))
    return {name: list(each.head_positions) for name, each in zip(services, answers, strict=True)}


async def _wait_for_consumers(bank: Bank, service: str, heads: Mapping[str, list[int]]) -> None:
    pause_seconds = _FIRST_PAUSE_SECONDS
    while True:
        behind = False
        for each in (await _progress(bank, service)).consumers:
            if each.halt_reason:
                raise ConsumerHalted(
                    consumer=f"{service}'s {each.consumer}", cause=each.halt_reason
                )
            pairs = zip(each.positions, heads.get(each.producer, ()), strict=False)
            # The position is -1 in a partition that another replica handles.
            behind |= any(0 <= position < head for position, head in pairs)
        if not behind:
            return
        await asyncio.sleep(pause_seconds)
        pause_seconds = min(1.5 * pause_seconds, _MAX_PAUSE_SECONDS)
