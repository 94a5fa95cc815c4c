"""Seed after seed, until one fails, and the report of them all."""

import shutil
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from lastro_cli.output import tell
from lastro_dev.chaos.faults import FAULTS
from lastro_dev.chaos.history import Call
from lastro_dev.chaos.trial import Trial
from lastro_dev.chaos.world import open_world
from lastro_dev.stack.plan import Plan

# A stack is slow to start, but each check reads all that the stack has ever done.
SEEDS_PER_STACK = 5
_EXAMPLES_PER_RULE = 5


class Campaign:
    last: Trial

    def __init__(
        self,
        seconds: float,
        kinds: Collection[str] = tuple(FAULTS),
        adjust: Callable[[Plan], None] = lambda _: None,
    ) -> None:
        self._terms = seconds, kinds
        self._adjust = adjust
        self._seeds: list[int] = []
        self._operations: Counter[str] = Counter()
        self._outcomes = Counter(done=0, refused=0, unknown=0)
        self._faults: Counter[str] = Counter()
        self._lost_fact_count = 0
        self._kept_in = ""

    async def run(self, seeds: Sequence[int]) -> dict[str, Any]:
        while not self._kept_in and (left := seeds[len(self._seeds) :]):
            home = Path(mkdtemp(prefix="lastro-chaos-"))
            tell(f"Starting a bank of its own in {home}...")
            try:
                await self._run_on_one_stack(home, left[:SEEDS_PER_STACK])
            finally:
                if not self._kept_in:
                    shutil.rmtree(home)
        return self._report()

    async def _run_on_one_stack(self, home: Path, seeds: Sequence[int]) -> None:
        history: list[Call] = []
        async with open_world(home, self._adjust) as world:
            for seed in seeds:
                self.last = trial = Trial(seed, *self._terms)
                await trial.run(world, history)
                history += trial.calls
                self._count(trial)
                if trial.violations:
                    self._kept_in = str(home)
                    trial.keep(home)
                    return
                if trial.disaster.lost_count:  # Its breaks are no excuse for the next seed.
                    return

    def _count(self, trial: Trial) -> None:
        """Calls made while healing are checked, and not counted."""
        self._seeds.append(trial.seed)
        self._operations.update(call.kind for call in trial.calls[: trial.outcomes.total()])
        self._outcomes.update(trial.outcomes)
        self._faults.update(blow.kind for blow in trial.blows)
        self._lost_fact_count += trial.disaster.lost_count
        stages = ", ".join(f"{name} {seconds} s" for name, seconds in trial.stage_seconds.items())
        for blow in (each for each in trial.blows if each.kind == "short-restore"):
            lost_count = trial.disaster.lost_count
            tell(f"Seed {trial.seed}: restored {blow.target}; {lost_count:,} facts lost for good")
        tell(
            f"Seed {trial.seed}: {trial.outcomes.total():,} operations, {len(trial.blows)} faults, "
            f"{len(trial.violations)} violations ({stages})"
        )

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
