"""A stack to measure, and the rules of measuring."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from lastro.bank import Bank
from lastro.errors import LastroError
from lastro_cli.output import tell
from lastro_dev.bench.usage import Usage
from lastro_dev.stack.options import Options
from lastro_dev.stack.stack import Stack
from lastro_runtime.process import collect_rarely

Report = dict[str, Any]


class Unverified(LastroError):
    """The work was not done as counted."""


@dataclass
class Run:
    count: int = 0
    latencies_seconds: list[float] = field(default_factory=list)
    seconds: float = 0
    processes: list[dict[str, Any]] = field(default_factory=list)
    minutes: list[dict[str, int]] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return self.count / self.seconds

    def report(self, baseline: str, baseline_rate: float, **more: Any) -> Report:
        return {
            "rate": round(self.rate),
            "baseline": baseline,
            "baseline_rate": round(baseline_rate),
            "ratio": round(self.rate / baseline_rate, 2),
            "count": self.count,
            "seconds": round(self.seconds, 1),
            **more,
            "latency_ms": percentiles_ms(self.latencies_seconds),
            "processes": self.processes,
            "minutes": self.minutes,
        }


@dataclass
class Rig:
    stack: Stack
    bank: Bank
    seconds: int
    size: int | None

    @asynccontextmanager
    async def timed(self, what: str) -> AsyncIterator[Run]:
        """From an idle stack until every consumer has caught up. The caller does the counting."""
        await self.settle()
        tell(f"Measuring {what}...")
        async with Usage(self.stack) as usage:
            run, started = Run(), perf_counter()
            minutes = asyncio.create_task(_note_minutes(run, usage))
            yield run
            await self.stack.caught_up()
            run.seconds = perf_counter() - started
            minutes.cancel()
        run.processes = usage.rows(run.count)

    async def settle(self) -> None:
        """So that no measurement pays for the one before it."""
        await self.stack.caught_up()
        async with self.stack.superuser("accounts") as db:
            await db.execute("CHECKPOINT")
        collect_rarely()  # Or the generator's own pauses would count as the bank's latency.

    async def stored_bytes(self, store: str) -> int:
        """A whole database: for a log, its facts, indexes, request ids and snapshots."""
        async with self.stack.superuser(store) as db:
            return int(await db.fetchval("SELECT pg_database_size(current_database())"))

    async def keep_busy(self, run: Run, callers: int, call: Callable[[], Awaitable[int]]) -> None:
        """Each caller calls again as soon as it is answered. A call returns how much it did."""
        deadline = perf_counter() + self.seconds

        async def caller() -> None:
            while (started := perf_counter()) < deadline:
                done = await call()
                run.count += done
                run.latencies_seconds.append(perf_counter() - started)

        await asyncio.gather(*(caller() for _ in range(callers)))


@asynccontextmanager
async def open_rig(seconds: int, size: int | None, env: Mapping[str, str]) -> AsyncIterator[Rig]:
    tell("Starting a stack...")
    with TemporaryDirectory(prefix="lastro-bench-") as folder:
        async with (
            Stack(Path(folder), Options(disposable=True, env=env)) as stack,
            stack.bank(caller="bench", timeout_seconds=120) as bank,
        ):
            yield Rig(stack, bank, seconds, size)


async def _note_minutes(run: Run, usage: Usage) -> None:
    while True:
        before = run.count
        await asyncio.sleep(60)
        rate, memory_mb = (run.count - before) // 60, usage.services_mb
        run.minutes.append({"minute": len(run.minutes) + 1, "rate": rate, "services_mb": memory_mb})
        tell(f"Minute {len(run.minutes)}: {rate} a second, services in {memory_mb} MB.")


def verify(holds: object, claim: str) -> None:
    if not holds:
        raise Unverified(f"the benchmark expected that {claim}")


def percentiles_ms(latencies_seconds: list[float]) -> dict[str, float]:
    ordered = sorted(latencies_seconds)
    ranks = (50, 95, 99) if ordered else ()
    return {f"p{n}": round(ordered[len(ordered) * n // 100] * 1000, 1) for n in ranks}
