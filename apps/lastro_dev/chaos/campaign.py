"""Seed after seed, until one fails, and the report of them all."""

import shutil
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from lastro_cli.output import tell
from lastro_dev.chaos.faults import SHORT_RESTORE, usual_faults
from lastro_dev.chaos.history import Call
from lastro_dev.chaos.seed_run import SeedRun
from lastro_dev.chaos.world import OPTIONS, open_world
from lastro_dev.stack.plan import Plan

# A stack is slow to start, but each check reads all that the stack has ever done.
SEEDS_PER_STACK = 3
_EXAMPLES_PER_RULE = 5


class Campaign:
    last: SeedRun

    def __init__(
        self,
        seconds: float,
        kinds: Collection[str] | None = None,
        adjust: Callable[[Plan], None] = lambda _: None,
        replicas: int = OPTIONS.replicas,
    ) -> None:
        """`kinds` are the faults to inject, if not each seed's usual ones."""
        self._seconds = seconds
        self._kinds = kinds
        self._adjust = adjust
        self._options = replace(OPTIONS, replicas=replicas)
        self._seeds: list[int] = []
        self._operations: Counter[str] = Counter()
        self._outcomes = Counter(done=0, refused=0, unknown=0)
        self._faults: Counter[str] = Counter()
        self._lost_fact_count = 0
        self._kept_in = ""

    async def run(self, seeds: Sequence[int]) -> dict[str, Any]:
        while not self._kept_in and (seeds_left := seeds[len(self._seeds) :]):
            home = Path(mkdtemp(prefix="lastro-chaos-"))
            tell(f"Starting a bank of its own in {home}...")
            try:
                await self._run_on_one_stack(home, seeds_left[:SEEDS_PER_STACK])
            finally:
                if not self._kept_in:
                    shutil.rmtree(home)
        return self._report()

    async def _run_on_one_stack(self, home: Path, seeds: Sequence[int]) -> None:
        history: list[Call] = []
        async with open_world(home, self._adjust, self._options) as world:
            for seed in seeds:
                self.last = run = SeedRun(seed, self._seconds, self._kinds or usual_faults(seed))
                await run.execute(world, history)
                history += run.calls
                self._count(run)
                _tell_of(run)
                if run.violations:
                    self._kept_in = str(home)
                    run.save_evidence(home)
                    return
                if run.disaster.lost_count:  # Its breaks must not explain the next seed's faults.
                    return

    def _count(self, run: SeedRun) -> None:
        """Calls made while healing are checked, and not counted."""
        storm_calls = run.calls[: run.outcomes.total()]
        self._seeds.append(run.seed)
        self._operations.update(call.kind for call in storm_calls)
        self._outcomes.update(run.outcomes)
        self._faults.update(fault.kind for fault in run.faults)
        self._lost_fact_count += run.disaster.lost_count

    def _report(self) -> dict[str, Any]:
        broken: Counter[str] = Counter()
        examples = []
        for violation in self.last.violations:
            broken[violation.rule] += 1
            if broken[violation.rule] <= _EXAMPLES_PER_RULE:
                examples.append(violation._asdict())
        return {
            "ok": not broken,
            "seeds": self._seeds,
            "replicas": self._options.replicas,
            "operations": self._operations.total(),
            "outcomes": self._outcomes,
            "operations_by_kind": dict(sorted(self._operations.items())),
            "faults": self._faults.total(),
            "faults_by_kind": dict(sorted(self._faults.items())),
            "lost_facts": self._lost_fact_count,
            "violations": examples,
            "violations_by_rule": broken,
            "kept_in": self._kept_in,
        }


def _tell_of(run: SeedRun) -> None:
    for fault in run.faults:
        if fault.kind == SHORT_RESTORE:
            lost_count = run.disaster.lost_count
            tell(f"Seed {run.seed}: restored {fault.target}; {lost_count:,} facts lost for good")
    stages = ", ".join(f"{name} {seconds} s" for name, seconds in run.stage_seconds.items())
    tell(
        f"Seed {run.seed}: {run.outcomes.total():,} operations, {len(run.faults)} faults, "
        f"{len(run.violations)} violations ({stages})"
    )
