"""Several campaigns at once, each in a process and on a bank of its own."""

import asyncio
import json
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lastro.errors import LastroError

Report = dict[str, Any]


async def run_in_jobs(seeds: range, job_count: int, options: Sequence[str]) -> Report:
    """`options` are for `lastro chaos`. Each job stops at its own first violation."""
    seeds_per_job = (len(seeds) + job_count - 1) // job_count
    shares = [seeds[start : start + seeds_per_job] for start in range(0, len(seeds), seeds_per_job)]
    jobs = [asyncio.create_task(_run_job(share, options)) for share in shares]
    try:
        return combine(await asyncio.gather(*jobs))
    finally:
        for job in jobs:
            if not job.cancelling():
                job.cancel()
        await asyncio.wait(jobs)


def combine(reports: Sequence[Report]) -> Report:
    def total(name: str) -> int:
        return sum(report[name] for report in reports)

    def totals(name: str) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for report in reports:
            counts.update(report[name])
        return dict(sorted(counts.items()))

    return {
        "ok": all(report["ok"] for report in reports),
        "seeds": [seed for report in reports for seed in report["seeds"]],
        "replicas": reports[0]["replicas"],
        "operations": total("operations"),
        "outcomes": totals("outcomes"),
        "operations_by_kind": totals("operations_by_kind"),
        "faults": total("faults"),
        "faults_by_kind": totals("faults_by_kind"),
        "lost_facts": total("lost_facts"),
        "violations": [violation for report in reports for violation in report["violations"]],
        "violations_by_rule": totals("violations_by_rule"),
        "kept_in": " ".join(report["kept_in"] for report in reports if report["kept_in"]),
    }


async def _run_job(seeds: range, options: Sequence[str]) -> Report:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "lastro_cli", "chaos", "--json", *options),
        *(f"--seed={seeds.start}", f"--seeds={len(seeds)}"),
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,  # Ctrl-C reaches only this process, which then ends each job once.
    )
    try:
        output, _ = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()
        raise
    report: Report = json.loads(output or "{}")
    if "ok" not in report:
        raise LastroError(f"the job that starts at seed {seeds.start} ended without a report")
    return report
