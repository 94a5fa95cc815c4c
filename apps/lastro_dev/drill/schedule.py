"""The exercises in order, on a stack of their own."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lastro_cli.output import tell
from lastro_dev.drill.exercises import Drill, StandbyShort
from lastro_dev.drill.load import Load
from lastro_dev.drill.region import fail_over_region
from lastro_dev.drill.sites import Sites
from lastro_dev.stack.options import Options
from lastro_dev.stack.stack import Stack

OBJECTIVE_SECONDS = 15 * 60


async def run_drill(seconds: float) -> dict[str, Any]:
    """The ledger's own disasters and then, if it survived them, the whole bank's."""
    async with open_drill(seconds) as drill:
        report = await run_exercises(drill)
    regional = await fail_over_region(seconds) if report["ok"] else []
    slowest = _slowest([report, *regional])
    return report | {
        "ok": all(each["ok"] for each in (report, *regional)) and _meets_objective(slowest),
        "rto_seconds": slowest,
        "lost": sum(each["lost"] for each in (report, *regional)),
        "lost_by_design": sum(each["lost_by_design"] for each in regional),
        "regional_failovers": regional,
    }


@asynccontextmanager
async def open_drill(seconds: float) -> AsyncIterator[Drill]:
    sites, options = Sites(), Options(only=["accounts", "audit"], disposable=True)
    with TemporaryDirectory(prefix="lastro-drill-") as folder:
        async with (
            Stack(Path(folder), options, sites.adjust) as sites.stack,
            sites.stack.bank(caller="drill", timeout_seconds=OBJECTIVE_SECONDS) as bank,
        ):
            with closing(sites.spare):
                yield Drill(sites, bank, await Load.open(bank), seconds)


async def run_exercises(drill: Drill) -> dict[str, Any]:
    """Stops at the first exercise that loses a fact, or that leaves the log fenced."""
    exercises: dict[str, Callable[[], Awaitable[float]]] = {
        "failover": partial(drill.fail_over, partitioned=False),
        "failover after a partition": partial(drill.fail_over, partitioned=True),
        "restore": drill.restore,
    }
    results: list[dict[str, Any]] = []
    stopped: list[str] = []
    for name, exercise in exercises.items():
        tell(f"Rehearsing a {name}...")
        seconds: float | None = None
        try:
            seconds = round(await exercise(), 1)
        except StandbyShort as short:
            tell(short.message)
        lost = await drill.load.count_lost(drill.sites.log_url)
        counts = {"acknowledged": len(drill.load.acknowledged), "lost": lost}
        results.append({"name": name, "rto_seconds": seconds, **counts})
        if lost or seconds is None:
            break
    else:
        tell("Rehearsing a restore to an earlier point...")
        stopped = await drill.rewind()
        lost = await drill.load.count_lost(drill.sites.log_url)
    slowest = _slowest(results)
    return {
        "ok": not lost and _meets_objective(slowest),
        "rto_seconds": slowest,
        "objective_seconds": OBJECTIVE_SECONDS,
        "lost": lost,
        "exercises": results,
        "stopped_by_rewind": stopped,
    }


def _slowest(results: list[dict[str, Any]]) -> float | None:
    """None if the bank did not come back from one of them, which so has no time to recovery."""
    times = [result["rto_seconds"] for result in results]
    return None if None in times else float(max(times))


def _meets_objective(rto_seconds: float | None) -> bool:
    return rto_seconds is not None and rto_seconds <= OBJECTIVE_SECONDS
