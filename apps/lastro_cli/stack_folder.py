"""Reading the folder of a local stack, which `lastro_dev` runs and writes."""

import fcntl
import json
from pathlib import Path
from typing import IO, Any

DATABASES_FILE = "databases.json"


class StackFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, name: str) -> Any:
        """The content of one of its JSON files, or an empty object if there is no such file."""
        try:
            return json.loads((self.path / name).read_text())
        except FileNotFoundError:
            return {}

    def lock(self) -> IO[str] | None:
        """Held from before a stack's first process until after its last. None if it is taken."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = (self.path / "lock").open("a")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file

    def is_running(self) -> bool:
        if not self.path.is_dir():
            return False
        if lock := self.lock():
            lock.close()
        return lock is None
