import os
import signal
from contextlib import asynccontextmanager, suppress

import psutil
import pytest

from lastro_dev.stack.home import STATUS_FILE, Home
from tests.support import CommandLine, balance, eventually, open_account


@asynccontextmanager
async def detached(home):
    lastro = CommandLine(home)
    try:
        await lastro.json("up", "--detach", "--fast")
        yield lastro
    finally:
        await lastro.json("down")


async def processes(lastro):
    return {each["name"]: each for each in (await lastro.json("status"))["processes"]}


def family(home):
    supervisor = psutil.Process(Home(home).read(STATUS_FILE)["pid"])
    return [supervisor, *supervisor.children(recursive=True)]


def survivors(family):
    alive = []
    for process in family:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


async def test_a_stack_heals_keeps_its_data_and_leaves_nothing_behind(tmp_path, stack):
    home = tmp_path / "a home with spaces"
    async with detached(home) as lastro:
        await lastro.json("account", "open", "--name=A", "--tax-id=52998224725", "--external-id=a")
        await lastro.json("account", "deposit", "ext:a", "380,50")
        before = await processes(lastro)
        assert all(each["address"].startswith("127.0.0.1:") for each in before.values())
        assert before["accounts"]["address"] != stack.plan.addresses["accounts"]

        os.kill(before["accounts"]["pid"], signal.SIGKILL)

        async def restarted():
            return (await processes(lastro))["accounts"]["pid"] not in (
                0,
                before["accounts"]["pid"],
            )

        await eventually(restarted)
        first_life = family(home)
    await eventually(lambda: not survivors(first_life))
    assert (await lastro("status")).code == 3

    async with detached(home) as lastro:
        assert (await lastro.json("account", "balance", "ext:a"))["posted_cents"] == 380_50
        assert (await lastro.json("migrate"))["applied"] == []
        second_life = family(home)

        second_life[0].kill()

        await eventually(lambda: not survivors(second_life))


@pytest.mark.slow
async def test_settings_point_a_stack_at_external_servers(stack, own_stack, monkeypatch):
    monkeypatch.setenv("LASTRO_STACK_POSTGRES_URL", stack.plan.servers["postgres"].url)
    monkeypatch.setenv("LASTRO_STACK_REDIS_URL", f"{stack.plan.redis_url}/9")
    monkeypatch.setenv("LASTRO_STACK_PREFIX", "guest")

    async with own_stack(only=["accounts"]) as guest, guest.bank() as bank:
        assert list(guest.children) == ["accounts"]
        assert await balance(bank, await open_account(bank, 5)) == (5, 0)
