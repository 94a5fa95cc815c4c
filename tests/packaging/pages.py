"""The examples in a page of the manual, as one program and what it prints."""

import asyncio
import os
import re

from tools.release import CHECKOUT


def blocks(page, language):
    """All of a page's code blocks in one language, joined."""
    text = (CHECKOUT / "docs" / page).read_text("utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


async def run(*command, cwd, **env):
    """What a program prints. It must end well."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=cwd,
        env=inherited | {name: str(value) for name, value in env.items()},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        out, err = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    assert process.returncode == 0, (out + err).decode()
    return out.decode()
