"""A batch whose items go to different replicas, with one answer in the items' own order."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, TypeVar

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass

from lastro.errors import LastroError

MAX_BATCH_ITEMS = 1000

Destination = TypeVar("Destination", bound=Hashable)


async def call_in_shares(
    method: MethodDescriptor,
    batch: Any,
    destinations: Sequence[Destination],
    send: Callable[[Destination, Any, Sequence[int]], Awaitable[Any]],
) -> Any:
    """Gives `send` each destination, its share of a batch that is not empty, and its indexes.

    A share that fails as a whole fails only its own items, since the others may have taken effect.
    """
    shares: dict[Destination, list[int]] = defaultdict(list)
    for index, destination in enumerate(destinations):
        shares[destination].append(index)
    if len(shares) == 1:
        return await send(destinations[0], batch, range(len(destinations)))

    response: Any = GetMessageClass(method.output_type)()
    results = [response.results.add() for _ in destinations]

    async def send_share(destination: Destination, indexes: list[int]) -> None:
        try:
            answer = await send(destination, part_of(batch, indexes), indexes)
        except LastroError as error:
            status = error.to_status()
            for index in indexes:
                results[index].error.CopyFrom(status)
        else:
            for index, result in zip(indexes, answer.results, strict=True):
                results[index].CopyFrom(result)

    await asyncio.gather(*(send_share(*share) for share in shares.items()))
    return response


def is_well_formed(batch: Any) -> bool:
    """Whether it has a number of items that a service takes, and a context for each or for none."""
    count = len(batch.requests)
    return 0 < count <= MAX_BATCH_ITEMS and len(getattr(batch, "contexts", ())) in (0, count)


def part_of(batch: Any, indexes: Sequence[int]) -> Any:
    """A batch of only these items, with the options of the whole."""
    part = type(batch)()
    for field, value in batch.ListFields():
        if field.name in ("requests", "contexts"):
            getattr(part, field.name).extend(value[index] for index in indexes)
        else:
            setattr(part, field.name, value)
    return part
