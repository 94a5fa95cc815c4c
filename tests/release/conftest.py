import json
import shutil
from types import SimpleNamespace

import pytest

from lastro.services import SERVICES
from lastro_dev.stack.options import Options
from lastro_dev.stack.stack import Stack
from lastro_sandbox.boleto.control import BoletoControl
from lastro_sandbox.cards.control import CardControl
from lastro_sandbox.pix.control import PixControl
from tests.reconciler.desk import EAGER, Desk
from tests.release.programs.cast import OPTIONS, without_fsync
from tests.release.released import Released
from tests.support import CommandLine
from tools.release import latest_release


@pytest.fixture(scope="package")
def released(tmp_path_factory):
    return Released(latest_release(), tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    """What the release wrote down: `bank.json`, and the files that audit gave it."""
    return tmp_path_factory.mktemp("left")


@pytest.fixture(scope="package")
async def home(released, folder, tmp_path_factory):
    """The release's bank, stopped. All but payments' databases were migrated while it ran."""
    home = tmp_path_factory.mktemp("home")
    try:
        async with released.running("build_bank.py", home, folder) as builder:
            if await builder.stdout.readline():
                await migrate_under_it(CommandLine(home))
                await builder.communicate(b"migrated\n")
        yield home
    finally:
        for data in home.glob("postgres*"):  # The logs stay, to explain a failure.
            shutil.rmtree(data)


async def migrate_under_it(lastro):
    for service in SERVICES:
        if service != "payments":
            await lastro.json("migrate", service)
    with pytest.raises(AssertionError, match="stop every replica of payments"):
        await lastro.json("migrate", "payments")


@pytest.fixture(scope="package")
async def desk(home):
    """Today's processes, on databases whose migrations the local stack finishes."""
    options = Options(**OPTIONS | {"disposable": True, "env": EAGER | OPTIONS["env"]})
    async with (
        Stack(home, options, without_fsync) as stack,
        stack.bank(caller="tests", timeout_seconds=60) as bank,
        PixControl(url := f"http://{stack.home.address('sandbox')}") as spi,
        CardControl(url) as network,
        BoletoControl(url) as house,
    ):
        desk = Desk(stack, bank, spi, network, house)
        await desk.channel_is(up=True)
        await stack.caught_up()
        yield desk


@pytest.fixture(scope="package")
def left(home, folder):
    return json.loads((folder / "bank.json").read_text())


@pytest.fixture(params=["before", "after"], ids=lambda when: f"{when} the migration")
def story(request, left):
    """The names that a story returned, as in `story("holds").account`."""
    return lambda name: SimpleNamespace(**left[request.param][name])
