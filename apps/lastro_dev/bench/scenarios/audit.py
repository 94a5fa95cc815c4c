"""Facts verified a second, and what a verification costs the commands that run beside it."""

import asyncio

from lastro_dev.bench.customers import Customers
from lastro_dev.bench.measurement import Measurement, Report, percentiles_ms
from lastro_dev.bench.rig import Rig, on_one_stack
from lastro_dev.bench.scenarios.ledger import keep_transferring

# With few facts, a verification would time little but its visits to 80 partitions.
_WRITING_PERIODS = 3
_FACTS_PER_TRANSFER = 2


@on_one_stack()
async def run(rig: Rig) -> Report:
    customers = await Customers.open(rig)
    async with rig.timed("how fast the bank writes facts") as written:
        for _ in range(_WRITING_PERIODS):
            await keep_transferring(rig, written, customers)
    async with rig.timed("a verification") as verified:
        verified.count = (await rig.verify_logs()).fact_count

    async def transfer() -> None:
        (request,) = customers.transfers(1)
        await customers.bank_for(request.account_id).accounts.batch_transfer(requests=[request])

    async def keep_verifying() -> None:
        while not finished.is_set():
            await rig.verify_logs()

    alone, while_verifying, finished = Measurement(), Measurement(), asyncio.Event()
    await rig.keep_busy(alone, transfer, callers=1)
    verifying = asyncio.create_task(keep_verifying())
    await rig.keep_busy(while_verifying, transfer, callers=1)
    finished.set()
    await verifying
    return verified.report(
        "facts written a second, at full load",
        _FACTS_PER_TRANSFER * written.rate,
        transfer_ms_alone=percentiles_ms(alone.latencies_seconds),
        transfer_ms_while_verifying=percentiles_ms(while_verifying.latencies_seconds),
        processes_while_writing=written.processes(),
    )
