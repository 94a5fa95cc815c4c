"""The parts that a service's `main.py` puts together."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack, suppress
from functools import cached_property, partial
from typing import Any, NamedTuple, NoReturn

from google.protobuf.message import Message
from pydantic import SecretStr

from lastro.bank import Bank
from lastro.errors import Transient
from lastro.facts.catalog import Catalog, Selection
from lastro.tls import Identity
from lastro_runtime.addresses import join_address, split_address
from lastro_runtime.consumers.consumer import Consumer
from lastro_runtime.consumers.feed import Feed, remote_log
from lastro_runtime.consumers.lost_facts import OnLoss
from lastro_runtime.consumers.postponing import PostponingReactor
from lastro_runtime.consumers.projection import Apply, Forget, Projection
from lastro_runtime.consumers.reactor import Reactions, Reactor
from lastro_runtime.consumers.relay import Relay, connect_redis
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import Model, Record, State
from lastro_runtime.eventstore.batch import Index
from lastro_runtime.eventstore.fencing.losses import remote_losses
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.eventstore.writer import Writer
from lastro_runtime.process import Process, repeat, supervise
from lastro_runtime.recovery.wiring import Recovery
from lastro_runtime.rpc import dependencies
from lastro_runtime.rpc.auth import Guard
from lastro_runtime.rpc.facts_api import FACTS_SERVICE, FactsApi
from lastro_runtime.rpc.forwarding import Forwarder
from lastro_runtime.rpc.health_api import HealthApi
from lastro_runtime.rpc.policy import AccessPolicy
from lastro_runtime.rpc.progress_api import ProgressApi
from lastro_runtime.rpc.replicas import Replicas
from lastro_runtime.rpc.server import Server
from lastro_runtime.scheduling.balancer import POLL_SECONDS, Balancer, open_session
from lastro_runtime.scheduling.cancellation import cancel_all
from lastro_runtime.scheduling.ownership import (
    ALL_PARTITIONS,
    LEADER_PARTITION,
    OwnedWork,
    Ownership,
)
from lastro_runtime.settings import Schema, ServiceSettings
from lastro_runtime.telemetry import metrics, tracing

_SHARD_MAP_SECONDS = 0.5
_UNSHARDED_MAP_SECONDS = 5
_PARKED_CHECK_SECONDS = 5


class _SharedDatabase(NamedTuple):
    """One database of the log, whose partitions the replicas share out."""

    url: str
    schema: Schema
    partitions: Callable[[], Collection[int]]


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
        self.draining = AsyncExitStack()
        """Closed first, while the writers and the server still run."""
        self.ownership = Ownership()
        self.replicas = Replicas(name, self.ownership, self.bank.session.connections)
        """The other replicas of this service."""
        self.resources.push_async_callback(self.replicas.close)
        self.forwarder = Forwarder(self.ownership, self.replicas)
        self._databases_to_share: list[_SharedDatabase] = []
        self._balancers: dict[Balancer, asyncio.Task[None]] = {}
        self._consumers: list[Consumer] = []
        self._own_feeds: dict[str, Feed] = {}
        self.recovery = Recovery(self, self.bank, self._consumers, settings.witness_seconds)
        self._dependencies: list[dependencies.Dependency] = []
        self._watched_urls: set[str] = set()

    @cached_property
    def server(self) -> Server:
        settings = self.settings
        if not settings.tls_dir:
            return Server(forwarder=self.forwarder)
        identity = Identity.in_folder(settings.tls_dir, settings.caller_authorities_file)
        guard = Guard(self.name, identity, AccessPolicy(settings.policy_file))
        return Server(guard, settings.connection_seconds, self.forwarder)

    def depend_on(self, dependency: dependencies.Dependency) -> None:
        """Have `GetHealth` say whether it answers. Databases and Redis are added by themselves."""
        self._dependencies.append(dependency)
        self.resources.push_async_callback(dependency.close)

    async def open_database(self, url: str, schema: Schema, **options: Any) -> Database:
        if url not in (*self._watched_urls, *self._log_urls):
            self._watched_urls.add(url)
            probe = await self._open_probe(url, schema, replica=options.get("replica", False))
            self.depend_on(dependencies.of_read_database(self._role_of(url), url, probe))
        database = await self.resources.enter_async_context(Database(url, schema, **options))
        await database.check_schema()  # So that a rollout stops at its first replica.
        return database

    async def _open_probe(self, url: str, schema: Schema, *, replica: bool = False) -> Database:
        """It connects only once somebody asks for the service's health."""
        probe = Database(url, schema, size=1, replica=replica)
        return await self.resources.enter_async_context(probe)

    @property
    def _log_urls(self) -> list[str]:
        return self.settings.database_url.get_secret_value().split()

    def _role_of(self, url: str) -> str:
        """By its setting: `read_database_url` names the `read database`."""
        names = (name for name, value in self.settings if value == SecretStr(url))
        return next(names, "database").removesuffix("_url").replace("_", " ")

    async def open_store(
        self,
        model: Model[State],
        schema: Schema,
        index: Index[State] | None = None,
        store_type: type[EventStore[State]] = EventStore,
        *,
        waits_for_calls: bool = True,
    ) -> EventStore[State]:
        """The service's log, with its writers, its relay, its fences and the runtime's RPCs."""
        relay = Relay(self.redis, model.catalog.service)
        urls = self._log_urls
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
                waits_for_calls=waits_for_calls,
            )
            for database in databases
        ]
        store = store_type(model, writers, self.clock)
        self.recovery.serve(store, self.server, self.replicas)
        self.forwarder.peer_address = store.peer_address

        async def find_partitions(writer: Writer[State]) -> None:
            # A service starts without its store, and answers what it can.
            with suppress(Transient):
                await store.find_partitions_of(writer)

        await asyncio.gather(*map(find_partitions, writers))
        self.ownership.of_other_databases = partial(self._partitions_of_other_databases, store)
        self.spawn("relay", relay.run)
        known_partitions = {}
        for url, writer in zip(urls, writers, strict=True):
            self.spawn("writer", writer.run)
            self.spawn("shard map", partial(self._follow_shard_moves, store, writer))
            stored = partial(store.partitions_of, writer)
            self._databases_to_share.append(_SharedDatabase(url, schema, stored))
            dependency = dependencies.of_log_database(url, await self._open_probe(url, schema))
            self.depend_on(dependency)
            known_partitions[dependency] = stored
        redis_url = self.settings.redis_url.get_secret_value()
        self.depend_on(dependencies.of_redis(redis_url, self.redis, model.catalog.service))

        feed = Feed(model.catalog, self.redis, store.read_chunks, store.read_losses)
        self._own_feeds[model.catalog.service] = feed
        progress = ProgressApi(store, self._consumers, self.ownership, self.replicas)
        health = HealthApi(self._dependencies, known_partitions, self._consumers, self.replicas)
        self.server.add(FACTS_SERVICE, FactsApi(feed, store, self._consumers), progress, health)
        return store

    def _partitions_of_other_databases(self, store: EventStore[State]) -> frozenset[int]:
        if not self.replicas.of_other_databases:
            return frozenset()
        return ALL_PARTITIONS.difference(*map(store.partitions_of, store.writers))

    async def _follow_shard_moves(
        self, store: EventStore[State], writer: Writer[State]
    ) -> NoReturn:
        while True:
            await store.find_partitions_of(writer)
            has_other_databases = len(store.writers) > 1 or self.replicas.of_other_databases
            may_change = has_other_databases or store.partitions_of(writer) != ALL_PARTITIONS
            await asyncio.sleep(_SHARD_MAP_SECONDS if may_change else _UNSHARDED_MAP_SECONDS)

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
        feed = self.feed(producer)
        reactor = Reactor(name, feed, self.clock, self.ownership, store, reactions, on_loss)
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
        reactor = PostponingReactor(
            name, feed, self.clock, self.ownership, store, reactions, destination_of
        )
        self._run_reactor(reactor, store)
        for writer in store.writers:
            retry = partial(reactor.retry_postponed, writer)
            self.spawn_for_owned(f"{name} postponed", retry, partial(store.partitions_of, writer))

    def _run_reactor(self, reactor: Reactor[State], store: EventStore[State]) -> None:
        name = reactor.name
        self._consumers.append(reactor)
        for writer in store.writers:
            self.spawn_for_owned(
                name, partial(reactor.run, writer), partial(store.partitions_of, writer)
            )

        async def count_parked() -> None:
            count = await reactor.parked.count(self.ownership.partitions)
            metrics.PARKED_FACTS.labels(name).set(count)

        self.every(f"{name} parked", _PARKED_CHECK_SECONDS, count_parked)

    def project(
        self,
        name: str,
        producer: Catalog,
        database: Database,
        apply: Apply,
        lag_seconds: float = 1.0,
        *,
        forget: Forget | None = None,
        selection: Selection[Message] | None = None,
    ) -> Consumer:
        """Copy a producer's facts into tables. `name` is stored with the checkpoints.

        With a `selection`, `apply` gets only those facts. Under steady load it may wait for
        `lag_seconds` between batches. If it has read facts that are then lost, `forget` empties its
        tables, and it reads the log again.
        """
        projection = Projection(
            *(name, self.feed(producer), self.clock, self.ownership, database, apply, lag_seconds),
            forget=forget,
            selection=selection,
        )
        self._consumers.append(projection)
        self.spawn_for_owned(name, projection.run)
        return projection

    def spawn_for_owned(
        self,
        name: str,
        work: OwnedWork,
        among: Callable[[], Collection[int]] = lambda: ALL_PARTITIONS,
    ) -> None:
        """Run `work` on this replica's partitions. It is cancelled and rerun when they change."""
        self.spawn(name, partial(self.ownership.run_for_owned, work, among))

    def every_for_owned(self, name: str, seconds: float, work: OwnedWork) -> None:
        self.spawn_for_owned(name, lambda partitions: repeat(partial(work, partitions), seconds))

    def spawn_on_owner_of(
        self, partition: int, name: str, work: Callable[[], Awaitable[object]]
    ) -> None:
        self.spawn_for_owned(name, lambda _: work(), among=lambda: {partition})

    def spawn_on_leader(self, name: str, work: Callable[[], Awaitable[object]]) -> None:
        """For a job that the whole bank needs once."""
        self.spawn_on_owner_of(LEADER_PARTITION, name, work)

    def every_on_leader(
        self, name: str, seconds: float, work: Callable[[], Awaitable[object]]
    ) -> None:
        self.spawn_on_leader(name, partial(repeat, work, seconds))

    async def start(self) -> None:
        await super().start()
        self.port = await self.server.start(self.settings.listen, self.settings.health_listen)
        self.recovery.start()
        host, _ = split_address(self.settings.listen)
        await self.take_partitions(self.settings.advertise_address or join_address(host, self.port))

    async def take_partitions(self, address: str) -> None:
        """Join the other replicas, which reach this one at `address`."""
        for url, schema, partitions in self._databases_to_share:
            database = open_session(url, schema, address)
            await self.resources.enter_async_context(database)
            balancer = Balancer(database, self.ownership, partitions)
            self._balancers[balancer] = asyncio.create_task(supervise("ownership", balancer.run))

    async def stop(self) -> None:
        await self.draining.aclose()
        await self._hand_partitions_over()
        if "server" in vars(self):  # Not if making it is what failed.
            await self.server.stop()
        await super().stop()

    async def _hand_partitions_over(self) -> None:
        await cancel_all(self._balancers.values())
        if any(balancer.has_other_members for balancer in self._balancers):
            # Until they have noticed, the others still forward calls to this replica.
            await asyncio.sleep(1.25 * POLL_SECONDS)
        self._balancers.clear()
