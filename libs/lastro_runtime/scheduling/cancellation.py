"""Stopping background work: thoroughly, but not in the middle of a step."""

import asyncio
from collections.abc import Collection, Coroutine
from typing import Any, TypeVar

_MAX_STEP_SECONDS = 10

T = TypeVar("T")


async def cancel_all(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Returns once they have ended."""
    # Again and again, because a library's timeout can swallow a cancellation.
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=1)


async def uninterrupted(step: Coroutine[Any, Any, T]) -> T:
    """If the caller is cancelled, `step` first gets up to ten seconds to finish.

    It spares a handover the delays that follow a crash. No money rule may rest on it.
    """
    task = asyncio.create_task(step)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        deadline = asyncio.get_running_loop().call_later(_MAX_STEP_SECONDS, task.cancel)
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError:
                continue
        deadline.cancel()
        if not task.cancelled():
            task.exception()  # Or asyncio would report that nobody looked at it.
        raise
