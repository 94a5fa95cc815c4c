"""The state of a key, which names a break, a payment, a day or a question."""

from collections.abc import Callable
from typing import TypeAlias

from google.protobuf.message import Message
from msgspec import Struct
from msgspec.structs import replace

from lastro.errors import InvalidRequest
from lastro.reconciler.catalog import RECONCILER
from lastro.reconciler.v1 import facts_pb2 as facts
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_runtime.domain import INTERNAL, Access, CallContext, Command, Model, Record, UnitOfWork


class Case(Struct, frozen=True):
    difference: pb.Difference | None = None
    state: int = pb.BREAK_STATE_UNSPECIFIED
    position: int = 0
    """Where in the log the break's state last changed."""
    escalated: bool = False
    proposal: pb.Proposal | None = None
    concluded: bool = False
    day: pb.Day | None = None


Cases: TypeAlias = UnitOfWork[Case]
CaseCommand: TypeAlias = Command[Case]


def evolve(case: Case, record: Record, fact: Message) -> Case:
    match fact:
        case facts.BreakRaised():
            return replace(
                case,
                difference=fact.difference,
                state=pb.BREAK_STATE_OPEN,
                position=record.position,
            )
        case facts.BreakExplained():
            return replace(case, state=pb.BREAK_STATE_EXPLAINED, position=record.position)
        case facts.BreakResolved():
            return replace(case, state=pb.BREAK_STATE_RESOLVED, position=record.position)
        case facts.PaymentEscalated():
            return replace(case, escalated=True)
        case facts.OutcomeProposed():
            proposal = pb.Proposal(
                proposal_id=RECONCILER.fact_id(record.partition, record.position),
                settled=fact.settled,
                evidence=fact.evidence,
                person=record.person,
            )
            return replace(case, proposal=proposal)
        case facts.PaymentResolved():
            return replace(case, concluded=True)
        case facts.DayClosed():
            return replace(case, day=fact.day)
    return case


CASES = Model(RECONCILER, Case, lambda _: Case(), evolve, snapshot_format=2)


def own(key: str, occasion: str, decide: Callable[[Cases], object]) -> CaseCommand:
    """A command of the reconciler's own, which takes effect once for each occasion."""
    return Command([key], decide, cause=INTERNAL + occasion)


def in_trace(order: CaseCommand, trace: bytes) -> CaseCommand:
    order.context = CallContext(trace=trace)
    return order


def require_operator(cases: Cases, access: Access) -> str:
    """The person who acts, who must be a stranger to the account concerned."""
    if not (person := cases.context.person):
        raise InvalidRequest("this needs a person: set the `lastro-person` metadata")
    access.require_operator(person)
    return person
