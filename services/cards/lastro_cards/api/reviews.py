"""The RPCs about refunds that were kept unavailable."""

from datetime import UTC, datetime

from lastro.bank import Bank
from lastro.cards.v1 import cards_pb2 as pb
from lastro.ids import resolve_account
from lastro_cards.domain import reviews
from lastro_cards.domain.card import Card
from lastro_cards.store.reviews import find_reviews, read_review
from lastro_runtime.domain import EPOCH, Access, CallContext
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.rpc.handlers import bind_request_id
from lastro_runtime.rpc.paging import Text, decode_token, encode_token, page_size


class Reviews:
    def __init__(self, store: EventStore[Card], bank: Bank) -> None:
        self._store = store
        self._accounts = bank.accounts

    async def list_refund_reviews(
        self, request: pb.ListRefundReviewsRequest, _: CallContext
    ) -> pb.ListRefundReviewsResponse:
        size, after = page_size(request.page_size), (EPOCH, "")
        if request.page_token:
            after = decode_token(request.page_token, tuple[datetime, Text])
        found = await find_reviews(
            self._store.database,
            request.account_id and resolve_account(request.account_id),
            after,
            size + 1,
            include_decided=request.include_decided,
        )
        response = pb.ListRefundReviewsResponse(reviews=found[:size])
        if len(found) > size:
            last = found[size - 1]
            sort_key = last.create_time.ToDatetime(UTC), last.review_id
            response.next_page_token = encode_token(sort_key)
        return response

    async def review_refund(
        self, request: pb.ReviewRefundRequest, context: CallContext
    ) -> pb.ReviewRefundResponse:
        refund = await read_review(self._store.database, request.review_id)
        if context.person:
            found = await self._accounts.get_account(account_id=refund.account_id)
            Access.of_account(found.account).require_operator(context.person)
        command = reviews.review(refund, request.decision, request.reason)
        record, replayed = await self._store.submit(bind_request_id(command, request, context))
        if record is None:
            raise RuntimeError("a request must record a fact or be refused")
        return pb.ReviewRefundResponse(
            card_token=record.key, version=record.version, replayed=replayed
        )
