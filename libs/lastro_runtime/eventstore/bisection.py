"""Finding a place in a partition with few reads."""

from collections.abc import Awaitable, Callable


async def last_where(holds: Callable[[int], Awaitable[bool]], low: int, high: int) -> int:
    """The last position up to `high` that holds, given that those up to some point all do."""
    if low >= high or await holds(high):
        return high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if await holds(middle) else (low, middle)
    return low
