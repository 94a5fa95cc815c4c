"""Facts verified a second, and what a verification costs the commands that run beside it."""

import asyncio

from lastro.audit.v1.resources_pb2 import Verification
from lastro_dev.bench.customers import Customers
from lastro_dev.bench.rig import Report, Rig, Run, percentiles_ms, verify

_CALLERS = 8
_SPELLS = 3  # A verification of few facts would time little but its visits to 80 partitions.


async def run(rig: Rig) -> Report:
    customers = await Customers.open(rig)
    async with rig.timed("how fast the bank writes facts") as written:
        for _ in range(_SPELLS):
            await rig.keep_busy(written, _CALLERS, customers.transfer_batch)
    async with rig.timed("a verification") as verified:
        verified.count = (await _verify(rig)).fact_count

    async def transfer() -> int:
        await rig.bank.accounts.batch_transfer(requests=customers.transfers(1))
        return 1

    async def keep_verifying() -> None:
        while not finished.is_set():
            await _verify(rig)

    alone, beside, finished = Run(), Run(), asyncio.Event()
    await rig.keep_busy(alone, 1, transfer)
    verifying = asyncio.create_task(keep_verifying())
    await rig.keep_busy(beside, 1, transfer)
    finished.set()
    await verifying
    return verified.report(
        "facts written a second, at full load",
        2 * written.rate,
        transfer_ms_alone=percentiles_ms(alone.latencies_seconds),
        transfer_ms_while_verifying=percentiles_ms(beside.latencies_seconds),
        processes_while_writing=written.processes,
    )


async def _verify(rig: Rig) -> Verification:
    async for update in rig.bank.audit.verify_logs(reason="benchmark"):
        result = update.verification
    verify(result.ok, "the verification finds nothing wrong")
    return result
