"""From what the witnesses saw to what a log lacks, and how much of it audit can give back."""

from collections.abc import Iterable, Sequence
from datetime import UTC, timedelta
from hashlib import sha256

from lastro.facts.v1.recovery_pb2 import Gap, Testimony
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import Record, chain_hash
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.bisection import last_where
from lastro_runtime.eventstore.fencing import losses
from lastro_runtime.recovery.copy import AuditCopy

# A witness's time and a fact's were both set by the producer, but perhaps by different replicas.
_SKEW = timedelta(milliseconds=200)


async def measure(
    database: Database, unmet: Sequence[Testimony], copy: AuditCopy | None
) -> list[Gap]:
    """`copy` is None while audit does not answer."""
    partitions = [
        _Partition(database, number, [each for each in unmet if each.partition == number], copy)
        for number in sorted({each.partition for each in unmet})
    ]
    gaps = [await partition.measure() for partition in partitions]
    # A posting can span partitions. Once one has forked, refilling the others would split some.
    if any(gap.kept_position < gap.head_position for gap in gaps):
        for gap in gaps:
            gap.refillable_count = 0
    if not any(gap.refillable_count for gap in gaps):
        for partition, gap in zip(partitions, gaps, strict=True):
            gap.kept_position = min(gap.kept_position, await partition.kept_by_time())
    for gap in gaps:
        gap.lost_count = gap.seen_position - gap.kept_position - gap.refillable_count
    return gaps


def loss_id(gaps: Iterable[Gap]) -> str:
    """Two people who accept the same id have accepted the same facts."""
    lost = [(gap.partition, gap.kept_position, gap.seen_position) for gap in gaps if gap.lost_count]
    return sha256(repr(sorted(lost)).encode()).hexdigest()[:12] if lost else ""


class _Partition:
    def __init__(
        self, database: Database, number: int, unmet: Sequence[Testimony], copy: AuditCopy | None
    ) -> None:
        self._database = database
        self._number = number
        self._unmet = unmet
        self._copy = copy
        self._head = 0
        self._settled = 0
        """The last position of an earlier accepted loss. No new fork is looked for before it."""
        self._placed_by_audit = False
        """Whether audit's copy showed where the log forked, so that no estimate is needed."""

    async def measure(self) -> Gap:
        async with self._database.connection() as db:
            self._head = head = (await log.read_heads(db))[self._number].position
            declared = await losses.read_losses(db, self._number)
        self._settled = min(max((loss.last_position for loss in declared), default=0), head)
        # A position that the log has, with another hash, is past a fork.
        kept = min([head, *(each.position - 1 for each in self._unmet)])
        seen, copied = max(each.position for each in self._unmet), 0
        if self._copy:
            copied = (await self._copy.read(self._number, 0, 0)).last_position
            shared = min(copied, head)
            # The last position at which the log and audit's copy have the same fact.
            agreed = await last_where(self._is_copied, min(self._settled, shared), shared)
            self._placed_by_audit = agreed < shared
            if agreed < copied and copied > self._settled:
                kept, seen = min(kept, agreed), max(seen, copied)
        return Gap(
            partition=self._number,
            head_position=head,
            kept_position=kept,
            seen_position=seen,
            refillable_count=copied - head if copied > head and await self._next_fits() else 0,
            witnesses=sorted({each.witness for each in self._unmet}),
        )

    async def kept_by_time(self) -> int:
        """Estimates where the log forked, if audit cannot show it, from the witnesses' times.

        Facts recorded after the last one that a witness of the lost history saw must be new.
        Too early an answer only makes consumers read some facts again, which they can bear.
        """
        times = [
            t.complete_time.ToDatetime(UTC) for t in self._unmet if t.HasField("complete_time")
        ]
        if self._placed_by_audit or not times:
            return self._head

        async def was_read(position: int) -> bool:
            return (await self._fact(position)).record_time <= max(times) + _SKEW

        return await last_where(was_read, self._settled, self._head)

    async def _next_fits(self) -> bool:
        """Whether audit's next fact continues its key's hash chain. If not, the rest is lost."""
        if self._copy is None:
            return False
        if not (records := (await self._copy.read(self._number, self._head, 1)).records):
            return False
        record = records[0]
        async with self._database.connection() as db:
            earlier = await log.read_hundreds(db, {record.key: (record.version - 1) // 100}, 2)
        last = earlier[-1] if earlier else None
        follows = record.version == (last.version if last else 0) + 1
        return follows and chain_hash(last.hash if last else b"", record) == record.hash

    async def _is_copied(self, position: int) -> bool:
        copied = self._copy and await self._copy.hash_at(self._number, position)
        return copied == (await self._fact(position)).hash

    async def _fact(self, position: int) -> Record:
        async with self._database.connection() as db:
            (record,) = await log.read_range(db, self._number, position, position)
        return record
