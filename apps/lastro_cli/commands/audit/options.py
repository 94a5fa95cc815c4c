"""What the audit commands share."""

import os
import pwd
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lastro_cli.arguments import connect

if TYPE_CHECKING:
    from lastro.audit.checkpoints import Checkpoint
    from lastro.bank import Bank

NO_REASON = "none given"

Reason = Annotated[str, typer.Option(help="Why you are reading. It goes on audit's trail.")]
Person = Annotated[
    str, typer.Option(help="Who is reading, for the trail. By default, your login name.")
]
EarlierCheckpoint = Annotated[
    Path | None,
    typer.Option(
        "--checkpoint", metavar="FILE", help="An earlier checkpoint that history must extend."
    ),
]


def connect_as(person: str) -> "Bank":
    try:
        return connect(person or pwd.getpwuid(os.getuid()).pw_name)
    except KeyError:  # In a container, a user may have no name.
        return connect(f"uid {os.getuid()}")


def read_checkpoint(path: Path | None) -> "Checkpoint | None":
    from lastro.audit.checkpoints import Checkpoint
    from lastro.audit.documents import parse, read_file

    return parse(read_file(path), Checkpoint) if path else None
