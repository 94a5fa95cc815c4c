"""A stack to measure, and the rules of measuring."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from lastro.audit.v1.resources_pb2 import Verification
from lastro.bank import Bank
from lastro.errors import LastroError
from lastro_cli.output import tell
from lastro_dev.bench.measurement import Measurement, Report
from lastro_dev.bench.usage import UsageMeter
from lastro_dev.stack.options import Options
from lastro_dev.stack.plan import Plan
from lastro_dev.stack.stack import Stack
from lastro_runtime.process import collect_rarely


class Unverified(LastroError):
    """The work was not done as counted."""


@dataclass(frozen=True)
class BenchOptions:
    """The options of `lastro bench`. None stands for what is usual in the chosen benchmark."""

    seconds: int
    size: int | None = None
    replicas: int | None = None
    callers: int | None = None
    core_share: float | None = None


@dataclass
class Rig:
    stack: Stack
    bank: Bank
    options: BenchOptions

    @property
    def replicas(self) -> int:
        return self.stack.plan.options.replicas

    def callers(self, per_replica: int) -> int:
        """A bank runs more replicas because it has more callers, so the load grows with them."""
        return self.options.callers or per_replica * self.replicas

    @asynccontextmanager
    async def timed(self, what: str) -> AsyncIterator[Measurement]:
        """From an idle stack until every consumer has caught up. The caller does the counting."""
        await self.settle()
        tell(f"Measuring {what}...")
        measured = Measurement(replicas=self.replicas)
        async with UsageMeter(self.stack) as meter:
            started = perf_counter()
            minutes = asyncio.create_task(_record_each_minute(measured, meter))
            try:
                yield measured
                await self.stack.caught_up()
            finally:
                minutes.cancel()
            measured.seconds = perf_counter() - started
        measured.usages = meter.usages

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

    async def verify_logs(self, *, incremental: bool = False) -> Verification:
        updates = self.bank.audit.verify_logs(reason="benchmark", incremental=incremental)
        async for update in updates:
            result = update.verification
        verify(result.ok, "the verification finds nothing wrong")
        return result

    async def keep_busy(
        self,
        measured: Measurement,
        call: Callable[[], Awaitable[object]],
        *,
        callers: int,
        items_per_call: int = 1,
    ) -> None:
        """Each caller calls again as soon as it is answered, until the time is up."""
        deadline = perf_counter() + self.options.seconds
        measured.callers, measured.items_per_call = callers, items_per_call

        async def caller() -> None:
            while (started := perf_counter()) < deadline:
                await call()
                measured.count += items_per_call
                measured.latencies_seconds.append(perf_counter() - started)

        await asyncio.gather(*(caller() for _ in range(callers)))


@asynccontextmanager
async def open_rig(
    options: BenchOptions, env: Mapping[str, str], adjust: Callable[[Plan], None] = lambda _: None
) -> AsyncIterator[Rig]:
    replicas = options.replicas or 1
    tell(f"Starting a stack with {replicas} of each service...")
    with TemporaryDirectory(prefix="lastro-bench-") as folder:
        async with (
            Stack(
                Path(folder), Options(replicas=replicas, disposable=True, env=env), adjust
            ) as stack,
            stack.bank(caller="bench", timeout_seconds=120) as bank,
        ):
            await stack.balanced()
            yield Rig(stack, bank, options)


def on_one_stack(
    env: Mapping[str, str] | None = None,
) -> Callable[[Callable[[Rig], Awaitable[Report]]], Callable[[BenchOptions], Awaitable[Report]]]:
    """Makes a benchmark of a function that measures one rig. `env` is for the stack's processes."""

    def decorate(
        measure: Callable[[Rig], Awaitable[Report]],
    ) -> Callable[[BenchOptions], Awaitable[Report]]:
        @wraps(measure)
        async def run(options: BenchOptions) -> Report:
            async with open_rig(options, env or {}) as rig:
                return {"replicas": rig.replicas} | await measure(rig)

        return run

    return decorate


def verify(holds: object, claim: str) -> None:
    if not holds:
        raise Unverified(f"the benchmark expected that {claim}")


async def _record_each_minute(measured: Measurement, meter: UsageMeter) -> None:
    """A long run shows in these whether its rate and its memory stay level."""
    while True:
        count_before = measured.count
        await asyncio.sleep(60)
        minute, rate = len(measured.minutes) + 1, (measured.count - count_before) // 60
        memory_mb = meter.services_mb()
        measured.minutes.append({"minute": minute, "rate": rate, "services_mb": memory_mb})
        tell(f"Minute {minute}: {rate} a second, services in {memory_mb} MB.")
