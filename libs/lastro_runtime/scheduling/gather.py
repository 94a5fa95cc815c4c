"""Working through a batch so that one bad item never fails its neighbours."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from types import CoroutineType
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


async def gather_settled(
    function: Callable[[Item], Result | Awaitable[Result]], items: Iterable[Item]
) -> list[Result | Exception]:
    """Each item's result or error, in order. Those that need I/O wait for it together."""
    results: list[Any] = []
    for item in items:
        try:
            results.append(function(item))
        except Exception as error:
            results.append(error)
    if pending := {i: each for i, each in enumerate(results) if type(each) is CoroutineType}:
        finished = await asyncio.gather(*pending.values(), return_exceptions=True)
        for place, result in zip(pending, finished, strict=True):
            results[place] = result
    return results
