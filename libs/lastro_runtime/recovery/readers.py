"""The calls of `RecoveryService` that concern consumers: this service's own, and its log's."""

from collections.abc import Sequence
from typing import Any

from lastro.errors import NotFound, Transient
from lastro.facts.v1 import recovery_pb2 as pb
from lastro.facts.v1.recovery_facts_pb2 import FactDiscarded
from lastro_runtime.consumers.consumer import Consumer
from lastro_runtime.consumers.reactor import Reactor
from lastro_runtime.domain import CallContext
from lastro_runtime.eventstore.fencing import losses, witnesses
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.eventstore.writer import Writer
from lastro_runtime.recovery import approvals
from lastro_runtime.recovery.api import FencedLog
from lastro_runtime.recovery.repairs import Repairs
from lastro_runtime.rpc.replicas import Replicas

_PATIENCE_SECONDS = 0.4


class ReadersApi:
    def __init__(
        self,
        store: EventStore[Any],
        consumers: Sequence[Consumer],
        logs: Sequence[FencedLog],
        repairs: Repairs,
        replicas: Replicas,
    ) -> None:
        self._store = store
        self._service = store.catalog.service
        self._consumers = consumers
        self._logs = logs
        self._replicas = replicas
        self.repairs = repairs

    async def get_testimony(
        self, request: pb.GetTestimonyRequest, context: CallContext
    ) -> pb.GetTestimonyResponse:
        response, producer = pb.GetTestimonyResponse(complete=True), request.producer
        if request.from_causes:
            databases = [writer.database for writer in self._store.writers]
            own = await witnesses.read_own_causes(databases, producer, self._service)
            response.testimonies.extend(own + await self.repairs.read_other_causes(producer))
            return response
        readers = {
            f"{self._service}/{consumer.name}": consumer
            for consumer in self._consumers
            if consumer.feed.catalog.service == producer
        }
        for witness, consumer in readers.items():
            response.testimonies.extend(consumer.testify_from_memory(witness))
        if context.forwarded or not readers:
            return response
        # Replicas are asked before the checkpoints are read. In the other order, a fact could be
        # missed: committed after that read, and gone from memory before the question.
        method = losses.RECOVERY_SERVICE.methods_by_name["GetTestimony"]
        answers = await self._replicas.ask_other_owners(method, request, _PATIENCE_SECONDS)
        for answer in answers.values():
            response.testimonies.extend(answer.testimonies)
        for witness, consumer in readers.items():
            try:
                response.testimonies.extend(await consumer.testify_from_checkpoints(witness))
            except Transient:
                response.complete = False
        return response

    async def list_losses(
        self, request: pb.ListLossesRequest, _: CallContext
    ) -> pb.ListLossesResponse:
        return pb.ListLossesResponse(losses=await self._store.read_losses(request.partition))

    async def discard_fact(
        self, request: pb.DiscardFactRequest, context: CallContext
    ) -> pb.DiscardFactResponse:
        database, subject = self._store.writers[0].database, f"discard {request.fact_id}"
        for reactor in (each for each in self._consumers if isinstance(each, Reactor)):
            if (record := await reactor.parked.find(request.fact_id)) is None:
                continue
            agreement = await approvals.agree(database, subject, context, request.reason)
            if agreement.is_complete:
                discarded = FactDiscarded(
                    consumer=reactor.name,
                    fact_id=request.fact_id,
                    key=record.key,
                    type=record.type,
                    amount_cents=record.amount_cents,
                    people=agreement.people,
                    reasons=agreement.reasons,
                )
                command = losses.record_all(record.partition, [discarded], context)
                await reactor.parked.discard(record, command, self._writer_of(record.partition))
            return pb.DiscardFactResponse(people=agreement.people, discarded=agreement.is_complete)
        if (earlier := await approvals.read(database, subject)).is_complete:
            return pb.DiscardFactResponse(people=earlier.people, discarded=True)
        raise NotFound(f"{self._service} has no parked fact {request.fact_id!r}")

    def _writer_of(self, partition: int) -> Writer[Any]:
        database = self._store.database_of(partition)
        (found,) = (each for each in self._logs if each.writer.database is database)
        found.fence.require_no_lost_facts()
        return found.writer
