"""CPU and memory of each process while a benchmark runs."""

import asyncio
from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any, Self

import psutil

from lastro.services import SERVICES
from lastro_dev.stack.stack import Stack

_SAMPLE_SECONDS = 4


class Usage:
    def __init__(self, stack: Stack) -> None:
        self._families = {name: psutil.Process(each.pid) for name, each in stack.children.items()}
        self._generator = psutil.Process()
        self._cpu_seconds: dict[str, float] = {}
        self._peak_bytes: Counter[str] = Counter()

    async def __aenter__(self) -> Self:
        self._before = self._sample()
        self._sampler = asyncio.create_task(self._keep_sampling())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sampler.cancel()
        self._cpu_seconds = {name: cpu - self._before[name] for name, cpu in self._sample().items()}

    @property
    def services_mb(self) -> int:
        services = (each for name, each in self._families.items() if name in SERVICES)
        return sum(int(each.memory_info().rss) for each in services) // 2**20

    def rows(self, count: int) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "cpu_seconds": round(seconds, 1),
                "cpu_us_each": round(seconds * 1e6 / max(count, 1), 1),
                "peak_mb": self._peak_bytes[name] // 2**20,
            }
            for name, seconds in self._cpu_seconds.items()
        ]

    async def _keep_sampling(self) -> None:
        while True:
            await asyncio.sleep(_SAMPLE_SECONDS)
            self._sample()

    def _sample(self) -> dict[str, float]:
        """Memory is that of a family's largest process: PostgreSQL's all share one large part."""
        # In one pass, since each search for children reads the whole table of processes.
        children = defaultdict(list)
        for process in psutil.process_iter(["ppid"]):
            children[process.info["ppid"]].append(process)
        families = {name: [each, *children[each.pid]] for name, each in self._families.items()}
        cpu = dict.fromkeys([*families, "load generator"], 0.0)
        for name, family in (families | {"load generator": [self._generator]}).items():
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    times = process.cpu_times()
                    cpu[name] += sum(times[: 2 if process is self._generator else 4])
                    self._peak_bytes[name] = max(self._peak_bytes[name], process.memory_info().rss)
        return cpu
