"""One account."""

import asyncio
from functools import partial

from aiohttp import web

from lastro.brasilia import end_of
from lastro_console import chart
from lastro_console.answers import ask
from lastro_console.page_context import PageContext

_STATEMENT_LINES = 25
_CHART_ENTRIES = 1000
_HOLDS_SHOWN = 10


async def account(context: PageContext) -> web.Response:
    api, until = context.bank.accounts, context.query_date("until")
    end = end_of(until) if until else None
    entries = partial(api.list_entries, account_id=context.id, end_time=end, newest_first=True)
    profile, balance, history, statement, holds, cards = await asyncio.gather(
        ask("accounts", api.get_account(account_id=context.id)),
        ask("accounts", api.get_balance(account_id=context.id)),
        ask("accounts", entries(page_size=_CHART_ENTRIES)),
        ask(
            "accounts",
            entries(page_size=_STATEMENT_LINES, page_token=context.query_text("page")),
        ),
        ask(
            "accounts",
            api.list_holds(
                account_id=context.id,
                page_size=_HOLDS_SHOWN,
                page_token=context.query_text("holds"),
            ),
        ),
        ask(
            "cards",
            context.bank.cards.list_cards(
                account_id=context.id, page_token=context.query_text("cards")
            ),
        ),
    )
    drawn = history.entries[::-1] if history else []
    return context.render(
        "account",
        profile=profile,
        balance=balance,
        history=history,
        chart=chart.plot(drawn, min(end or context.now, context.now)) if drawn else None,
        statement=statement,
        holds=holds,
        cards=cards,
    )
