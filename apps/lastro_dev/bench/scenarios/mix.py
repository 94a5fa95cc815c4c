"""Pix, cards and boleto, each to its final state."""

from lastro_dev.bench.measurement import Measurement, Report
from lastro_dev.bench.rig import Rig, on_one_stack
from lastro_dev.bench.tpcb import TPCB, tpcb_rate
from lastro_dev.bench.traffic import FULL_LOAD_ENV, Traffic, open_traffic

_CALLERS_PER_REPLICA = 4
_PAYMENTS_PER_ROUND = 600


@on_one_stack(FULL_LOAD_ENV)
async def run(rig: Rig) -> Report:
    baseline_rate = await tpcb_rate(rig)
    async with open_traffic(rig) as traffic:
        bytes_before = {store: await rig.stored_bytes(store) for store in rig.stack.plan.stores}
        measured = await pay_in_rounds(traffic)
    bytes_per_payment = {
        store: (await rig.stored_bytes(store) - before) // measured.count
        for store, before in bytes_before.items()
    }
    return measured.report(TPCB, baseline_rate, bytes_per_payment=bytes_per_payment)


async def pay_in_rounds(traffic: Traffic, round_size: int = _PAYMENTS_PER_ROUND) -> Measurement:
    rig, late_before = traffic.rig, traffic.late_purchase_count
    async with rig.timed("mixed payments") as measured:
        await rig.keep_busy(
            measured,
            lambda: traffic.round(round_size),
            callers=rig.callers(_CALLERS_PER_REPLICA),
            items_per_call=round_size,
        )
        await traffic.drain()
    measured.late_purchase_count = traffic.late_purchase_count - late_before
    return measured
