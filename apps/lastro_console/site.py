"""Which page is where."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from lastro.bank import Bank
from lastro.errors import InvalidRequest, NotFound
from lastro_console import access
from lastro_console.consumers import ShardLoad
from lastro_console.page_context import PageContext
from lastro_console.pages import accounts, books, cards, operations, payments, search
from lastro_console.settings import ConsoleSettings
from lastro_runtime.clock import Clock

Page = Callable[[PageContext], Awaitable[web.Response]]

_ID = "{id:[0-9A-Za-z_-]{1,64}}"


async def _not_found(_: PageContext) -> web.Response:
    raise NotFound("there is no such page")


PAGES: dict[str, Page] = {
    "/": operations.overview,
    "/logs": operations.logs,
    "/search": search.results,
    "/payments": payments.listing,
    f"/payments/{_ID}": payments.payment,
    f"/accounts/{_ID}": accounts.account,
    f"/cards/{_ID}": cards.card,
    "/books": books.books,
    f"/breaks/{_ID}": books.one_break,
    "/{rest:.*}": _not_found,
}


def build_site(bank: Bank, clock: Clock, settings: ConsoleSettings) -> web.Application:
    load = ShardLoad()

    def serve(page: Page) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            on_behalf = bank.with_options(person=request[access.PERSON])
            context = PageContext(request, on_behalf, clock.now(), settings, load)
            try:
                return await page(context)
            except (NotFound, InvalidRequest) as error:
                status = 404 if isinstance(error, NotFound) else 400
                return context.render("problem", status=status, message=error.message)

        return handle

    site = web.Application(middlewares=[access.auth_middleware(settings)])
    site.on_response_prepare.append(access.add_security_headers)
    site.router.add_static("/static", Path(__file__).with_name("static"))
    for path, page in PAGES.items():
        site.router.add_get(path, serve(page))
    return site
