import asyncio
import signal
import subprocess
import sys
import time
from typing import Annotated

import typer

from lastro.home import home_path
from lastro_cli.output import tell
from lastro_dev.commands.status import status
from lastro_dev.stack.child import StackFailed
from lastro_dev.stack.home import STATUS_FILE, Home
from lastro_dev.stack.options import Options

app = typer.Typer()


@app.command()
def up(
    detach: Annotated[bool, typer.Option("--detach", help="Return once it is ready.")] = False,
    fast: Annotated[
        bool, typer.Option("--fast", help="Divide the schemes' time limits by ten.")
    ] = False,
    databases: Annotated[
        int, typer.Option(min=1, max=16, help="PostgreSQL servers for the ledger's shards.")
    ] = 1,
    replicas: Annotated[int, typer.Option(min=1, max=8, help="Processes of each service.")] = 1,
    tls: Annotated[
        bool, typer.Option("--tls", help="Mutual TLS, the policy, TLS to the stores, Redis ACLs.")
    ] = False,
    tracing: Annotated[
        bool, typer.Option("--tracing", help="Also start Jaeger, and send it every trace.")
    ] = False,
) -> None:
    """Start the whole bank on this machine, with its data in LASTRO_HOME."""
    home = Home(home_path())
    if home.is_running():
        tell(f"A stack is already running in {home.path}. To change it, `lastro down` first.")
        asyncio.run(status())
    elif detach:
        _detach(home)
        asyncio.run(status())
    else:
        options = Options(
            fast=fast, databases=databases, replicas=replicas, tls=tls, tracing=tracing
        )
        asyncio.run(_supervise(home, options))


async def _supervise(home: Home, options: Options) -> None:
    from lastro_dev.stack.stack import Stack

    told_to_stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
    tell(f"Starting in {home.path}")
    async with Stack(home.path, options):
        await status()
        tell("Ready. Stop it with Ctrl-C or `lastro down`.")
        await told_to_stop.wait()
    tell("Stopped. The data is kept.")


def _detach(home: Home) -> None:
    """Run the same command in the background, passing on what it says until it is ready."""
    arguments = [argument for argument in sys.argv[1:] if argument != "--detach"]
    log_file = home.log_file("stack")
    with log_file.open("w") as log, log_file.open() as said:
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", "lastro_cli", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
        )
        while True:
            ended, state = supervisor.poll() is not None, home.read(STATUS_FILE)
            if state.get("pid") == supervisor.pid and state["ready"]:
                return
            sys.stderr.write(said.read())
            if ended:
                raise StackFailed("the stack did not start")
            time.sleep(0.05)
