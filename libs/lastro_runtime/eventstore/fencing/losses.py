"""Recovery's own facts, and the losses that a log has declared."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any
from uuid import uuid4

from google.protobuf.message import Message

from lastro.client.session import Session
from lastro.facts.v1 import recovery_pb2 as pb
from lastro.facts.v1.recovery_facts_pb2 import FactDiscarded, LossAccepted
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import INTERNAL, CallContext, Command, UnitOfWork
from lastro_runtime.eventstore import log

RECOVERY_SERVICE = pb.DESCRIPTOR.services_by_name["RecoveryService"]
KEY_PREFIX = "recovery-"

ReadLosses = Callable[[int], Awaitable[Sequence[LossAccepted]]]
"""Those of one partition."""

_SUBJECTS: dict[type[Message], str] = {LossAccepted: "loss", FactDiscarded: "discarded"}


def key_of(partition: int) -> str:
    return f"{KEY_PREFIX}{partition:x}"


def record_all(partition: int, facts: Sequence[Message], context: CallContext) -> Command[Any]:
    key = key_of(partition)

    def decide(unit: UnitOfWork[Any]) -> None:
        for fact in facts:
            unit.record(key, fact, subject=_SUBJECTS.get(type(fact), ""))

    return Command([key], decide, cause=f"{INTERNAL}recovery/{uuid4().hex[:12]}", context=context)


async def read_losses(db: Connection, partition: int) -> list[LossAccepted]:
    bodies = await _read_bodies(db, [partition], LossAccepted)
    return [LossAccepted.FromString(body) for body in bodies]


async def read_discarded(db: Connection, partitions: Iterable[int], consumer: str) -> set[str]:
    """The ids of the facts that people have told this consumer to leave unanswered."""
    found = map(FactDiscarded.FromString, await _read_bodies(db, partitions, FactDiscarded))
    return {discarded.fact_id for discarded in found if discarded.consumer == consumer}


async def _read_bodies(
    db: Connection, partitions: Iterable[int], kind: type[Message]
) -> list[bytes]:
    substreams = await log.read_substreams(
        db, [(key_of(each), _SUBJECTS[kind]) for each in partitions]
    )
    return [record.body for substream in substreams.values() for record in substream]


def remote_losses(session: Session, service: str) -> ReadLosses:
    async def read(partition: int) -> Sequence[LossAccepted]:
        method = RECOVERY_SERVICE.methods_by_name["ListLosses"]
        response = await session.call(service, method, pb.ListLossesRequest(partition=partition))
        return list(response.losses)

    return read


def covering(losses: Iterable[LossAccepted], position: int) -> LossAccepted | None:
    """The loss that takes a reader of this position back furthest, if any names it."""
    named = (loss for loss in losses if loss.kept_position < position <= loss.last_position)
    return min(named, key=lambda loss: loss.kept_position, default=None)
