import asyncio
import json
import os
import re
import sys
from pathlib import Path

from lastro_dev.stack.options import StackSettings
from lastro_dev.stack.programs import provide

ROOT = Path(__file__).parents[2]


def example(page, containing):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return next(block for block in blocks if containing in block)


async def run(stack, *command, path=""):
    folders = os.pathsep.join([str(path), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"LASTRO_HOME": str(stack.home.path), "PATH": folders}
    process = await asyncio.create_subprocess_exec(
        *command, env=env, stdout=asyncio.subprocess.PIPE
    )
    out, _ = await process.communicate()
    assert process.returncode == 0
    return out.decode()


async def test_the_readme_s_client_and_grpcurl_call_work(stack):
    grpcurl = await provide(StackSettings.load(), "grpcurl", ("grpcurl",))

    printed = await run(stack, sys.executable, "-c", example("README.md", "import lastro"))
    answer = await run(stack, "sh", "-ec", example("README.md", "grpcurl"), path=grpcurl)

    assert printed.strip() == json.loads(answer)["postedCents"] == "38000"


async def test_the_readme_s_first_commands_settle_a_pix(stack):
    _activate, _up, *commands = example("README.md", "lastro pix send").splitlines()

    printed = await run(stack, "sh", "-ec", "\n".join(commands))

    assert "SETTLED" in printed and "120,00" in printed
