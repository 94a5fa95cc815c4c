"""Finds cards and purchases in the tables, and reads them from the log."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from google.protobuf.message import Message

from lastro_cards.domain.card import Card, CardCommand, CardUnitOfWork
from lastro_runtime.domain import EPOCH, Record
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.cache import decode_own
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.rpc.paging import Text


class SortKey(NamedTuple):
    """Of a card or a purchase, in its list."""

    time: datetime
    token: Text
    reference: Text = ""


FIRST_SORT_KEY = SortKey(EPOCH, "")
LAST_SORT_KEY = SortKey(datetime(9999, 1, 1, tzinfo=UTC), "")


class Queries:
    def __init__(self, store: EventStore[Card]) -> None:
        self._store = store

    async def find_cards(self, account_id: str, after: SortKey, limit: int) -> list[SortKey]:
        rows = await self._store.database.fetch(
            """SELECT issue_time, card_token FROM cards
               WHERE account_id = $1 AND (issue_time, card_token) > ($2, $3)
               ORDER BY issue_time, card_token LIMIT $4""",
            account_id,
            *after[:2],
            limit,
        )
        return [SortKey(*row) for row in rows]

    async def read_cards(self, tokens: Sequence[str]) -> list[tuple[Card, int]]:
        """With their versions."""
        cards: list[tuple[Card, int]] = []

        def read(unit: CardUnitOfWork) -> None:
            cards[:] = [(unit[token], unit.version(token)) for token in tokens]

        if tokens:
            await self._store.submit(CardCommand(tokens, read))
        return cards

    async def find_purchases(
        self, before: SortKey, limit: int, account_ids: Sequence[str] | None, **equal: str | bool
    ) -> list[SortKey]:
        """Of these accounts, or of all. Each keyword that has a value filters on its column."""
        filters: dict[str, object] = {f"{name} = ${{}}": v for name, v in equal.items() if v}
        if account_ids is not None and len(account_ids) == 1:  # Only this walks its index in order.
            filters["account_id = ${}"] = account_ids[0]
        elif account_ids is not None:
            filters["account_id = any(${})"] = account_ids
        tests = "".join(f" AND {test.format(n)}" for n, test in enumerate(filters, start=5))
        rows = await self._store.database.fetch(
            f"""SELECT create_time, card_token, reference FROM purchases
                WHERE (create_time, card_token, reference) < ($1, $2, $3) {tests}
                ORDER BY create_time DESC, card_token DESC, reference DESC LIMIT $4""",
            *before,
            limit,
            *filters.values(),
        )
        return [SortKey(*row) for row in rows]

    async def read_purchases(
        self, names: Sequence[tuple[str, str]]
    ) -> list[list[tuple[Record, Message]]]:
        """The substream of each `(card token, retrieval reference number)`."""
        async with self._store.database.connection() as db:
            substreams = await log.read_substreams(db, names)
        catalog = self._store.catalog
        return [[(r, decode_own(catalog, r)) for r in substreams[name]] for name in names]

    async def find_overdue_holds(self, now: datetime, limit: int) -> list[tuple[str, bool]]:
        """Their references, and whether each was approved."""
        rows = await self._store.database.fetch(
            """SELECT reference, approved FROM open_holds WHERE due_time <= $1
               ORDER BY due_time LIMIT $2""",
            now,
            limit,
        )
        return [(reference, approved) for reference, approved in rows]
