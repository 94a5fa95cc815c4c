"""What the bank asks of the central bank for itself: queries, liquidity, indirect participants."""

from datetime import datetime
from typing import Any

from google.protobuf.message import Message
from msgspec import Struct
from msgspec.structs import replace

from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro_runtime.domain import UnitOfWork


class Errand(Struct, frozen=True, tag=True):
    """Exactly one of the three requests is set."""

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


def evolve(errand: Errand, fact: Message) -> Errand:
    match fact:
        case facts.QueryQueued():
            return replace(errand, query=fact)
        case facts.IndirectChangeRequested():
            return replace(errand, change=fact)
        case facts.LiquidityRequested():
            return replace(errand, movement=fact)
        case facts.RequestSent():
            return replace(errand, sent=True)
        case facts.QueryAnswered():
            return replace(errand, outcome=pb.OUTCOME_SUCCEEDED)
        case facts.IndirectChangeAnswered() if errand.pending:
            return replace(errand, outcome=fact.outcome, reference=fact.ispb, reason=fact.reason)
        case facts.LiquidityMoved():
            return replace(errand, outcome=pb.OUTCOME_SUCCEEDED, reference=fact.rail_reference)
        case facts.LiquidityRefused():
            return replace(errand, outcome=pb.OUTCOME_FAILED, reason=fact.reason)
    return errand


def refuse(
    unit: UnitOfWork[Any], errand: Errand, text: str, message: pb.MessageRef | None = None
) -> None:
    """Ends an errand whose message the SPI refused, or that could not be written."""
    fact: Message = facts.QueryAnswered(query_id=errand.key, message=message, refusal=text)
    if errand.query is None:
        fact = facts.IndirectChangeAnswered(outcome=pb.OUTCOME_FAILED, reason=text, message=message)
    unit.record(errand.key, fact)
