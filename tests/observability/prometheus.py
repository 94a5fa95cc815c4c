"""A real Prometheus and its promtool."""

import json
import shutil
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp

from lastro_dev.stack.child import Child

ROOT = Path(__file__).parents[2]
RULES = sorted((ROOT / "observability/rules").glob("*.yml"))


def find_programs(folder):
    """From PATH, or else unpacked from Debian's package, which installs and starts nothing.

    None without either. conda-forge's build has no promtool.
    """
    if (promtool := shutil.which("promtool")) and shutil.which("prometheus"):
        return Path(promtool).parent
    if not shutil.which("apt-get"):
        return None
    if subprocess.run(["apt-get", "download", "prometheus"], cwd=folder).returncode:
        (folder / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", "prometheus"], cwd=folder, check=True)
    subprocess.run(["dpkg", "--extract", *folder.glob("*.deb"), folder], check=True)
    return folder / "usr/bin"


class Prometheus:
    def __init__(self, http):
        self._http = http

    async def get(self, path, **parameters):
        async with self._http.get(f"/api/v1/{path}", params=parameters) as answer:
            assert answer.ok, await answer.text()
            return (await answer.json())["data"]

    async def query(self, expression):
        return (await self.get("query", query=expression))["result"]


@asynccontextmanager
async def scraping(stack, programs):
    folder, address = stack.home.folder("prometheus"), stack.home.address("prometheus")
    targets = [program.env["LASTRO_METRICS_LISTEN"] for program in stack.plan.programs.values()]
    configuration = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": list(map(str, RULES)),
        "scrape_configs": [{"job_name": "lastro", "static_configs": [{"targets": targets}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(configuration))
    command = [
        programs / "prometheus",
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address={address}",
    ]
    child = Child("prometheus", command, address, stack.home.log_file("prometheus"), {})
    child.spawn()
    try:
        await child.ready()
        async with aiohttp.ClientSession(f"http://{address}") as http:
            yield Prometheus(http)
    finally:
        await child.kill()
