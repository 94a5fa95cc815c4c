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
    home, told = Home(home_path()), None
    was_running = home.is_running()
    while home.is_running():
        if (pid := home.read(STATUS_FILE).get("pid")) and pid != told:
            with suppress(ProcessLookupError):  # Killed: its reaper is ending the rest.
                os.kill(told := pid, signal.SIGTERM)
        time.sleep(0.05)
    said = "Stopped. The data is kept." if was_running else f"Nothing is running in {home.path}."
    emit({"was_running": was_running}, said)
