"""Background work goes on, and a commit is never denied, whatever fails around them."""

import asyncio
import subprocess
import sys

import asyncpg
import pytest

from lastro.errors import OutcomeUnknown, Unavailable
from lastro_runtime.db.pool import Database
from lastro_runtime.process import Process
from lastro_runtime.settings import ProcessSettings
from tests.runtime.lab import SCHEMA, add

FAILS_TWICE = """
import logging, os, signal
from lastro.errors import Unavailable
from lastro_runtime.process import Process
from lastro_runtime.settings import ProcessSettings

failures = [Unavailable(), ValueError("a bug")]

async def work():
    logging.getLogger("a library").warning("%d", "not a number")
    if failures:
        raise failures.pop()
    print("went on", flush=True)
    os.kill(os.getpid(), signal.SIGTERM)

async def wire(process):
    process.spawn("work", work)

Process("lab", ProcessSettings()).run(wire)
"""


class NotAnException(BaseException):
    pass


def test_work_goes_on_while_the_disk_is_too_full_for_its_log():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-c", FAILS_TWICE]
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=full, timeout=60, check=False)

    assert run.stdout == b"went on\n"


@pytest.mark.parametrize("death", [asyncio.CancelledError, NotAnException])
async def test_work_that_dies_is_started_again_until_its_process_stops(death):
    process, deaths, running = Process("lab", ProcessSettings()), [death], asyncio.Queue()

    async def work():
        if deaths:
            raise deaths.pop()
        running.put_nowait(asyncio.current_task())
        await asyncio.Event().wait()

    process.spawn("work", work)
    async with asyncio.timeout(20):
        task = await running.get()
    await process.stop()

    assert task.cancelled()
    assert "work" not in {each.get_name() for each in asyncio.all_tasks()}


async def test_a_writer_that_is_cancelled_answers_its_batch_and_comes_back(log, replica):
    purses = await replica(log)
    (writer,) = purses.store.writers

    async def cancel_the_writer(_):
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    async with asyncio.timeout(20):
        with pytest.raises(OutcomeUnknown):
            await writer.transact([], {1}, cancel_the_writer)
        await purses.store.submit(add("k-1", 7, "a"))

    assert await purses.cents("k-1") == 7


async def test_a_fault_after_the_commit_is_never_reported_as_nothing_done(
    log, replica, monkeypatch
):
    def fail(_):
        raise ValueError("a bug")

    purses = await replica(log)
    with monkeypatch.context() as patch:
        patch.setattr("lastro_runtime.telemetry.metrics.count_commands", fail)
        with pytest.raises(OutcomeUnknown):
            await purses.store.submit(add("k-1", 7, "a"))

    assert (await purses.store.submit(add("k-1", 7, "a"))).replayed
    assert await purses.cents("k-1") == 7


async def test_a_connection_lost_just_after_its_commit_is_not_reported_as_nothing_done(
    log, monkeypatch
):
    async def lose(_):
        raise asyncpg.ConnectionDoesNotExistError

    monkeypatch.setattr("lastro_runtime.db.pool._keep_session", lose)
    async with Database(log.urls("app")[0], SCHEMA) as database:
        with pytest.raises(Unavailable):
            await database.fetch("SELECT 1")
        with pytest.raises(OutcomeUnknown):
            async with database.transaction() as db:
                await db.execute("DELETE FROM snapshots")
