"""The loss of a region: every store of a whole bank comes back short, each by its own tail."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from lastro.services import SERVICES
from lastro_cli.output import tell
from lastro_dev.chaos import ledger_calls
from lastro_dev.chaos.clients import Clients
from lastro_dev.chaos.history import Call
from lastro_dev.chaos.storm import Blow, Traffic, prepare
from lastro_dev.chaos.trial import Trial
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
class RegionalFailover(Trial):
    """Chaos's calls, healing and checker, around one disaster."""

    databases: tuple[str, ...]
    rto_seconds: float = 0
    acknowledged_count: int = 0

    async def _storm(self, clients: Clients) -> list[Blow]:
        await prepare(clients, _BOLETO_BURSTS)
        async with asyncio.TaskGroup() as group:
            traffic = Traffic(clients, group)
            await self._fall_behind(clients, traffic)
            audit_is_whole = self.databases[-1] == "audit"
            async with self.disaster.audit_up_to_date() if audit_is_whole else nullcontext():
                struck = perf_counter()
                await self.disaster.kill(SERVICES)
            self.acknowledged_count = sum(
                bool(call.answers) for call in clients.calls if call.kind.startswith(SERVICES)
            )
            await self.disaster.back_up(self.databases[-1])
            await self.disaster.strike(with_redis=True)
            group.create_task(traffic.trickle_while(lambda: self.disaster.is_under_way))
            await clients.world.revive()
            await self.disaster.recover(checks=True)
            await _deposit(clients)
            self.rto_seconds = round(perf_counter() - struck, 1)
            await traffic.send_burst()
        return []

    async def _fall_behind(self, clients: Clients, traffic: Traffic) -> None:
        """Each database's copy stops in its turn, ten seconds apart on the bank's clocks."""
        await traffic.send_burst()
        await asyncio.sleep(self.seconds)
        for database in self.databases[:-1]:
            await self.disaster.back_up(database)
            clients.world.advance(_STEP)
            await traffic.send_burst()
            await self.disaster.wait_for_tail(database)
            await asyncio.sleep(1)


async def fail_over_region(seconds: float) -> list[dict[str, Any]]:
    """Once with every lost fact in audit's copy, and once with that copy the shortest."""
    runs = {"audit has the lost facts": AUDIT_WHOLE, "audit is the shortest": AUDIT_SHORTEST}
    results = []
    history: list[Call] = []
    with TemporaryDirectory(prefix="lastro-drill-") as folder:
        async with open_world(Path(folder), options=replace(OPTIONS, replicas=1)) as world:
            for seed, (name, databases) in enumerate(runs.items(), start=1):
                tell(f"Rehearsing a regional failover in which {name}...")
                trial = RegionalFailover(seed, seconds, kinds=(), databases=databases)
                await trial.run(world, history)
                history += trial.calls
                results.append(_report(f"regional failover: {name}", trial))
                if not results[-1]["ok"]:
                    break
    return results


async def _deposit(clients: Clients) -> None:
    """Returns once the bank has taken a new command."""
    while True:
        call = ledger_calls.deposit(clients)
        await call.attempt()
        if call.answers:
            return


def _report(name: str, trial: RegionalFailover) -> dict[str, Any]:
    disaster, audit_is_whole = trial.disaster, trial.databases[-1] == "audit"
    lost_count = len(disaster.lost_calls)
    destroyed = disaster.restore.destroyed.values() if disaster.restore else ()
    is_as_planned = disaster.needed_people != audit_is_whole
    lost = lost_count if audit_is_whole else 0
    return {
        "name": name,
        "ok": is_as_planned and not trial.violations and not lost,
        "rto_seconds": trial.rto_seconds,
        "acknowledged": trial.acknowledged_count,
        "lost": lost,
        "lost_by_design": lost_count - lost,
        "refilled_facts": sum(map(len, destroyed)) - disaster.lost_count,
        "lost_facts": disaster.lost_count,
        "needed_people": disaster.needed_people,
        "open_breaks": len(trial.evidence.breaks) if trial.evidence else 0,
        "violations": [each._asdict() for each in trial.violations[:_EXAMPLES]],
    }
