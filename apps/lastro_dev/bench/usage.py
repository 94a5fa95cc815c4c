"""CPU and memory of each process while a benchmark runs."""

import asyncio
from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple, Self

import psutil

from lastro_dev.stack.stack import Stack

_LOAD_GENERATOR = "load generator"
_SAMPLE_SECONDS = 4


class Usage(NamedTuple):
    """Of one process of the stack, with the processes that it started."""

    name: str
    is_replica: bool
    """Whether it is a replica of a service, and not a store or a part of the benchmark."""
    cpu_seconds: float
    peak_bytes: int
    """Of the largest of those processes, since PostgreSQL's all share most of their memory."""


class UsageMeter:
    def __init__(self, stack: Stack) -> None:
        self.usages: list[Usage] = []
        """Filled in on leaving."""
        self._replicas = stack.plan.replicas_of()
        self._processes = {name: psutil.Process(each.pid) for name, each in stack.children.items()}
        self._peak_bytes: Counter[str] = Counter()

    async def __aenter__(self) -> Self:
        self._cpu_seconds_before = self._sample()
        self._sampler = asyncio.create_task(self._keep_sampling())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sampler.cancel()
        self.usages = [
            Usage(
                name=name,
                is_replica=name in self._replicas,
                cpu_seconds=cpu_seconds - self._cpu_seconds_before[name],
                peak_bytes=self._peak_bytes[name],
            )
            for name, cpu_seconds in self._sample().items()
        ]

    def services_mb(self) -> int:
        return sum(int(self._processes[name].memory_info().rss) for name in self._replicas) // 2**20

    async def _keep_sampling(self) -> None:
        while True:
            await asyncio.sleep(_SAMPLE_SECONDS)
            self._sample()

    def _sample(self) -> dict[str, float]:
        """Notes each peak of memory, and returns the CPU seconds used so far."""
        # In one pass, since each search for children reads the whole table of processes.
        children = defaultdict(list)
        for process in psutil.process_iter(["ppid"]):
            children[process.info["ppid"]].append(process)

        cpu_seconds = dict.fromkeys(self._processes, 0.0)
        for name, parent in self._processes.items():
            for process in parent, *children[parent.pid]:
                with suppress(psutil.NoSuchProcess):
                    times = process.cpu_times()
                    of_ended_children = times.children_user + times.children_system
                    cpu_seconds[name] += times.user + times.system + of_ended_children
                    self._note_memory(name, process)

        generator = psutil.Process()  # Its children are the stack, which is counted above.
        times = generator.cpu_times()
        cpu_seconds[_LOAD_GENERATOR] = times.user + times.system
        self._note_memory(_LOAD_GENERATOR, generator)
        return cpu_seconds

    def _note_memory(self, name: str, process: psutil.Process) -> None:
        self._peak_bytes[name] = max(self._peak_bytes[name], process.memory_info().rss)
