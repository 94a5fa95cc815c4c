from itertools import count

import pytest

from lastro_dev.stack.databases import Store
from tests.runtime.lab import SCHEMA, Replica

serial = count(1)


@pytest.fixture(scope="package")
async def ledger(own_stack):
    async with own_stack(only=["accounts"]) as stack:
        yield stack


@pytest.fixture
async def new_log(ledger):
    async def create():
        servers = ledger.plan.stores["accounts"].server_urls
        log = Store("lab", "database_url", SCHEMA, f"lab_{next(serial)}", servers, ledger.home)
        await log.provision()
        ledger.plan.stores[log.name] = log
        return log

    return create


@pytest.fixture
async def log(new_log):
    return await new_log()


@pytest.fixture
async def replica(ledger):
    """Starts a replica on a log. Each log has a Redis database of its own."""
    started = []

    async def start(log, *, url=None, index=None, address=""):
        number = 1 + int(log.name.rpartition("_")[2]) % 15
        started.append(Replica(url or log.urls("app")[0], f"{ledger.plan.redis_url}/{number}"))
        return await started[-1].open(index, address)

    yield start
    for each in reversed(started):
        await each.service.stop()
    await ledger.flush_redis()
