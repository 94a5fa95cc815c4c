import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import psutil
import typer

from lastro.errors import InvalidRequest, Unavailable
from lastro.home import home_path
from lastro_cli.arguments import connect
from lastro_cli.commands.facts import Service
from lastro_cli.output import emit
from lastro_cli.stack_folder import DATABASES_FILE
from lastro_dev.stack.home import STATUS_FILE, Home

if TYPE_CHECKING:
    from lastro_dev.stack.backups import Backup

app = typer.Typer(help="Lose the end of a local stack's log on purpose, to practise recovery.")

Services = Annotated[list[Service], typer.Argument(metavar="SERVICE...")]
_RESTART_SECONDS = 60


@app.command()
async def backup(services: Services) -> None:
    """Keep a copy of these services' logs, in the local stack's own servers."""
    for each in _backups(Home(home_path()), services):
        await each.take()
    emit({"services": services}, f"Copied the store of {', '.join(services)}.")


@app.command()
async def restore(services: Services) -> None:
    """Put those copies back, and so lose all that was written since."""
    home = Home(home_path())
    backups = _backups(home, services)
    for each in backups:
        await each.require_taken()
    for each in backups:
        await each.disconnect()
    # What they and Redis remember would be gone in a real disaster. The stack starts them again.
    for process in home.read(STATUS_FILE)["processes"]:
        if process["pid"] and process["name"].partition("-")[0] in (*services, "valkey"):
            with suppress(psutil.NoSuchProcess):
                psutil.Process(process["pid"]).kill()
    for each in backups:
        await each.restore()
    async with connect() as bank:
        patient = bank.with_options(timeout_seconds=_RESTART_SECONDS)
        # This waits for the witnesses too, so that the next command sees any fence.
        await asyncio.gather(*(getattr(patient, service).inspect_log() for service in services))
    emit({"services": services}, f"Restored the store of {', '.join(services)}.")


def _backups(home: Home, services: Services) -> list["Backup"]:
    from lastro_dev.stack.backups import Backup

    if not home.is_running():
        raise Unavailable(f"nothing is running in {home.path}: run `lastro up`")
    own_servers = {each["address"] for each in home.read(STATUS_FILE)["processes"]}
    backups = []
    for service in services:
        for owner_url in home.read(DATABASES_FILE)[service]["database_url"]["owner_urls"]:
            url = urlsplit(owner_url)
            if (address := url.netloc.rpartition("@")[2]) not in own_servers:
                raise InvalidRequest(f"{service} is not on one of the local stack's own servers")
            login = f"postgres:{home.secret('postgres')}@{address}"
            backups.append(Backup(url._replace(netloc=login).geturl()))
    return backups
