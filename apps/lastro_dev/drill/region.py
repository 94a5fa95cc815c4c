"""The loss of a region: every store of a whole bank comes back short, each by its own tail."""

import asyncio
import shutil
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter
from typing import Any

from lastro.services import SERVICES
from lastro_cli.output import tell
from lastro_dev.chaos import ledger_calls
from lastro_dev.chaos.clients import Clients
from lastro_dev.chaos.history import Call
from lastro_dev.chaos.seed_run import SeedRun
from lastro_dev.chaos.storm import BurstSender, InjectedFault, prepare
from lastro_dev.chaos.world import OPTIONS, open_world

# The databases, from the one that loses a minute to the one that loses nothing.
AUDIT_WHOLE = (
    "reconciler",
    "accounts",
    "cards",
    "accounts_read",
    "payments",
    "accounts_2",
    "audit",
)
AUDIT_SHORTEST = (
    "audit",
    "accounts",
    "payments",
    "reconciler",
    "accounts_read",
    "cards",
    "accounts_2",
)

_STEP = timedelta(seconds=10)
_BOLETO_BURSTS = 20
_EXAMPLES = 5


@dataclass(kw_only=True)
class RegionalFailover(SeedRun):
    """Chaos's calls, healing and checker, around one disaster."""

    databases: tuple[str, ...]
    rto_seconds: float | None = None
    """None until the bank has taken a command again."""
    acknowledged_count: int = 0

    async def _storm(self, clients: Clients) -> list[InjectedFault]:
        await prepare(clients, _BOLETO_BURSTS)
        async with asyncio.TaskGroup() as group:
            sender = BurstSender(clients, group)
            await self._fall_behind(clients, sender)
            audit_is_whole = self.databases[-1] == "audit"
            async with self.disaster.audit_up_to_date() if audit_is_whole else nullcontext():
                disaster_time = perf_counter()
                await self.disaster.kill(SERVICES)
            self.acknowledged_count = sum(
                bool(call.answers) for call in clients.calls if call.kind.startswith(SERVICES)
            )
            await self.disaster.back_up(self.databases[-1])
            await self.disaster.restore_backups(with_redis=True)
            group.create_task(sender.trickle_while(lambda: self.disaster.is_under_way))
            await clients.world.wait_until_up()
            await self.disaster.recover(checks=True)
            await _deposit(clients)
            self.rto_seconds = round(perf_counter() - disaster_time, 1)
            await sender.send_burst()
        return []

    async def _fall_behind(self, clients: Clients, sender: BurstSender) -> None:
        """Each database's copy stops in its turn, ten seconds apart on the bank's clocks."""
        await sender.send_burst()
        await asyncio.sleep(self.seconds)
        for database in self.databases[:-1]:
            await self.disaster.back_up(database)
            clients.world.advance(_STEP)
            await sender.send_burst()
            await self.disaster.wait_for_tail(database)
            await asyncio.sleep(1)


async def fail_over_region(seconds: float) -> list[dict[str, Any]]:
    """Once with every lost fact in audit's copy, and once with that copy the shortest."""
    runs = {"audit has the lost facts": AUDIT_WHOLE, "audit is the shortest": AUDIT_SHORTEST}
    results = []
    history: list[Call] = []
    home, is_kept = Path(mkdtemp(prefix="lastro-drill-")), False
    try:
        async with open_world(home, options=replace(OPTIONS, replicas=1)) as world:
            for seed, (name, databases) in enumerate(runs.items(), start=1):
                tell(f"Rehearsing a regional failover in which {name}...")
                run = RegionalFailover(seed, seconds, kinds=(), databases=databases)
                await run.execute(world, history)
                history += run.calls
                report = _report(f"regional failover: {name}", run)
                is_kept = not report["ok"]
                results.append(report | {"kept_in": str(home) if is_kept else ""})
                if is_kept:
                    run.save_evidence(home)
                    break
    finally:
        if not is_kept:
            shutil.rmtree(home)
    return results


async def _deposit(clients: Clients) -> None:
    """Returns once the bank has taken a new command."""
    while True:
        call = ledger_calls.deposit(clients)
        await call.attempt()
        if call.answers:
            return


def _report(name: str, run: RegionalFailover) -> dict[str, Any]:
    disaster, audit_is_whole = run.disaster, run.databases[-1] == "audit"
    lost_count = len(disaster.lost_calls)
    destroyed = disaster.restore.destroyed.values() if disaster.restore else ()
    # People must accept a loss exactly when audit's copy cannot refill it.
    is_as_planned = disaster.needed_people == (not audit_is_whole)
    lost = lost_count if audit_is_whole else 0
    return {
        "name": name,
        "ok": is_as_planned and not run.violations and not lost,
        "rto_seconds": run.rto_seconds,
        "acknowledged": run.acknowledged_count,
        "lost": lost,
        "lost_by_design": lost_count - lost,
        "refilled_facts": sum(map(len, destroyed)) - disaster.lost_count,
        "lost_facts": disaster.lost_count,
        "needed_people": disaster.needed_people,
        "open_breaks": len(run.evidence.breaks) if run.evidence else 0,
        "violations": [each._asdict() for each in run.violations[:_EXAMPLES]],
    }
