"""The rate of `mix` with one, two and three replicas, each of which has only a share of a core.

The stores, the sandbox and the load generator run freely. So the machine acts as many slow ones,
and time that replicas spend waiting for each other's locks shows as a lower rate.
"""

import asyncio
import sys
from dataclasses import replace

from lastro.errors import InvalidRequest
from lastro_dev.bench.measurement import Measurement, Report
from lastro_dev.bench.rig import BenchOptions, Rig, open_rig
from lastro_dev.bench.scenarios.mix import pay_in_rounds
from lastro_dev.bench.throttle import throttled
from lastro_dev.bench.traffic import FULL_LOAD_ENV, open_traffic

_USUAL_REPLICAS = 3
_MIN_RATIO = 2.2  # For the usual number of replicas.
# Fifteen replicas can then use a core and a half at most, and most of them need far less.
_USUAL_CORE_SHARE = 0.1
# A slow replica takes about as long over this as one with a whole core does over a round of `mix`.
_PAYMENTS_PER_ROUND = 100
_IDLE_SECONDS = 2


async def run(options: BenchOptions) -> Report:
    if sys.platform != "linux":
        raise InvalidRequest("this benchmark needs Linux, to read other processes' CPU clocks")
    most_replicas = options.replicas or _USUAL_REPLICAS
    core_share = options.core_share or _USUAL_CORE_SHARE
    runs: list[Measurement] = []
    for replicas in range(1, most_replicas + 1):
        async with open_rig(replace(options, replicas=replicas), FULL_LOAD_ENV) as rig:
            runs.append(await _measure(rig, core_share))
            if replicas == 1:
                idle_core_share = await _idle_core_share(rig)

    one, many = runs[0], runs[-1]
    report = many.report("mix with one replica", one.rate) | {
        "core_share": core_share,
        "idle_core_share": idle_core_share,
        "runs": [_summarize(each, one.rate) for each in runs],
    }
    if most_replicas == _USUAL_REPLICAS:
        report.update(target=f"at least {_MIN_RATIO}", met=many.rate / one.rate >= _MIN_RATIO)
    return report


async def _measure(rig: Rig, core_share: float) -> Measurement:
    async with open_traffic(rig) as traffic:
        replicas = (rig.stack.children[name] for name in rig.stack.plan.replicas_of())
        async with throttled([each.pid for each in replicas if each.pid], core_share):
            return await pay_in_rounds(traffic, _PAYMENTS_PER_ROUND)


async def _idle_core_share(rig: Rig) -> float:
    """What the busiest service uses with nothing to do. It comes out of that service's share."""
    async with rig.timed("an idle bank") as idle:
        await asyncio.sleep(_IDLE_SECONDS)
    return round(idle.busiest_replica.cpu_seconds / idle.seconds, 3)


def _summarize(measured: Measurement, rate_with_one: float) -> Report:
    """If `cores_used` nears the machine's cores, the machine was the limit and not the shares."""
    busiest = measured.busiest_replica
    return {
        "replicas": measured.replicas,
        "rate": round(measured.rate),
        "ratio": round(measured.rate / rate_with_one, 2),
        "items_in_flight": measured.callers * measured.items_per_call,
        "cores_used": round(measured.cpu_seconds / measured.seconds, 2),
        "busiest_service": busiest.name,
        "busiest_core_share": round(busiest.cpu_seconds / measured.seconds, 3),
    }
