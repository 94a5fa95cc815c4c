"""The baseline for money moved: `pgbench` TPC-B on the stack's own server, with the stack idle."""

import asyncio
import re
import subprocess
from urllib.parse import urlsplit

from lastro_cli.output import tell
from lastro_dev.bench.rig import Rig

TPCB = "pgbench TPC-B"
_MAX_SECONDS = 30


async def tpcb_rate(rig: Rig) -> float:
    plan = rig.stack.plan
    scale = 16 if rig.options.seconds > 1 else 1  # A one-second run is a trial, not a measurement.
    name = f"{plan.settings.prefix}_pgbench"
    server = urlsplit(plan.stores["accounts"].server_urls[0])
    # The password goes by the environment, since a command line is public.
    url = server._replace(netloc=server.netloc.replace(f":{server.password}@", "@"), path=name)

    async def pgbench(*flags: str) -> str:
        command = [str(plan.bin_dir / "pgbench"), *flags, url.geturl()]
        env = {"PGPASSWORD": server.password or ""}
        return await asyncio.to_thread(
            lambda: subprocess.check_output(command, env=env, text=True, stderr=subprocess.STDOUT)
        )

    async with rig.stack.superuser("accounts") as db:
        await db.execute(f"CREATE DATABASE {name}")
        try:
            tell(f"Measuring {TPCB}...")
            await pgbench("--initialize", f"--scale={scale}", "--init-steps=dtGvp")
            await rig.settle()
            seconds = min(rig.options.seconds, _MAX_SECONDS)
            load = "--client=8", "--jobs=2", "--protocol=prepared", f"--time={seconds}"
            (rate,) = re.findall(r"tps = ([0-9.]+)", await pgbench(*load))
        finally:
            await db.execute(f"DROP DATABASE {name} (FORCE)")  # Interrupted, pgbench is still in.
    return float(rate)
