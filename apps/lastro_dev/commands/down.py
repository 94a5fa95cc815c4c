import os
import signal
import time
from contextlib import suppress

import typer

from lastro.home import home_path
from lastro_cli.output import emit
from lastro_dev.stack.home import STATUS_FILE, Home

app = typer.Typer()


@app.command()
def down() -> None:
    """Stop the local stack, keeping its data."""
    home = Home(home_path())
    signalled_pid = None
    was_running = home.is_running()
    while home.is_running():
        if (pid := home.read(STATUS_FILE).get("pid")) and pid != signalled_pid:
            signalled_pid = pid
            with suppress(ProcessLookupError):  # Killed: its reaper is ending the rest.
                os.kill(pid, signal.SIGTERM)
        time.sleep(0.05)
    line = "Stopped. The data is kept." if was_running else f"Nothing is running in {home.path}."
    emit({"was_running": was_running}, line)
