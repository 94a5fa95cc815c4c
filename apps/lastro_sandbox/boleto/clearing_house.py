"""The clearing house's HTTP routes: the bank's calls, and the control calls."""

import asyncio
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from importlib.resources import files
from sqlite3 import Connection
from typing import Annotated, TypeVar

import msgspec
from aiohttp import web

from lastro.brasilia import accounting_date
from lastro_rails.boleto import clearing, codes
from lastro_sandbox.boleto import books, control, registry
from lastro_sandbox.boleto.control import Outage
from lastro_sandbox.sandbox import Sandbox
from lastro_sandbox.store import Store

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")
_Work = Callable[[Connection, Asked, datetime], Answer]

_BATCH = msgspec.Meta(max_length=clearing.MAX_ITEMS)
_BARCODES = msgspec.json.Decoder(Annotated[list[clearing.Barcode], _BATCH])
_ORDERS = msgspec.json.Decoder(Annotated[list[clearing.Order], _BATCH])
_REFERENCES = msgspec.json.Decoder(Annotated[list[clearing.Reference], _BATCH])


async def mount(sandbox: Sandbox) -> None:
    schema = files("lastro_sandbox.boleto").joinpath("schema.sql").read_text()
    store = await sandbox.open_store("boleto", schema)
    house = _ClearingHouse(store, sandbox.clock.now)
    add_post = sandbox.app.router.add_post
    add_post(clearing.QUOTES, partial(house.serve, _BARCODES, _each(_quote)))
    add_post(clearing.PAYMENTS, partial(house.serve, _ORDERS, _each(books.pay)))
    add_post(clearing.CANCELLATIONS, partial(house.serve, _REFERENCES, _each(books.cancel)))
    add_post(clearing.RETURNS, partial(house.serve, _REFERENCES, _returns))

    sandbox.offer(control.ISSUE, partial(house.run, _each(_issue)))
    sandbox.offer(control.SET_FATE, partial(house.run, _set_fate))
    sandbox.offer(control.SEND_BACK, partial(house.run, _send_back))
    sandbox.offer(control.ORDERS, partial(house.run, _each(_if_ordered)))
    sandbox.offer(control.SET_OUTAGE, house.set_outage)
    sandbox.statements["boleto"] = partial(store.scan, books.statement)


class _ClearingHouse:
    def __init__(self, store: Store, now: Callable[[], datetime]) -> None:
        self._store = store
        self._now = now
        self._outage = Outage.NONE

    async def set_outage(self, outage: Outage) -> None:
        self._outage = outage

    async def run(self, work: _Work[Asked, Answer], asked: Asked) -> Answer:
        return await self._store.run(lambda db: work(db, asked, self._now()))

    async def serve(
        self, decoder: msgspec.json.Decoder[Asked], work: _Work[Asked, object], request: web.Request
    ) -> web.Response:
        if request.content_type != clearing.JSON:
            raise web.HTTPUnsupportedMediaType(text=f"send {clearing.JSON}")
        if self._outage == Outage.DOWN:
            raise web.HTTPServiceUnavailable
        try:
            asked = decoder.decode(await request.read())
        except (msgspec.DecodeError, RecursionError) as problem:
            raise web.HTTPBadRequest(text=str(problem)) from None
        body = msgspec.json.encode(await self.run(work, asked))
        match Outage.NONE if request.path == clearing.QUOTES else self._outage:
            case Outage.ERRORS:
                raise web.HTTPInternalServerError
            case Outage.GARBLED:
                body = body[: len(body) // 2]
            case Outage.HANGING:
                await asyncio.Event().wait()
        return web.Response(body=body, content_type=clearing.JSON)


def _each(work: _Work[Asked, Answer | None]) -> _Work[Iterable[Asked], list[Answer]]:
    """From work on one item to work on a list. Items whose answer is None are left out."""

    def answer_all(db: Connection, items: Iterable[Asked], now: datetime) -> list[Answer]:
        return [answer for item in items if (answer := work(db, item, now)) is not None]

    return answer_all


def _quote(db: Connection, barcode: str, now: datetime) -> clearing.Quote:
    return registry.quote(db, barcode, registry.terms_of(db, barcode), accounting_date(now))


def _returns(db: Connection, acknowledged: list[str], _: datetime) -> list[clearing.Return]:
    return books.returns(db, acknowledged)


def _issue(db: Connection, terms: control.Issue, now: datetime) -> str:
    return registry.issue(db, terms, accounting_date(now))


def _set_fate(db: Connection, change: control.Change, _: datetime) -> None:
    registry.set_fate(db, codes.decode(change.line).barcode, change.fate)


def _send_back(db: Connection, asked: control.SendBack, now: datetime) -> str:
    return books.send_back(
        db, codes.decode(asked.line).barcode, asked.reason, asked.amount_cents, now
    )


def _if_ordered(db: Connection, key: str, _: datetime) -> str | None:
    return key if books.barcode_of(db, key) else None
