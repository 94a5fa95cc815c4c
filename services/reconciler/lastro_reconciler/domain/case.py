"""The reconciler's one aggregate. A case is a break, a payment in doubt, a day or a question."""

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
    """Each kind of case uses only its own fields. A question has none."""

    # A break.
    difference: pb.Difference | None = None
    state: int = pb.BREAK_STATE_UNSPECIFIED
    position: int = 0
    """Where in the log the break's state last changed."""

    # A payment in doubt.
    escalated: bool = False
    proposal: pb.Proposal | None = None
    concluded: bool = False

    # A day that has closed.
    day: pb.Day | None = None


CaseUnitOfWork: TypeAlias = UnitOfWork[Case]
CaseCommand: TypeAlias = Command[Case]


def proposal_id_of(record: Record, proposed: facts.OutcomeProposed) -> str:
    """The fact's id and, after a restore, part of its hash.

    A new proposal may have a lost one's position, and must not get the approval meant for that.
    """
    fact_id = RECONCILER.fact_id(record.partition, record.position)
    return f"{fact_id}#{record.hash[:4].hex()}" if proposed.after_restore else fact_id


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
                proposal_id=proposal_id_of(record, fact),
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


def internal_command(
    key: str, unique_cause: str, decide: Callable[[CaseUnitOfWork], object], trace: bytes = b""
) -> CaseCommand:
    """A command that no caller asked for. It takes effect once for each key and `unique_cause`."""
    return Command([key], decide, cause=INTERNAL + unique_cause, context=CallContext(trace=trace))


def require_operator(unit: CaseUnitOfWork, access: Access) -> str:
    """Returns who is acting. They may neither hold nor have a permission on the account."""
    if not (person := unit.context.person):
        raise InvalidRequest("this needs a person: set the `lastro-person` metadata")
    access.require_operator(person)
    return person
