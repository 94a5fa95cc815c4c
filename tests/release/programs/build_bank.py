"""`build_bank.py HOME FOLDER` runs the release's bank in HOME, and describes it in FOLDER.

It tells its stories twice. In between it prints a line and waits for one, so that its databases
can be migrated under it.
"""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import stories
from cast import OPTIONS, without_fsync
from commands import Recorder
from lastro_cli.stack.options import Options
from lastro_cli.stack.stack import Stack

from lastro.client.methods import Call
from lastro_cli.services import SERVICES
from lastro_sandbox.pix.control import Faults
from tests.reconciler.desk import running


async def main(home, folder):
    @asynccontextmanager
    async def start(**options):
        async with Stack(home, Options(**options), without_fsync) as stack:
            yield stack

    async with running(start, **OPTIONS) as desk:
        log = Recorder(desk.bank)
        left = {"pids": {name: child.pid for name, child in desk.stack.plan.programs.items()}}
        left["cursor"] = await cursor_of_now(desk.bank)
        await desk.spi.set_faults(Faults(entry_lists="silent", entry_queries="silent"))
        left["before"] = await tell_stories(desk, log)
        left["breaks"] = await stories.breaks(desk, log)
        await export(desk, left["before"]["pix"]["account"], folder)

        print("ready to be migrated", flush=True)
        await asyncio.to_thread(input)

        left["after"] = await tell_stories(desk, log)
        left["interrupted"] = await stories.interrupted(desk, log)
    desk.advance(minutes=10)  # The upgrade takes longer than an unsent Pix may wait.
    left |= {"commands": log.commands, "methods": list(command_methods(desk.bank))}
    (folder / "bank.json").write_text(json.dumps(left, indent=2))


async def tell_stories(desk, log):
    told = await asyncio.gather(*(story(desk, log) for story in stories.SIDE_BY_SIDE))
    names = dict(zip((story.__name__ for story in stories.SIDE_BY_SIDE), told, strict=True))
    return names | {"doubts": await stories.doubts(desk, log)}


async def cursor_of_now(bank):
    await bank.accounts.open_account(holder={"name": "First Customer", "tax_id": stories.ANA})
    async for response in bank.accounts.stream_facts(types=["AccountOpened"]):
        if response.facts:
            return response.cursor


async def export(desk, account, folder):
    await desk.stack.caught_up()
    await desk.lastro.json("audit", "export", account, "--out", folder / "bundle.json")
    await asyncio.gather(
        desk.lastro.json("audit", "checkpoint", "--out", folder / "checkpoint.json"),
        desk.lastro.json("audit", "keys", "--out", folder / "keys.pem"),
    )


def command_methods(bank):
    """Every method of the client that takes a request id and changes something."""
    for service in SERVICES:
        for name, method in vars(type(getattr(bank, service))).items():
            may_change = isinstance(method, Call) and not name.startswith("get_")
            if may_change and "request_id" in method.rpc.input_type.fields_by_name:
                yield f"{service}.{name}"


if __name__ == "__main__":
    asyncio.run(main(*map(Path, sys.argv[1:])))
