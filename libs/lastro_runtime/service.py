"""The parts that a service's `main.py` puts together."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from lastro.bank import Bank
from lastro.errors import Transient
from lastro.facts.catalog import Catalog
from lastro.tls import Identity
from lastro_runtime.consumers.consumer import Consumer
from lastro_runtime.consumers.feed import Feed, remote_log
from lastro_runtime.consumers.postponing import PostponingReactor
from lastro_runtime.consumers.projection import Apply, Forget, Projection
from lastro_runtime.consumers.reactor import OnLoss, Reactions, Reactor
from lastro_runtime.consumers.relay import Relay, connect_redis
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import Model, Record, State
from lastro_runtime.eventstore.batch import Index
from lastro_runtime.eventstore.fencing.losses import remote_losses
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.eventstore.writer import Writer
from lastro_runtime.process import Process
from lastro_runtime.recovery.wiring import Recovery
from lastro_runtime.rpc.auth import Guard
from lastro_runtime.rpc.facts_api import FACTS_SERVICE, FactsApi
from lastro_runtime.rpc.policy import AccessPolicy
from lastro_runtime.rpc.server import Server
from lastro_runtime.settings import Schema, ServiceSettings
from lastro_runtime.telemetry import metrics, tracing

_OWNERSHIP_CHECK_SECONDS = 0.5
_PARKED_CHECK_SECONDS = 5


class Service(Process):
    def __init__(self, name: str, settings: ServiceSettings) -> None:
        super().__init__(name, settings)
        self.settings = settings
        self.resources.callback(tracing.configure(name, self.clock).close)
        self.bank = Bank(caller=name, tls_dir=settings.tls_dir)
        """The other services."""
        self.redis = connect_redis(settings.redis_url.get_secret_value())
        self.resources.push_async_callback(self.bank.close)
        self.resources.push_async_callback(self.redis.aclose)
        self._consumers: list[Consumer] = []
        self._own_feeds: dict[str, Feed] = {}
        self.recovery = Recovery(self, self.bank, self._consumers, settings.witness_seconds)

    @cached_property
    def server(self) -> Server:
        settings = self.settings
        if not settings.tls_dir:
            return Server()
        identity = Identity.in_folder(settings.tls_dir, settings.caller_authorities_file)
        guard = Guard(self.name, identity, AccessPolicy(settings.policy_file))
        return Server(guard, settings.connection_seconds)

    async def open_database(self, url: str, schema: Schema, **options: Any) -> Database:
        database = await self.resources.enter_async_context(Database(url, schema, **options))
        await database.check_schema()  # So that a rollout stops at its first replica.
        return database

    async def open_store(
        self,
        model: Model[State],
        schema: Schema,
        index: Index[State] | None = None,
        store_type: type[EventStore[State]] = EventStore,
    ) -> EventStore[State]:
        """The service's log, with its writers, its relay, its fences and the runtime's RPCs."""
        relay = Relay(self.redis, model.catalog.service)
        urls = self.settings.database_url.get_secret_value().split()
        databases = [await self.open_database(url, schema) for url in urls]
        writers = [
            Writer(
                database,
                model,
                self.clock,
                cached_keys=self.settings.cached_keys,
                publish=relay.publish,
                index=index,
                fence=self.recovery.add_database(database, model, index, relay),
            )
            for database in databases
        ]
        store = store_type(model, writers, self.clock)
        self.recovery.serve(store, self.server)

        async def find_partitions(writer: Writer[State]) -> None:
            with suppress(
                Transient
            ):  # A service starts without its store, and answers what it can.
                await store.refresh_owner(writer)

        await asyncio.gather(*map(find_partitions, writers))
        self.spawn("relay", relay.run)
        for writer in writers:
            self.spawn("writer", writer.run)
            self.every("shard map", _OWNERSHIP_CHECK_SECONDS, partial(store.refresh_owner, writer))

        feed = Feed(model.catalog, self.redis, store.read_chunks, store.read_losses)
        self._own_feeds[model.catalog.service] = feed
        self.server.add(FACTS_SERVICE, FactsApi(feed, store, self._consumers))
        return store

    def feed(self, producer: Catalog) -> Feed:
        if own := self._own_feeds.get(producer.service):
            return own
        session = self.bank.with_options(retry=False, timeout_seconds=30).session
        name = producer.service
        return Feed(producer, self.redis, remote_log(session, name), remote_losses(session, name))

    def react(
        self,
        name: str,
        producer: Catalog,
        store: EventStore[State],
        reactions: Reactions[State],
        on_loss: OnLoss | None = None,
    ) -> None:
        """Answer a producer's facts with commands. `name` is stored with the checkpoints."""
        reactor = Reactor(name, self.feed(producer), self.clock, store, reactions, on_loss)
        self._run_reactor(reactor, store)

    def react_across_shards(
        self,
        name: str,
        store: EventStore[State],
        reactions: Reactions[State],
        destination_of: Callable[[Record], int],
    ) -> None:
        """As `react`, to the service's own facts, with reactions that wait for another shard."""
        feed = self.feed(store.catalog)
        reactor = PostponingReactor(name, feed, self.clock, store, reactions, destination_of)
        self._run_reactor(reactor, store)
        for writer in store.writers:
            self.spawn(f"{name} postponed", partial(reactor.retry_postponed, writer))

    def _run_reactor(self, reactor: Reactor[State], store: EventStore[State]) -> None:
        name = reactor.name
        self._consumers.append(reactor)
        for writer in store.writers:
            self.spawn(name, partial(reactor.run, writer))

        async def count_parked() -> None:
            metrics.PARKED_FACTS.labels(name).set(await reactor.count_parked())

        self.every(f"{name} parked", _PARKED_CHECK_SECONDS, count_parked)

    def project(
        self,
        name: str,
        producer: Catalog,
        database: Database,
        apply: Apply,
        lag_seconds: float = 0.3,
        *,
        forget: Forget | None = None,
    ) -> Consumer:
        """Copy a producer's facts into tables. `name` is stored with the checkpoints.

        Under steady load it may rest for `lag_seconds` between batches. If it has read facts that
        are then lost, `forget` empties its tables, and it reads the log again.
        """
        feed = self.feed(producer)
        projection = Projection(name, feed, self.clock, database, apply, lag_seconds, forget)
        self._consumers.append(projection)
        self.spawn(name, projection.run)
        return projection

    async def start(self) -> None:
        await super().start()
        self.port = await self.server.start(self.settings.listen, self.settings.health_listen)
        self.recovery.start()

    async def stop(self) -> None:
        if "server" in vars(self):  # Not if making it is what failed.
            await self.server.stop()
        await super().stop()
