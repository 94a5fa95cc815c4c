"""A toy service on real servers: each key is a purse that must not go below zero."""

import asyncio
from contextlib import suppress
from itertools import count

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.errors import InsufficientFunds
from lastro.accounts.v1.facts_pb2 import Deposited
from lastro_runtime.consumers.feed import Feed
from lastro_runtime.consumers.relay import stream_name
from lastro_runtime.domain import Command, Model
from lastro_runtime.service import Service
from lastro_runtime.settings import CHECKPOINTS, LOG, Schema, ServiceSettings

_serial = count(1)
SCHEMA = Schema((LOG, CHECKPOINTS))
PURSES = Model(ACCOUNTS, int, lambda key: 0, lambda cents, record, _: cents + record.amount_cents)


def add(key, cents, cause, **options):
    def decide(unit):
        if unit[key] + cents < 0:
            raise InsufficientFunds(available_cents=unit[key])
        unit.record(key, Deposited(), amount_cents=cents)

    return Command([key], decide, cause=cause, digest=str(cents).encode(), **options)


class Replica:
    """One process's worth of the runtime, inside the test's own loop."""

    def __init__(self, database_url, redis_url):
        self.service = Service(
            "lab", ServiceSettings(database_url=database_url, redis_url=redis_url)
        )

    async def open(self, index=None, address=""):
        self.store = await self.service.open_store(PURSES, SCHEMA, index)
        await self.service.take_partitions(address or f"127.0.0.{next(_serial) % 250 + 2}:0")
        return self

    async def cents(self, key):
        return (await self.store.read_state(key))[0]

    def follow(self, producer, reactions):
        """React to another log, which is read directly instead of over gRPC."""
        feed = Feed(ACCOUNTS, producer.service.redis, producer.store.read_chunks)
        self.service.feed = lambda _: feed
        self.service.react("copier", ACCOUNTS, self.store, reactions)
        return self.service._consumers[-1]

    async def trim_streams(self):
        for partition in range(16):
            await self.service.redis.xtrim(stream_name("accounts", partition), 1, approximate=False)


def copy(record, _):
    return add(record.key, record.amount_cents, "")


async def cancel(task):
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
