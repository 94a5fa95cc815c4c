"""Giving a payment its outcome, once: by evidence, or else by two people."""

from lastro.accounts.errors import SecondPersonRequired
from lastro.people import same_person
from lastro.reconciler import errors
from lastro.reconciler.v1 import facts_pb2 as facts
from lastro_reconciler.domain.case import (
    CaseCommand,
    CaseUnitOfWork,
    internal_command,
    require_operator,
)
from lastro_runtime.domain import EPOCH, Access, Command


def resolve_by_evidence(resolved: facts.PaymentResolved, trace: bytes) -> CaseCommand:
    payment_id = resolved.payment_id

    def decide(unit: CaseUnitOfWork) -> None:
        if not unit[payment_id].concluded:
            unit.record(payment_id, resolved)

    return internal_command(payment_id, "evidence", decide, trace)


def escalate(payment_id: str, trace: bytes) -> CaseCommand:
    def decide(unit: CaseUnitOfWork) -> None:
        unit.record(payment_id, facts.PaymentEscalated())

    return internal_command(payment_id, "escalation", decide, trace)


def propose(
    payment_id: str, settled: bool, evidence: str, access: Access, *, in_doubt: bool
) -> CaseCommand:
    def decide(unit: CaseUnitOfWork) -> None:
        require_operator(unit, access)
        _require_escalated(unit, payment_id, in_doubt)
        proposed = facts.OutcomeProposed(
            settled=settled, evidence=evidence, after_restore=unit.restore_time > EPOCH
        )
        unit.record(payment_id, proposed)

    return Command([payment_id], decide)


def approve(payment_id: str, proposal_id: str, access: Access, *, in_doubt: bool) -> CaseCommand:
    def decide(unit: CaseUnitOfWork) -> None:
        approver = require_operator(unit, access)
        _require_escalated(unit, payment_id, in_doubt)
        proposal = unit[payment_id].proposal
        if proposal is None or proposal.proposal_id != proposal_id:
            raise errors.ProposalNotFound(proposal_id=proposal_id)
        if same_person(proposal.person, approver):
            raise SecondPersonRequired("an outcome is approved by someone other than its proposer")
        access.require_operator(proposal.person)  # They may have gained a permission since.
        evidence = facts.Evidence(
            kind=facts.EVIDENCE_KIND_OPERATORS,
            summary=f"proposed by {proposal.person}, approved by {approver}: {proposal.evidence}",
        )
        resolved = facts.PaymentResolved(
            payment_id=payment_id, settled=proposal.settled, evidence=evidence
        )
        unit.record(payment_id, resolved)

    return Command([payment_id], decide)


def _require_escalated(unit: CaseUnitOfWork, payment_id: str, in_doubt: bool) -> None:
    case = unit[payment_id]
    if not (in_doubt and case.escalated) or case.concluded:
        raise errors.NotEscalated(payment_id=payment_id)
