import asyncio
import sys
import time

import psutil
import pytest

from lastro.services import SERVICES
from lastro_dev.bench.throttle import throttled
from tests.support import CommandLine, eventually

OTHERS = "hot", "single", "mix", "charges", "rebuild", "reconcile", "audit", "tracing"
LONGER = [pytest.param(name, marks=pytest.mark.slow) for name in OTHERS]
TRIAL = "--seconds=1", "--size=500"

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="the throttle needs Linux")


@pytest.mark.parametrize("name", ["ledger", *LONGER])
async def test_a_benchmark_reports_verified_work_beside_its_baseline(name, tmp_path):
    report = await CommandLine(tmp_path).json("bench", name, *TRIAL)

    assert report["ratio"] == pytest.approx(report["rate"] / report["baseline_rate"], abs=0.02)
    assert report["count"] > 0
    cpu_us_each = {process["name"]: process["cpu_us_each"] for process in report["processes"]}
    assert cpu_us_each.keys() >= {*SERVICES, "postgres"}
    assert report["cpu"]["all_us_each"] == pytest.approx(sum(cpu_us_each.values()), abs=1)
    assert report["cpu"]["busiest_service_us_each"] == max(cpu_us_each[each] for each in SERVICES)


@pytest.mark.slow
async def test_replicas_are_compared_under_the_same_load_each_and_listed_one_by_one(tmp_path):
    report = await CommandLine(tmp_path).json("bench", "replicas", "--replicas=2", *TRIAL)

    one = report["mix_with_one_replica"]
    assert report["offered_load"]["items_in_flight"] == 2 * one["offered_load"]["items_in_flight"]
    busy = {process["name"] for process in report["processes"] if process["cpu_us_each"]}
    assert busy >= {*SERVICES, *(f"{service}-2" for service in SERVICES)}
    cpu, _, ledger = report["comparisons"]
    assert cpu["with_many"] == round(report["cpu"]["all_us_each"])
    assert ledger["with_one"] == report["ledger_with_one_replica"]["rate"]


@pytest.mark.slow
@needs_linux
async def test_scale_holds_every_replica_to_its_share_of_a_core(tmp_path):
    report = await CommandLine(tmp_path).json("bench", "scale", "--replicas=2", *TRIAL)

    assert [run["replicas"] for run in report["runs"]] == [1, 2]
    assert all(run["busiest_core_share"] < 1.2 * report["core_share"] for run in report["runs"])


@pytest.fixture
def busy_process():
    process = psutil.Popen([sys.executable, "-c", "while True: pass"])
    yield process
    process.kill()
    process.wait()


def is_stopped(process):
    return process.status() == psutil.STATUS_STOPPED


def cpu_seconds(process):
    times = process.cpu_times()
    return times.user + times.system


@needs_linux
async def test_a_throttled_process_gets_no_more_than_its_share_and_is_then_let_go(busy_process):
    async with throttled([busy_process.pid], core_share=0.1):
        started, cpu_before = time.monotonic(), cpu_seconds(busy_process)
        await eventually(lambda: cpu_seconds(busy_process) > cpu_before + 0.1)
        await eventually(lambda: is_stopped(busy_process))
        assert cpu_seconds(busy_process) - cpu_before < 0.3 * (time.monotonic() - started)

    assert not is_stopped(busy_process)


@needs_linux
async def test_a_benchmark_that_is_killed_leaves_no_process_stopped(busy_process):
    # With no share at all, only the end of the throttle can continue it.
    script = f"""if True:
        import asyncio
        from lastro_dev.bench.throttle import throttled
        async def main():
            async with throttled([{busy_process.pid}], core_share=0):
                await asyncio.Event().wait()
        asyncio.run(main())"""
    benchmark = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
    try:
        await eventually(lambda: is_stopped(busy_process))
    finally:
        benchmark.kill()
        await benchmark.wait()

    await eventually(lambda: not is_stopped(busy_process))


@pytest.mark.slow
async def test_ten_times_the_history_costs_a_night_and_the_idle_jobs_no_more(tmp_path):
    report = await CommandLine(tmp_path).json("bench", "growth", "--seconds=3", "--size=500")

    assert report["payments_after"] == 10 * report["payments_before"]
    verification = report["verification_of_one_more_round"]
    assert 0 < verification["facts_after"] < 1.2 * verification["facts_before"]
    assert {each["page"] for each in report["pages"]} >= {"/", "an account", "a payment"}
    assert report["costliest_statements_at_rest"]
    for each in report["costliest_statements_at_rest"]:
        # The margin is for a statement that happened not to run in the first few seconds.
        assert each["blocks_after"] < 2 * (each["blocks_before"] or 0) + 100, each
