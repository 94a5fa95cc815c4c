"""Payments whose outcome is unknown, for the operators who may have to decide them."""

from lastro.reconciler.catalog import RECONCILER
from lastro.reconciler.v1 import reconciler_pb2 as pb
from lastro.reconciler.v1.facts_pb2 import PaymentResolved
from lastro_reconciler.adapters.customers import Customers
from lastro_reconciler.domain import outcomes
from lastro_reconciler.domain.case import Case, CaseCommand
from lastro_reconciler.store import doubts
from lastro_runtime.domain import CallContext, Record
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.rpc.handlers import Operation
from lastro_runtime.rpc.paging import Text, decode_token, encode_token, page_size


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
        size, token = page_size(request.page_size), request.page_token
        (after,) = decode_token(token, tuple[Text]) if token else ("",)
        found = await doubts.page(self._database, after, size + 1)
        token = encode_token((found[size - 1].payment_id,)) if len(found) > size else ""
        return pb.ListDoubtsResponse(doubts=found[:size], next_page_token=token)

    async def _propose(self, request: pb.ProposeOutcomeRequest, _: CallContext) -> CaseCommand:
        key = request.payment_id
        account_id = await doubts.account_of(self._database, key)
        access, in_doubt = (
            await self._customers.of_account(account_id or ""),
            account_id is not None,
        )
        return outcomes.propose(key, request.settled, request.evidence, access, in_doubt=in_doubt)

    async def _approve(self, request: pb.ApproveOutcomeRequest, _: CallContext) -> CaseCommand:
        key = request.payment_id
        account_id = await doubts.account_of(self._database, key)
        access, in_doubt = (
            await self._customers.of_account(account_id or ""),
            account_id is not None,
        )
        return outcomes.approve(key, request.proposal_id, access, in_doubt=in_doubt)


def _proposed(record: Record, response: pb.ProposeOutcomeResponse) -> None:
    response.proposal_id = RECONCILER.fact_id(record.partition, record.position)


def _approved(record: Record, response: pb.ApproveOutcomeResponse) -> None:
    response.settled = PaymentResolved.FromString(record.body).settled
