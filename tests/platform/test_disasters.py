import asyncio
import tempfile
from pathlib import Path

import pytest

from lastro_dev.chaos import seed_run
from lastro_dev.drill.exercises import Drill, StandbyShort
from lastro_dev.drill.region import RegionalFailover, fail_over_region
from lastro_dev.drill.schedule import open_drill, run_exercises
from lastro_dev.drill.sites import Sites
from lastro_runtime.db import hosts
from lastro_runtime.db.pool import Database
from tests.support import CommandLine, eventually


async def test_a_silent_first_host_does_not_hide_the_primary(stack, monkeypatch):
    monkeypatch.setattr(hosts, "CONNECT_TIMEOUT_SECONDS", 1)
    store, callers = stack.plan.stores["accounts"], []
    async with await asyncio.start_server(lambda _, w: callers.append(w), "127.0.0.1", 0) as silent:
        url = store.urls("app")[0].replace("@", f"@127.0.0.1:{silent.sockets[0].getsockname()[1]},")
        async with Database(url, store.schema) as database:
            assert await eventually(lambda: database.fetch("SELECT 1"))
        assert callers
        for caller in callers:
            caller.close()


async def test_a_promoted_standby_has_every_posting_though_it_was_cut_off():
    async with open_drill(seconds=0.3) as drill:
        await drill.fail_over(partitioned=True)

        assert drill.load.acknowledged
        assert await drill.load.count_lost(drill.sites.log_url) == 0


@pytest.mark.slow
async def test_the_drill_fails_if_the_standby_is_not_synchronous(monkeypatch):
    monkeypatch.setattr(Sites, "make_synchronous", Sites.wait_for_receiver)
    async with open_drill(seconds=2) as drill:
        report = await run_exercises(drill)

    assert report["lost"] > 0 and not report["ok"]


@pytest.mark.slow
async def test_a_drill_that_ends_on_a_fenced_standby_reports_no_time_to_recovery(monkeypatch):
    async def end_fenced(*_, **__):
        raise StandbyShort

    monkeypatch.setattr(Drill, "fail_over", end_fenced)
    async with open_drill(seconds=0.1) as drill:
        report = await run_exercises(drill)

    assert (report["ok"], report["rto_seconds"]) == (False, None)
    assert [each["rto_seconds"] for each in report["exercises"]] == [None]


@pytest.mark.slow
async def test_a_regional_failover_that_fails_keeps_its_evidence(monkeypatch, tmp_path):
    async def fail(*_):
        raise TimeoutError

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(RegionalFailover, "_storm", fail)
    monkeypatch.setattr(seed_run, "heal", fail)
    [report] = await fail_over_region(seconds=0.1)

    assert not report["ok"]
    assert "unfinished" in (Path(report["kept_in"]) / "seed-1-violations.jsonl").read_text()


@pytest.mark.slow
@pytest.mark.timeout(1500)
async def test_the_drill_recovers_in_time_on_servers_of_its_own(tmp_path):
    lastro = CommandLine(tmp_path, LASTRO_STACK_POSTGRES_URL="not even an address")

    report = await lastro.json("drill", "--seconds", 0.5)

    assert (report["lost"], len(report["exercises"])) == (0, 3)
    assert 0 < report["rto_seconds"] < report["objective_seconds"] == 900
    assert report["stopped_by_rewind"] == ["accounts/projections", "audit/copy-accounts"]
    refilled, accepted = report["regional_failovers"]
    assert refilled["refilled_facts"] and not (refilled["lost_facts"] or refilled["needed_people"])
    assert accepted["needed_people"] and accepted["open_breaks"]
    assert report["lost_by_design"] == accepted["lost_by_design"] > 0
    assert refilled["violations"] == accepted["violations"] == []
    assert not list(tmp_path.iterdir())
