"""What recovery leaves to each service, because only the service knows its data."""

from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple

from lastro.facts.v1.recovery_facts_pb2 import LossAccepted, PostingLost
from lastro.facts.v1.recovery_pb2 import Testimony
from lastro_runtime.domain import CallContext, Record
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.writer import Writer

_PAGE = 1000


class Refilled(NamedTuple):
    """One database of a log that lacks nothing more, and is still fenced."""

    writer: Writer[Any]
    """Writes despite the fence."""
    starts: Mapping[int, int]
    """Where each partition ended when it was fenced."""
    context: CallContext

    async def records(self) -> AsyncIterator[list[Record]]:
        """What has been added since, a page at a time."""
        for partition, position in self.starts.items():
            while True:
                async with self.writer.database.connection() as db:
                    page = await log.read_range(db, partition, position + 1, position + _PAGE)
                if not page:
                    break
                yield page
                position = page[-1].position


class Repairs:
    async def find_lost_postings(
        self, partition: int, loss: LossAccepted, set_aside: AsyncIterator[Record]
    ) -> list[PostingLost]:
        """The money in a loss, as far as anybody knows. `set_aside` is what audit has of it."""
        return []

    async def mend(self, refilled: Refilled) -> list[str]:
        """Deals with what the log could not bring back, and says what it did. It may run again."""
        return []

    async def read_other_causes(self, producer: str) -> list[Testimony]:
        """Positions of a producer that are named anywhere but in this service's own log."""
        return []
