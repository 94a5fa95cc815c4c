import time
from collections import deque
from contextlib import ExitStack
from json import dumps
from typing import Annotated

import typer

from lastro.errors import InvalidRequest
from lastro.home import home_path
from lastro_cli.output import emit, printable, wants_json

app = typer.Typer()


@app.command()
def logs(
    names: Annotated[list[str] | None, typer.Argument(help="Processes; all by default.")] = None,
    lines: Annotated[int, typer.Option(min=0, max=10**9, help="How many of each.")] = 20,
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing new lines.")] = False,
) -> None:
    """Print the last lines that the local stack's processes wrote."""
    known = {file.stem: file for file in sorted(home_path().glob("logs/*.log"))}
    if unknown := set(names or ()) - known.keys():
        raise InvalidRequest(f"no log is named {min(unknown)!r}; there are: {', '.join(known)}")
    with ExitStack() as opened:
        files = {
            name: opened.enter_context(known[name].open(errors="replace"))
            for name in names or known
        }
        tails = {name: [line.rstrip() for line in deque(f, lines)] for name, f in files.items()}
        if not follow:
            text = [f"{name} | {line}" for name, tail in tails.items() for line in tail]
            emit({"logs": tails}, *text or ["(none)"])
        while follow:
            for name, tail in tails.items():
                for line in tail:
                    entry = {"name": name, "line": line}
                    print(dumps(entry) if wants_json.get() else printable(f"{name} | {line}"))
            print(end="", flush=True)
            time.sleep(0.2)
            tails = {name: [line.rstrip() for line in file] for name, file in files.items()}
