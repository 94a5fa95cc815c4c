"""The reads that go to the event store, and so see every command answered so far.

They take no lock, so they answer while a writer holds the shard.
"""

from google.rpc.status_pb2 import Status

from lastro.accounts.books import book_of
from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.errors import PostingNotFound
from lastro.accounts.posting_ids import posting_id
from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1 import resources_pb2 as resources
from lastro.errors import RequestNotFound
from lastro.ids import resolve_account
from lastro_accounts.api.privacy import shown_record
from lastro_accounts.api.views import account_view
from lastro_accounts.domain.account import TRANSIT_SUBJECT, OutgoingFact
from lastro_accounts.store.shards import Shards
from lastro_runtime.domain import CallContext, Record, to_fact
from lastro_runtime.eventstore import log

_ENDINGS = ACCOUNTS.select(facts.TransferDelivered, facts.Reversed)


class ConsistentReads:
    def __init__(self, store: Shards) -> None:
        self._store = store

    async def get_account(
        self, request: pb.GetAccountRequest, context: CallContext
    ) -> pb.GetAccountResponse:
        account, version = await self._store.read_state(resolve_account(request.account_id))
        account.require_customer(context)
        view = account_view(account.id, account.require_known(), version, context.customer)
        return pb.GetAccountResponse(account=view)

    async def get_outcome(
        self, request: pb.GetOutcomeRequest, context: CallContext
    ) -> pb.GetOutcomeResponse:
        account_id, access = resolve_account(request.account_id), None
        if context.customer:
            account, _ = await self._store.read_state(account_id)
            access = account.require_known().access
            access.require_reader(context)
        outcome = await self._store.read_outcome(account_id, request.request_id)
        if outcome is None:
            raise RequestNotFound(request_id=request.request_id)
        if not isinstance(outcome, Record):
            return pb.GetOutcomeResponse(refusal=Status.FromString(outcome.status))
        shown = shown_record(outcome, context.customer, access) if access else outcome
        fact = to_fact(shown, ACCOUNTS)
        fact.id = posting_id(outcome)
        return pb.GetOutcomeResponse(fact=fact)

    async def get_transfer(
        self, request: pb.GetTransferRequest, context: CallContext
    ) -> pb.GetTransferResponse:
        sent = await self._store.read_posting(request.posting_id)
        fact = _as_transfer(sent) if sent else None
        # Posting ids can be guessed, so another's transfer looks like none.
        if sent is None or fact is None or not await self._may_see(sent, context):
            raise PostingNotFound(f"no transfer has the id {request.posting_id!r}")
        response = pb.GetTransferResponse(
            state=resources.TRANSFER_STATE_COMPLETED,
            account_id=sent.key,
            to_account_id=sent.counterparty,
            amount_cents=-sent.amount_cents,
        )
        if fact.in_transit:
            substream = sent.key, TRANSIT_SUBJECT + request.posting_id
            async with self._store.reading(sent.partition) as db:
                endings = (await log.read_substreams(db, [substream]))[substream]
            match [_ENDINGS.read(ending) for ending in endings]:
                case []:
                    response.state = resources.TRANSFER_STATE_IN_TRANSIT
                case [facts.Reversed(refusal_reason=reason)]:
                    response.state = resources.TRANSFER_STATE_REVERSED
                    response.refusal_reason = reason
        return response

    async def _may_see(self, sent: Record, context: CallContext) -> bool:
        if not context.customer:
            return True
        for account_id in (sent.key, sent.counterparty):
            account, _ = await self._store.read_state(account_id)
            if account.profile and account.profile.access.includes(context.customer):
                return True
        return False


def _as_transfer(record: Record) -> OutgoingFact | None:
    """Its fact, if it is a debit that sends money to another customer."""
    fact = ACCOUNTS.decode(record.type, record.body)
    goes_to_customer = record.amount_cents < 0 and not book_of(record.counterparty)
    return fact if goes_to_customer and isinstance(fact, OutgoingFact) else None
