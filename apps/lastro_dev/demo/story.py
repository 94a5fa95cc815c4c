"""The scenes, in order, on a stack that is thrown away afterwards."""

from pathlib import Path
from tempfile import TemporaryDirectory

from lastro_cli import discovery
from lastro_cli.output import emit, tell
from lastro_dev.demo.stage import Stage
from lastro_dev.stack.options import Options
from lastro_dev.stack.stack import Stack

_SCENES = "lastro_dev.demo.scenes"


async def tell_story() -> None:
    scenes = [discovery.load(_SCENES, name) for name in discovery.names_in(_SCENES)]
    tell("Starting PostgreSQL, Valkey, the services and a sandbox that plays the outside world...")
    with TemporaryDirectory(prefix="lastro-demo-") as folder:
        async with (
            Stack(Path(folder), Options(fast=True, disposable=True)) as stack,
            stack.bank(caller="demo", timeout_seconds=30) as bank,
        ):
            stage = Stage(stack, bank)
            for scene in sorted(scenes, key=lambda scene: scene.ORDER):
                await scene.play(stage)
    emit({"scenes": stage.scenes}, "", "Every cent is explained. For a bank that stays: lastro up")
