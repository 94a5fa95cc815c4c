"""Batched transfers among many accounts."""

from lastro_dev.bench.customers import Customers
from lastro_dev.bench.rig import Report, Rig, Run
from lastro_dev.bench.tpcb import TPCB, tpcb_rate

_CALLERS = 8


async def run(rig: Rig) -> Report:
    customers = await Customers.open(rig)
    baseline_rate = await tpcb_rate(rig)
    bytes_before = await rig.stored_bytes("accounts")
    measured = await transfer_in_batches(rig, customers)
    grown = await rig.stored_bytes("accounts") - bytes_before
    return measured.report(TPCB, baseline_rate, bytes_per_transfer=grown // measured.count)


async def transfer_in_batches(rig: Rig, customers: Customers, to_id: str = "") -> Run:
    async with rig.timed("transfers to one account" if to_id else "batched transfers") as measured:
        await rig.keep_busy(measured, _CALLERS, lambda: customers.transfer_batch(to_id))
    await customers.verify_balances()
    return measured
