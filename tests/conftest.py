import os

os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")

import gc
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import hypothesis
import pytest

from lastro_dev.stack.options import Options
from lastro_dev.stack.stack import Stack
from lastro_runtime.telemetry import metrics
from tests import support

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:  # A folder's tests share stacks, so they share a worker.
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


def pytest_unconfigure():
    """Free the services that tests ran in this process, which global gauges still refer to.

    Left for the interpreter's exit, a gRPC server's destructor finds its own module gone, and
    Python can then only print "Error in sys.excepthook".
    """
    metrics.CONSUMER_LAG_SECONDS.clear()
    metrics.CONSUMER_HALTED.clear()
    metrics.FENCED.set_function(lambda: 0)
    gc.collect()


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on every test's name, and bytes may hold the time, as gzip's do."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def own_stack(tmp_path_factory):
    """For tests that kill, reconfigure or move the clock. Takes the fields of `Options`."""

    @asynccontextmanager
    async def start(adjust=lambda plan: None, **options):
        home, usual = tmp_path_factory.mktemp("home"), {"fast": True, "disposable": True}

        def without_fsync(plan):
            for server in plan.servers.values():  # Tests kill processes, never the machine.
                server.child.command = [*server.child.command, "--fsync=off"]
            adjust(plan)

        try:
            async with Stack(home, Options(**usual | options), without_fsync) as stack:
                yield stack
        finally:
            for data in home.glob("postgres*"):  # The logs stay, to explain a failure.
                shutil.rmtree(data)

    return start


@pytest.fixture(scope="module")
async def stack(own_stack):
    """The whole bank. Even an idle one costs CPU, so it does not outlive a module."""
    async with own_stack() as stack:
        yield stack


@pytest.fixture(scope="module")
async def bank(stack):
    async with stack.bank(caller="tests", timeout_seconds=60) as bank:
        yield bank


@pytest.fixture
def lastro(stack):
    return support.CommandLine(stack.home.path)


@pytest.fixture(scope="session")
def eventually():
    return support.eventually


@pytest.fixture(scope="session")
def shared():
    """Other people's schemas, samples and vectors, which this project may not hold."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("the reference material is not beside this checkout, in ../shared")
    return folder
