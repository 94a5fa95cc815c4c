"""Whether the books balance, agree with everyone else's, and are sealed."""

import asyncio
from datetime import timedelta

from aiohttp import web

from lastro.brasilia import accounting_date
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_console.answers import ask, find
from lastro_console.consumers import halted_on
from lastro_console.page_context import PageContext

_BREAKS_SHOWN = 25
_DAY = timedelta(days=1)
_COUNTERPARTIES = {
    "Conta PI": pb.COUNTERPARTY_PIX,
    "Card network": pb.COUNTERPARTY_CARD,
    "Boleto clearing": pb.COUNTERPARTY_BOLETO,
}


async def books(context: PageContext) -> web.Response:
    bank, day = context.bank, context.query_date("date")
    date, reconciler = day.isoformat() if day else "", bank.reconciler
    closes = (
        find("reconciler", reconciler.get_day(counterparty=each, date=date))
        for each in _COUNTERPARTIES.values()
    )
    trial, days, breaks, audit, copying = await asyncio.gather(
        ask("accounts", bank.accounts.get_trial_balance(accounting_date=date)),
        asyncio.gather(*closes),
        ask(
            "reconciler",
            reconciler.list_breaks(page_size=_BREAKS_SHOWN, page_token=context.query_text("page")),
        ),
        ask("audit", bank.audit.get_status()),
        ask("audit", bank.audit.get_progress()),
    )
    today = accounting_date(context.now)
    shown = day or today
    return context.render(
        "books",
        trial=trial,
        days=dict(zip(_COUNTERPARTIES, days, strict=True)),
        breaks=breaks,
        audit=audit,
        uncopied=halted_on(copying),
        day_before=f"{shown - _DAY:%d/%m/%Y}",
        day_after=f"{shown + _DAY:%d/%m/%Y}" if shown < today else "",
    )


async def one_break(context: PageContext) -> web.Response:
    found = await ask("reconciler", context.bank.reconciler.get_break(break_id=context.id))
    return context.render("break", found=found)
