"""Giving a payment its outcome, once: by evidence, or else by two people."""

from lastro.accounts.errors import SecondPersonRequired
from lastro.people import same_person
from lastro.reconciler import errors
from lastro.reconciler.v1 import facts_pb2 as facts
from lastro_reconciler.domain.case import CaseCommand, Cases, own, require_operator
from lastro_runtime.domain import Access, Command


def prove(resolved: facts.PaymentResolved) -> CaseCommand:
    payment_id = resolved.payment_id

    def decide(cases: Cases) -> None:
        if not cases[payment_id].concluded:
            cases.record(payment_id, resolved)

    return own(payment_id, "evidence", decide)


def escalate(payment_id: str) -> CaseCommand:
    def decide(cases: Cases) -> None:
        cases.record(payment_id, facts.PaymentEscalated())

    return own(payment_id, "escalation", decide)


def propose(
    payment_id: str, settled: bool, evidence: str, access: Access, *, in_doubt: bool
) -> CaseCommand:
    def decide(cases: Cases) -> None:
        require_operator(cases, access)
        _require_escalated(cases, payment_id, in_doubt)
        cases.record(payment_id, facts.OutcomeProposed(settled=settled, evidence=evidence))

    return Command([payment_id], decide)


def approve(payment_id: str, proposal_id: str, access: Access, *, in_doubt: bool) -> CaseCommand:
    def decide(cases: Cases) -> None:
        approver = require_operator(cases, access)
        _require_escalated(cases, payment_id, in_doubt)
        proposal = cases[payment_id].proposal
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
        cases.record(payment_id, resolved)

    return Command([payment_id], decide)


def _require_escalated(cases: Cases, payment_id: str, in_doubt: bool) -> None:
    case = cases[payment_id]
    if not (in_doubt and case.escalated) or case.concluded:
        raise errors.NotEscalated(payment_id=payment_id)
