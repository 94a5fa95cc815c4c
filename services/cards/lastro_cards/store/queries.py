"""Finds cards and purchases in the tables, and reads them from the log."""

import asyncio
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from google.protobuf.message import Message

from lastro_cards.domain.card import Card
from lastro_runtime.domain import EPOCH, Record
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.cache import decode_own
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.rpc.paging import Text


class SortKey(NamedTuple):
    """Where a card or a purchase stands in its list. A page token holds one."""

    time: datetime
    token: Text
    reference: Text = ""


class OverdueHold(NamedTuple):
    reference: str
    approved: bool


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
            after.time,
            after.token,
            limit,
        )
        return [SortKey(row["issue_time"], row["card_token"]) for row in rows]

    async def read_cards(self, tokens: Sequence[str]) -> list[tuple[Card, int]]:
        """With their versions. Concurrent reads share their queries."""
        return await asyncio.gather(*map(self._store.read_state, tokens))

    async def find_purchases(
        self,
        before: SortKey,
        limit: int,
        account_ids: Sequence[str] | None,
        *,
        card_token: str,
        reference: str,
        flagged: bool,
    ) -> list[SortKey]:
        """Of these accounts, or of all if None. An empty filter matches everything."""
        arguments: list[object] = [before.time, before.token, before.reference, limit]
        conditions = ["(create_time, card_token, reference) < ($1, $2, $3)"]

        def parameter(value: object) -> str:
            arguments.append(value)
            return f"${len(arguments)}"

        if card_token:
            conditions.append(f"card_token = {parameter(card_token)}")
        if reference:
            conditions.append(f"reference = {parameter(reference)}")
        if flagged:
            conditions.append("flagged")
        if account_ids is not None and len(account_ids) == 1:
            # Unlike `any`, this lets PostgreSQL walk the account's index in order.
            conditions.append(f"account_id = {parameter(account_ids[0])}")
        elif account_ids is not None:
            conditions.append(f"account_id = any({parameter(account_ids)})")
        rows = await self._store.database.fetch(
            f"""SELECT create_time, card_token, reference FROM purchases
                WHERE {" AND ".join(conditions)}
                ORDER BY create_time DESC, card_token DESC, reference DESC LIMIT $4""",
            *arguments,
        )
        return [SortKey(row["create_time"], row["card_token"], row["reference"]) for row in rows]

    async def read_purchases(
        self, names: Sequence[tuple[str, str]]
    ) -> list[list[tuple[Record, Message]]]:
        """The substream of each `(card token, retrieval reference number)`."""
        async with self._store.database.connection() as db:
            substreams = await log.read_substreams(db, names)
        catalog = self._store.catalog
        return [
            [(record, decode_own(catalog, record)) for record in substreams[name]] for name in names
        ]

    async def find_overdue_holds(
        self, partitions: Collection[int], now: datetime, limit: int
    ) -> list[OverdueHold]:
        # A hold's reference starts with its card's token, whose last character is its partition.
        rows = await self._store.database.fetch(
            """SELECT reference, approved FROM open_holds
               WHERE due_time <= $1 AND right(split_part(reference, '/', 1), 1) = any($2)
               ORDER BY due_time LIMIT $3""",
            now,
            [f"{partition:x}" for partition in partitions],
            limit,
        )
        return [OverdueHold(row["reference"], row["approved"]) for row in rows]
