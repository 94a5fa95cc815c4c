"""When to try again, and what to report once trying ends."""

import asyncio
import random

from lastro.errors import (
    BackOfficeOnly,
    CallerNotAllowed,
    LastroError,
    Overloaded,
    Rejected,
    StaleRead,
    Transient,
)


class Retries:
    """The time that one call has for all its attempts."""

    def __init__(self, timeout_seconds: float, *, enabled: bool) -> None:
        self._clock = asyncio.get_running_loop().time
        self._deadline = self._clock() + timeout_seconds
        self._enabled = enabled
        self._attempt = 0

    @property
    def seconds_left(self) -> float:
        return self._deadline - self._clock()

    async def wait_for_next(self) -> bool:
        """False, at once, if there is to be no other attempt."""
        pause = pause_seconds(self._attempt)
        if not self._enabled or pause * 2 > self.seconds_left:
            return False
        self._attempt += 1
        await asyncio.sleep(pause)
        return True


def pause_seconds(attempt: int) -> float:
    return random.uniform(0.5, 1) * 0.02 * (1 << min(attempt, 5))


def is_worth_retrying(error: LastroError) -> bool:
    """Any transient error but a stale read, for which the server has already waited."""
    return isinstance(error, Transient) and not isinstance(error, StaleRead)


def settles_earlier_attempts(error: LastroError) -> bool:
    """Whether this error proves that no earlier attempt took effect.

    It does if the service looked the request id up, since it would have replayed such an attempt.
    An outage and a bug prove nothing. Nor does a rate limit, as an attempt may still be running.
    """
    # A bare `Rejected` is what gRPC's UNIMPLEMENTED becomes.
    before_look_up = isinstance(error, CallerNotAllowed | BackOfficeOnly) or type(error) is Rejected
    return isinstance(error, Rejected) and not before_look_up and error.code != Overloaded.code
