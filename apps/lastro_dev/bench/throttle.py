"""Holds processes to a share of a core each, so that a small machine acts as many slow ones.

A cgroup's quota would need privileges. Instead a helper process reads each one's CPU clock, stops
it with SIGSTOP when it has used more than its share, and continues it once the excess is paid off.
The helper ends when its input does, which is also when its parent dies, and first continues all.
"""

import asyncio
import ctypes
import os
import select
import signal
import sys
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

_TICK_SECONDS = 0.005
# A slow core cannot save idle time for later. This much is saved, as under a cgroup's default.
_PERIOD_SECONDS = 0.1


@asynccontextmanager
async def throttled(pids: Iterable[int], core_share: float) -> AsyncIterator[None]:
    """Linux only: no other system lets one process read another's CPU clock."""
    helper = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", __file__, str(core_share), *map(str, pids)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,  # So that Ctrl-C reaches only its parent.
    )
    try:
        if not (helper.stdout and await helper.stdout.readline()):
            raise ChildProcessError("the throttle did not start")
        yield
        if helper.returncode is not None:
            raise ChildProcessError("the throttle ended early, so the processes ran at full speed")
    finally:
        if helper.stdin:
            helper.stdin.close()
        await helper.wait()


class _Throttled:
    def __init__(self, pid: int, core_share: float) -> None:
        self._pid = pid
        self._core_share = core_share
        self._clock = _cpu_clock_of(pid)
        self._cpu_seconds = time.clock_gettime(self._clock)
        self._allowance_seconds = 0.0
        self._is_stopped = False

    def tick(self, elapsed_seconds: float) -> None:
        cpu_seconds = time.clock_gettime(self._clock)
        earned, used = elapsed_seconds * self._core_share, cpu_seconds - self._cpu_seconds
        self._cpu_seconds = cpu_seconds
        self._allowance_seconds = min(
            self._allowance_seconds + earned - used, _PERIOD_SECONDS * self._core_share
        )
        if self._allowance_seconds >= 0:
            self.resume()
        elif not self._is_stopped:
            self._is_stopped = True
            os.kill(self._pid, signal.SIGSTOP)

    def resume(self) -> None:
        if self._is_stopped:
            os.kill(self._pid, signal.SIGCONT)
            self._is_stopped = False


def _cpu_clock_of(pid: int) -> int:
    """It counts nanoseconds, where the table of processes counts hundredths of a second."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return clock.value


def _input_ends_within(seconds: float) -> bool:
    readable, _, _ = select.select([sys.stdin], [], [], seconds)
    return bool(readable)


def _main(core_share: float, pids: Iterable[int]) -> None:
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: sys.exit())
    processes = [_Throttled(pid, core_share) for pid in pids]
    print("ready", flush=True)
    try:
        last_tick = time.monotonic()
        while not _input_ends_within(_TICK_SECONDS):
            now = time.monotonic()
            for process in processes:
                process.tick(now - last_tick)
            last_tick = now
    finally:
        for process in processes:
            with suppress(ProcessLookupError):
                process.resume()


if __name__ == "__main__":
    _main(float(sys.argv[1]), map(int, sys.argv[2:]))
