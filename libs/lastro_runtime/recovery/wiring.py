"""Recovery's parts, put together for one service."""

from collections.abc import Sequence
from typing import Any

from lastro.bank import Bank
from lastro.facts.v1.recovery_pb2 import GetTestimonyRequest, GetTestimonyResponse
from lastro_runtime.consumers.consumer import Consumer
from lastro_runtime.consumers.relay import Relay
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import CallContext, Model, State
from lastro_runtime.eventstore.batch import Index
from lastro_runtime.eventstore.fencing.fence import Fence
from lastro_runtime.eventstore.fencing.losses import RECOVERY_SERVICE
from lastro_runtime.eventstore.fencing.witnesses import Witnesses
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.process import Process
from lastro_runtime.recovery.api import FencedLog, RecoveryApi
from lastro_runtime.recovery.copy import AuditCopy
from lastro_runtime.recovery.readers import ReadersApi
from lastro_runtime.recovery.refill import unfenced_writer
from lastro_runtime.recovery.repairs import Repairs
from lastro_runtime.rpc.policy import AccessPolicy
from lastro_runtime.rpc.replicas import Replicas
from lastro_runtime.rpc.server import Server
from lastro_runtime.telemetry import metrics

_WATCH_SECONDS = 1.0
_COPY_SECONDS = 30


class Recovery:
    def __init__(
        self, process: Process, bank: Bank, consumers: Sequence[Consumer], patience_seconds: float
    ) -> None:
        self._process = process
        self._bank = bank
        self._consumers = consumers
        self._patience_seconds = patience_seconds
        self._logs: list[FencedLog] = []
        self._shown_as_serving = True
        readers = AccessPolicy().callers_of(process.name, "ReadChunks") - {process.name}
        session = bank.with_options(retry=False, timeout_seconds=patience_seconds).session
        self._witnesses = Witnesses(process.name, sorted(readers), session, self._testify)

    def add_database(
        self, database: Database, model: Model[State], index: Index[State] | None, relay: Relay
    ) -> Fence:
        process = self._process
        fence = Fence(
            process.name,
            database,
            self._witnesses,
            process.clock,
            patience_seconds=self._patience_seconds,
            drop_streams=relay.drop_streams,
        )
        writer = unfenced_writer(database, model, process.clock, index, relay.publish)
        process.spawn("recovery's writer", writer.run)
        self._logs.append(FencedLog(fence, writer))
        return fence

    def serve(self, store: EventStore[Any], server: Server, replicas: Replicas) -> None:
        """Once every database is added."""
        copy = AuditCopy(self._bank.with_options(timeout_seconds=_COPY_SECONDS).session)
        self._store, self._server = store, server
        self._api = RecoveryApi(self._logs, self._witnesses, copy, Repairs(), self._process.clock)
        self._readers = ReadersApi(store, self._consumers, self._logs, Repairs(), replicas)
        server.add(RECOVERY_SERVICE, self._api, self._readers)
        # The tables beside a short log would say that its lost facts never happened.
        server.require_serving = store.require_no_lost_facts
        metrics.FENCED.set_function(lambda: bool(store.fence_reason))

    def use(self, repairs: Repairs) -> None:
        self._api.repairs = self._readers.repairs = repairs

    def keep_answering_reads(self) -> None:
        """For a service whose reads come from another store."""
        self._server.require_serving = lambda: None

    def start(self) -> None:
        for fence, _ in self._logs:
            self._process.every("fence", _WATCH_SECONDS, fence.watch)
        if self._logs:
            self._process.every("health", _WATCH_SECONDS / 2, self._show_health)

    async def _show_health(self) -> None:
        if (serving := not self._store.fence_reason) != self._shown_as_serving:
            await self._server.set_serving(serving)
            self._shown_as_serving = serving

    async def _testify(self, request: GetTestimonyRequest) -> GetTestimonyResponse:
        return await self._readers.get_testimony(request, CallContext())
