"""Batched transfers among many accounts."""

from lastro_dev.bench.customers import BATCH_SIZE, Customers
from lastro_dev.bench.measurement import Measurement, Report
from lastro_dev.bench.rig import Rig, on_one_stack
from lastro_dev.bench.tpcb import TPCB, tpcb_rate

_CALLERS_PER_REPLICA = 8


@on_one_stack()
async def run(rig: Rig) -> Report:
    customers = await Customers.open(rig)
    baseline_rate = await tpcb_rate(rig)
    bytes_before = await rig.stored_bytes("accounts")
    measured = await transfer_in_batches(rig, customers)
    grown = await rig.stored_bytes("accounts") - bytes_before
    return measured.report(TPCB, baseline_rate, bytes_per_transfer=grown // measured.count)


async def transfer_in_batches(rig: Rig, customers: Customers, to_id: str = "") -> Measurement:
    async with rig.timed("transfers to one account" if to_id else "batched transfers") as measured:
        await keep_transferring(rig, measured, customers, to_id)
    await customers.verify_balances()
    return measured


async def keep_transferring(
    rig: Rig, measured: Measurement, customers: Customers, to_id: str = ""
) -> None:
    await rig.keep_busy(
        measured,
        lambda: customers.transfer_batch(to_id),
        callers=rig.callers(_CALLERS_PER_REPLICA),
        items_per_call=BATCH_SIZE,
    )
