"""Pix, cards and boleto, each to its final state."""

from lastro_dev.bench.rig import Report, Rig, Run
from lastro_dev.bench.tpcb import TPCB, tpcb_rate
from lastro_dev.bench.traffic import NO_TOKEN_BUCKET, Traffic, open_traffic

ENV = NO_TOKEN_BUCKET
_CALLERS = 4
_ROUND = 600


async def run(rig: Rig) -> Report:
    baseline_rate = await tpcb_rate(rig)
    async with open_traffic(rig) as traffic:
        before = {store: await rig.stored_bytes(store) for store in rig.stack.plan.stores}
        measured = await pay_in_rounds(traffic)
    grown = {s: (await rig.stored_bytes(s) - size) // measured.count for s, size in before.items()}
    return measured.report(TPCB, baseline_rate, bytes_per_payment=grown)


async def pay_in_rounds(traffic: Traffic) -> Run:
    async with traffic.rig.timed("mixed payments") as measured:
        await traffic.rig.keep_busy(measured, _CALLERS, lambda: traffic.round(_ROUND))
        await traffic.drain()
    return measured
