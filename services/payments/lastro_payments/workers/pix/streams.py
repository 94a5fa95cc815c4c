"""The streams on which the SPI's messages are read, spread evenly over the replicas.

Each replica works out its share from who owns the partitions. For a moment after a change, two of
them may disagree. If that makes one stream too many, the SPI refuses it, and it is tried again.
"""

from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial

from lastro.ids import PARTITIONS
from lastro_rails.icom import MAX_STREAMS
from lastro_runtime.service import Service

_DEFAULT_STREAMS = 3


def share_of_streams(setting: int | None, ours: Collection[int], others: Mapping[int, str]) -> int:
    """How many streams of a channel this replica reads. `others` has the other partitions' owners.

    Without a setting there are three in all, or one for each replica, up to the scheme's six.
    """
    if not ours:
        return 0
    # While partitions change hands, the size of our own share tells of replicas not yet seen.
    replica_count = max(len(set(others.values())) + 1, round(PARTITIONS / len(ours)))
    total = setting or min(max(replica_count, _DEFAULT_STREAMS), MAX_STREAMS)
    # Replicas rank by their lowest partition, and the first ones take the remainder.
    rank = len({address for partition, address in others.items() if partition < min(ours)})
    share, remainder = divmod(total, replica_count)
    return share + 1 if rank < remainder else share


def spawn_streams(
    service: Service, name: str, setting: int | None, read_stream: Callable[[], Awaitable[None]]
) -> None:
    """Runs `read_stream` as many times at once as this replica's share, while that changes."""
    ownership = service.ownership

    def partition_for(stream_number: int) -> set[int]:
        """A stream within the share goes with the lowest partition, which is the last to move."""
        share = share_of_streams(setting, ownership.partitions, ownership.others)
        return {min(ownership.partitions)} if stream_number < share else set()

    for stream_number in range(MAX_STREAMS):
        among = partial(partition_for, stream_number)
        service.spawn_for_owned(name, lambda _: read_stream(), among)
