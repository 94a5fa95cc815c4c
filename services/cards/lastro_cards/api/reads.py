"""The RPCs that read cards and purchases. They see every command answered before them."""

from collections.abc import Sequence

from lastro.cards.errors import PurchaseNotFound
from lastro.cards.references import check_token, purchase_of
from lastro.cards.v1 import cards_pb2 as pb
from lastro.cards.v1 import resources_pb2 as resources
from lastro.ids import resolve_account
from lastro_cards.api.access import AccessChecks
from lastro_cards.api.views import card_view, purchase_view
from lastro_cards.domain.spending import day_of, total_on
from lastro_cards.store.queries import FIRST_SORT_KEY, LAST_SORT_KEY, Queries, SortKey
from lastro_runtime.clock import Clock
from lastro_runtime.domain import CallContext
from lastro_runtime.rpc.paging import decode_token, encode_token, page_size


class Reads:
    def __init__(self, queries: Queries, access: AccessChecks, clock: Clock) -> None:
        self._queries = queries
        self._access = access
        self._clock = clock

    async def get_card(
        self, request: pb.GetCardRequest, context: CallContext
    ) -> pb.GetCardResponse:
        (card,) = await self._view_cards([check_token(request.card_token)])
        await self._access.require_reader(card.account_id, context)
        return pb.GetCardResponse(card=card)

    async def list_cards(
        self, request: pb.ListCardsRequest, context: CallContext
    ) -> pb.ListCardsResponse:
        account_id, size = resolve_account(request.account_id), page_size(request.page_size)
        await self._access.require_reader(account_id, context)
        after = decode_token(request.page_token, SortKey) if request.page_token else FIRST_SORT_KEY
        sort_keys = await self._queries.find_cards(account_id, after, size + 1)
        return pb.ListCardsResponse(
            cards=await self._view_cards([sort_key.token for sort_key in sort_keys[:size]]),
            next_page_token=_next_page(sort_keys, size),
        )

    async def get_purchase(
        self, request: pb.GetPurchaseRequest, context: CallContext
    ) -> pb.GetPurchaseResponse:
        token = check_token(request.card_token)
        if context.customer:
            await self._access.require_reader(await self._account_of(token, context), context)
        name = token, purchase_of(request.purchase_reference)
        (substream,) = await self._queries.read_purchases([name])
        if not substream:
            raise PurchaseNotFound(card_token=request.card_token)
        return pb.GetPurchaseResponse(purchase=purchase_view(substream))

    async def list_purchases(
        self, request: pb.ListPurchasesRequest, context: CallContext
    ) -> pb.ListPurchasesResponse:
        size = page_size(request.page_size)
        sort_keys = await self._queries.find_purchases(
            decode_token(request.page_token, SortKey) if request.page_token else LAST_SORT_KEY,
            size + 1,
            await self._accounts_to_search(request, context),
            card_token=request.card_token,
            reference=purchase_of(request.purchase_reference) or request.purchase_reference,
            flagged=request.flagged,
        )
        substreams = await self._queries.read_purchases(
            [(sort_key.token, sort_key.reference) for sort_key in sort_keys[:size]]
        )
        return pb.ListPurchasesResponse(
            purchases=map(purchase_view, substreams), next_page_token=_next_page(sort_keys, size)
        )

    async def _accounts_to_search(
        self, request: pb.ListPurchasesRequest, context: CallContext
    ) -> list[str] | None:
        """None for all."""
        if request.account_id:
            account_id = resolve_account(request.account_id)
        elif request.card_token:  # Purchases are indexed by account, so search the card's.
            account_id = await self._account_of(check_token(request.card_token), context)
        else:
            return await self._access.accounts_of_customer(context) if context.customer else None
        await self._access.require_reader(account_id, context)
        return [account_id]

    async def _account_of(self, token: str, context: CallContext) -> str:
        """Empty for the token of an unknown number, whose purchases are no customer's."""
        ((card, _),) = await self._queries.read_cards([token])
        return card.require_issued().account_id if context.customer else card.account_id

    async def _view_cards(self, tokens: Sequence[str]) -> list[resources.Card]:
        today, cards = day_of(self._clock.now()), await self._queries.read_cards(tokens)
        earlier = {token for card, _ in cards for token in card.earlier_tokens_on(today)}
        spent = {
            card.token: card.spending for card, _ in await self._queries.read_cards(list(earlier))
        }
        views = []
        for card, version in cards:
            spendings = [card.spending, *(spent[each] for each in card.earlier_tokens_on(today))]
            views.append(card_view(card, version, today, total_on(today, spendings)))
        return views


def _next_page(sort_keys: list[SortKey], size: int) -> str:
    return encode_token(sort_keys[size - 1]) if len(sort_keys) > size else ""
