"""Which replica of a local stack owns which partitions, by what each one says of itself."""

from collections.abc import Iterable
from pathlib import Path

from lastro.bank import Bank
from lastro.errors import Transient
from lastro.ids import PARTITIONS

_ANSWER_SECONDS = 2


async def ask_partitions(home: Path, service: str, address: str) -> list[int]:
    """Those that the replica at `address` owns: none, if it does not answer."""
    async with Bank(
        {service: address}, home=home, retry=False, timeout_seconds=_ANSWER_SECONDS
    ) as bank:
        try:
            answer = await getattr(bank, service).list_partition_owners()
        except Transient:
            return []
    own = (owner for owner in answer.owners if owner.address == answer.replica_address)
    return sorted(owner.partition for owner in own)


def unowned(shares: Iterable[list[int]]) -> list[int]:
    """`shares` are the partitions of each replica of one service."""
    owned = {partition for share in shares for partition in share}
    return [partition for partition in range(PARTITIONS) if partition not in owned]


def is_balanced(shares: list[list[int]], database_count: int) -> bool:
    """Each database's partitions are shared out apart, and each may leave a remainder."""
    sizes = [len(share) for share in shares]
    return not unowned(shares) and max(sizes) - min(sizes) <= database_count
