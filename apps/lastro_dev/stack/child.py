"""One process of the stack."""

import asyncio
import signal
import subprocess
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from lastro.errors import LastroError

START_SECONDS = 120
_STOP_SECONDS = 30


class StackFailed(LastroError):
    """The local stack could not do what was asked."""


@dataclass
class Child:
    name: str
    command: Sequence[str | Path]
    address: str
    log_file: Path
    env: dict[str, str]
    stop_signal: signal.Signals = signal.SIGTERM
    spawn_options: dict[str, Any] = field(default_factory=dict)
    probe: Callable[[], Awaitable[object]] | None = None
    """Raises `OSError` until it is ready. By default, a connection to its address."""
    wanted: bool = False
    """Whether to start it again if it dies."""
    _process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        """None while it is dead."""
        return self._process.pid if self._process and self._process.poll() is None else None

    def spawn(self) -> None:
        self.wanted = True
        if self.pid:
            return
        with self.log_file.open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches the supervisor alone.
            self._process = subprocess.Popen(
                self.command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.spawn_options,
            )

    async def ready(self) -> None:
        process = self._process
        with suppress(TimeoutError):
            async with asyncio.timeout(START_SECONDS):
                while process and process.poll() is None:
                    with suppress(OSError):
                        await (self.probe or self._connect)()
                        return
                    await asyncio.sleep(0.03)
        tail = self.log_file.read_text(errors="replace").splitlines()[-25:]
        raise StackFailed("\n".join([f"{self.name} did not start. From {self.log_file}:", *tail]))

    def send_signal(self, number: signal.Signals) -> None:
        """To it and its descendants, as a failure of their machine would."""
        processes = []
        with suppress(psutil.NoSuchProcess):  # It may be ending at this moment.
            if pid := self.pid:
                processes = [leader := psutil.Process(pid), *leader.children(recursive=True)]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    async def kill(self) -> None:
        process = self._process
        self.send_signal(signal.SIGKILL)
        if process:
            await asyncio.to_thread(process.wait)

    async def stop(self) -> None:
        self.wanted = False
        if process := self._process:
            self.send_signal(signal.SIGCONT)
            process.send_signal(self.stop_signal)
            try:
                await asyncio.to_thread(process.wait, _STOP_SECONDS)
            except subprocess.TimeoutExpired:
                await self.kill()

    async def _connect(self) -> None:
        host, _, port = self.address.rpartition(":")
        _, writer = await asyncio.open_connection(host, port)
        writer.close()
