"""Waiting for something that another replica, or another service, will write."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from lastro_runtime.scheduling.retry import attempts

_MAX_PAUSE_SECONDS = 0.1

T = TypeVar("T")


class _NotYet(Exception):
    pass


async def poll_until(check: Callable[[], Awaitable[T]], timeout_seconds: float) -> T | None:
    """The first true result of `check`, or None if the time runs out. Its errors are raised."""
    with suppress(_NotYet):
        async for attempt in attempts(
            _NotYet, timeout_seconds=timeout_seconds, max_pause_seconds=_MAX_PAUSE_SECONDS
        ):
            with attempt:
                if result := await check():
                    return result
                raise _NotYet
    return None
