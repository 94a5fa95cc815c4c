"""A small process that ends a stack's processes if their supervisor is killed.

Each line of its input lists the live ones. The input ends when the supervisor does.
"""

import signal
import sys
from contextlib import suppress

import psutil


def main() -> None:
    processes: list[psutil.Process] = []
    for line in sys.stdin:
        processes.clear()
        for pid in line.split():
            with suppress(psutil.NoSuchProcess):
                processes.append(psutil.Process(int(pid)))  # It notices if the id is reused.
    for number in (signal.SIGCONT, signal.SIGINT, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        if number != signal.SIGCONT:
            _, processes = psutil.wait_procs(processes, timeout=5)


if __name__ == "__main__":
    main()
