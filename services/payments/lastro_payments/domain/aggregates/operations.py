"""What the bank asks of the central bank for itself: queries, liquidity, indirect participants."""

from datetime import datetime

from google.protobuf.message import Message
from msgspec import Struct
from msgspec.structs import replace

from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro_runtime.domain import UnitOfWork


class SpiOperation(Struct, frozen=True, tag="Errand"):
    """Exactly one of the three requests is set. The tag is what stored snapshots call it."""

    key: str
    create_time: datetime
    query: facts.QueryQueued | None = None
    change: facts.IndirectChangeRequested | None = None
    movement: facts.LiquidityRequested | None = None
    sent: bool = False
    outcome: pb.Outcome.ValueType = pb.OUTCOME_PENDING
    reference: str = ""
    reason: str = ""

    @property
    def pending(self) -> bool:
        return self.outcome == pb.OUTCOME_PENDING


def evolve(operation: SpiOperation, fact: Message) -> SpiOperation:
    match fact:
        case facts.QueryQueued():
            return replace(operation, query=fact)
        case facts.IndirectChangeRequested():
            return replace(operation, change=fact)
        case facts.LiquidityRequested():
            return replace(operation, movement=fact)
        case facts.RequestSent():
            return replace(operation, sent=True)
        case facts.QueryAnswered():
            return replace(operation, outcome=pb.OUTCOME_SUCCEEDED)
        case facts.IndirectChangeAnswered() if operation.pending:
            return replace(operation, outcome=fact.outcome, reference=fact.ispb, reason=fact.reason)
        case facts.LiquidityMoved():
            return replace(operation, outcome=pb.OUTCOME_SUCCEEDED, reference=fact.rail_reference)
        case facts.LiquidityRefused():
            return replace(operation, outcome=pb.OUTCOME_FAILED, reason=fact.reason)
    return operation


def refuse(
    unit: UnitOfWork[object],
    operation: SpiOperation,
    text: str,
    message: pb.MessageRef | None = None,
) -> None:
    """Ends an operation whose message the SPI refused, or that could not be written."""
    fact: Message
    if operation.query is not None:
        fact = facts.QueryAnswered(query_id=operation.key, message=message, refusal=text)
    else:
        fact = facts.IndirectChangeAnswered(outcome=pb.OUTCOME_FAILED, reason=text, message=message)
    unit.record(operation.key, fact)
