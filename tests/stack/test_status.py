import signal

from lastro.ids import PARTITIONS
from tests.support import CommandLine

EVERY_PARTITION = list(range(PARTITIONS))


async def test_status_shows_who_owns_what_even_when_a_replica_is_paused_or_dead(own_stack):
    async with own_stack(only=["accounts"], replicas=2) as stack:
        lastro = CommandLine(stack.home.path)

        async def status():
            shown = await lastro.json("status")
            partitions = {each["name"]: each["partitions"] for each in shown["processes"]}
            return partitions["accounts"], partitions["accounts-2"], shown["unowned_partitions"]

        await stack.balanced()
        first, second, unowned = await status()
        assert len(first) == len(second) and sorted(first + second) == EVERY_PARTITION
        assert unowned == {}

        await stack.kill("accounts", restart=False)
        await stack.balanced()
        assert await status() == ([], EVERY_PARTITION, {})

        stack.children["accounts-2"].send_signal(signal.SIGSTOP)
        shown = await lastro("status")
        assert shown.code == 0
        assert "No replica of accounts answers for partitions 0-15." in shown.out
