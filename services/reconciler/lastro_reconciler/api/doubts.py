"""Payments whose outcome is unknown, for the operators who may have to decide them."""

from lastro.reconciler.catalog import RECONCILER
from lastro.reconciler.v1 import reconciler_pb2 as pb
from lastro.reconciler.v1.facts_pb2 import OutcomeProposed, PaymentResolved
from lastro_reconciler.adapters.customers import Customers
from lastro_reconciler.domain import outcomes
from lastro_reconciler.domain.case import Case, CaseCommand, proposal_id_of
from lastro_reconciler.store import doubts
from lastro_runtime.domain import CallContext, Record
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.rpc.handlers import Operation
from lastro_runtime.rpc.paging import Text, decode_token, encode_token, page_size

_PROPOSALS = RECONCILER.select(OutcomeProposed)
_RESOLUTIONS = RECONCILER.select(PaymentResolved)


class Doubts:
    def __init__(self, store: EventStore[Case], customers: Customers) -> None:
        self._customers = customers
        self._database = store.database
        proposing = Operation(store, self._propose, _proposed, pb.ProposeOutcomeResponse)
        approving = Operation(store, self._approve, _approved, pb.ApproveOutcomeResponse)
        self.propose_outcome, self.approve_outcome = proposing.one, approving.one

    async def list_doubts(
        self, request: pb.ListDoubtsRequest, _: CallContext
    ) -> pb.ListDoubtsResponse:
        size = page_size(request.page_size)
        after = ""
        if request.page_token:
            (after,) = decode_token(request.page_token, tuple[Text])
        found = await doubts.page(self._database, after, size + 1)
        response = pb.ListDoubtsResponse(doubts=found[:size])
        if len(found) > size:
            response.next_page_token = encode_token([found[size - 1].payment_id])
        return response

    async def _propose(self, request: pb.ProposeOutcomeRequest, _: CallContext) -> CaseCommand:
        account_id = await doubts.account_of(self._database, request.payment_id)
        access = await self._customers.of_account(account_id or "")
        return outcomes.propose(
            request.payment_id,
            request.settled,
            request.evidence,
            access,
            in_doubt=account_id is not None,
        )

    async def _approve(self, request: pb.ApproveOutcomeRequest, _: CallContext) -> CaseCommand:
        account_id = await doubts.account_of(self._database, request.payment_id)
        access = await self._customers.of_account(account_id or "")
        return outcomes.approve(
            request.payment_id, request.proposal_id, access, in_doubt=account_id is not None
        )


def _proposed(record: Record, response: pb.ProposeOutcomeResponse) -> None:
    if (proposed := _PROPOSALS.read(record)) is not None:
        response.proposal_id = proposal_id_of(record, proposed)


def _approved(record: Record, response: pb.ApproveOutcomeResponse) -> None:
    if resolved := _RESOLUTIONS.read(record):
        response.settled = resolved.settled
