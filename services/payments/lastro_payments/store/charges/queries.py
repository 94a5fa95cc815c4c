"""Finding and listing charges, locations and lots. The log has their content."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from lastro.payments.states import FAILED_STATES, SUCCEEDED_STATES
from lastro.payments.v1 import charge_resources_pb2 as pb
from lastro_payments.domain.charges.ids import charge_name
from lastro_payments.domain.charges.states import NOT_YET_THE_PAYEES
from lastro_payments.store.payments import Conditions
from lastro_runtime.db.batch_loader import BatchLoader
from lastro_runtime.db.pool import Database

Table: TypeAlias = Literal["charges", "charge_locations", "charge_lots"]

_PAID_STATES = SUCCEEDED_STATES.difference(NOT_YET_THE_PAYEES)
CURRENT_STATE = f"""CASE WHEN payment_id = '' THEN state ELSE (
    SELECT CASE WHEN paying.state = any(ARRAY{sorted(_PAID_STATES)}) THEN {pb.CHARGE_STATE_PAID}
                WHEN paying.state = any(ARRAY{sorted(FAILED_STATES)}) THEN {pb.CHARGE_STATE_ACTIVE}
                ELSE {pb.CHARGE_STATE_BEING_PAID} END
    FROM payments paying WHERE paying.payment_id = charges.payment_id) END"""
"""Of a row of `charges`, as `states.state_for_payee` works it out."""


class ChargeRef(NamedTuple):
    """Enough of a charge to address a command to it."""

    key: str
    account_id: str
    holder: str
    kind: pb.ChargeKind.ValueType
    lot_id: int
    location_id: int
    payment_id: str


class Listed(NamedTuple):
    """A row's place in a list."""

    create_time: datetime
    key: str


_REF_COLUMNS = ", ".join(ChargeRef._fields)


class ChargeQueries:
    """Each LATERAL keeps a look-up a probe of an index, whatever the statistics say."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._named = BatchLoader(self._by_name)
        self._oldest_keys = BatchLoader(self._read_oldest_keys)

    async def find(self, holder: str, txid: str) -> ChargeRef | None:
        """In any of the holder's accounts."""
        return await self._named.get(charge_name(holder, txid))

    async def find_all(self, holder: str, txids: Collection[str]) -> dict[str, ChargeRef]:
        """By txid, those that exist."""
        txids_by_name = {charge_name(holder, txid): txid for txid in txids}
        found = await self._named.get_many(txids_by_name)
        return {txids_by_name[name]: ref for name, ref in found.items()}

    async def last_payments(self, keys: Collection[str]) -> dict[str, str]:
        """By a charge's key, the last Pix that took it. Empty if none has."""
        found = await self._named.get_many([key[:-1] for key in keys])
        return {ref.key: ref.payment_id for ref in found.values()}

    async def default_key(self, account_id: str) -> str | None:
        """The account's oldest Pix key."""
        return await self._oldest_keys.get(account_id)

    async def versions_with_returns(self, payment_ids: Collection[str]) -> dict[str, int]:
        """Of these payments and of their returns, oldest first."""
        rows = await self._database.fetch(
            """SELECT payment_id, version FROM unnest($1::text[]) asked, LATERAL (
                   SELECT payment_id, version, create_time FROM payments WHERE payment_id = asked
                   UNION ALL
                   SELECT payment_id, version, create_time FROM payments
                   WHERE original_id = asked AND original_id <> '' OFFSET 0) found
               ORDER BY create_time, payment_id""",
            payment_ids,
        )
        return {row["payment_id"]: row["version"] for row in rows}

    async def newest(
        self, table: Table, conditions: Conditions, before: Listed | None, limit: int
    ) -> list[Listed]:
        where, arguments = _where(conditions), list(conditions.values())
        if before:
            time, key = f"${len(arguments) + 1}", f"${len(arguments) + 2}"
            where += f" AND create_time <= {time} AND (create_time, key) < ({time}, {key})"
            arguments += before
        rows = await self._database.fetch(
            f"""SELECT create_time, key FROM {table} WHERE {where}
                ORDER BY create_time DESC, key DESC LIMIT {limit:d}""",
            *arguments,
        )
        return [Listed(**row) for row in rows]

    async def numbered_page(
        self, table: Table, conditions: Conditions, number: int, size: int
    ) -> tuple[list[Listed], int]:
        """Oldest first. Returns how many all the pages have, too."""
        chosen, arguments = f"FROM {table} WHERE {_where(conditions)}", list(conditions.values())
        limit, offset = f"${len(arguments) + 1}", f"${len(arguments) + 2}"
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        async with self._database.transaction(begin=begin) as db:
            total = await db.fetchval(f"SELECT count(*) {chosen}", *arguments)
            rows = await db.fetch(
                f"""SELECT create_time, key {chosen}
                    ORDER BY create_time, key LIMIT {limit} OFFSET {offset}""",
                *arguments,
                size,
                number * size,
            )
        return [Listed(**row) for row in rows], total

    async def _by_name(self, names: Collection[str]) -> dict[str, ChargeRef]:
        rows = await self._database.fetch(
            f"""SELECT {_REF_COLUMNS} FROM unnest($1::text[]) asked, LATERAL (
                    SELECT {_REF_COLUMNS} FROM charges
                    WHERE left(key, -1) = asked LIMIT 1) found""",
            names,
        )
        return {row["key"][:-1]: ChargeRef(**row) for row in rows}

    async def _read_oldest_keys(self, account_ids: Collection[str]) -> dict[str, str]:
        rows = await self._database.fetch(
            """SELECT asked, key FROM unnest($1::text[]) asked, LATERAL (
                   SELECT key FROM pix_keys WHERE account_id = asked
                   ORDER BY create_time, key LIMIT 1) oldest""",
            account_ids,
        )
        return {row["asked"]: row["key"] for row in rows}


def _where(conditions: Conditions) -> str:
    return " AND ".join(term.format(f"${number}") for number, term in enumerate(conditions, 1))
