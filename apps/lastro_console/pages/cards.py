"""One card, by its token."""

import asyncio

from aiohttp import web

from lastro_console.answers import ask
from lastro_console.page_context import PageContext

_PAGE_SIZE = 25


async def card(context: PageContext) -> web.Response:
    api = context.bank.cards
    purchases = api.list_purchases(
        card_token=context.id,
        purchase_reference=context.query_text("purchase"),
        page_size=_PAGE_SIZE,
        page_token=context.query_text("page"),
    )
    found, listed = await asyncio.gather(
        ask("cards", api.get_card(card_token=context.id)), ask("cards", purchases)
    )
    return context.render("card", found=found, purchases=listed)
