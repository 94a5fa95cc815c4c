"""Payments' own copy of the ledger's accounts, their keys, and the payers that it restricts."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import structlog

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1.resources_pb2 import Grant
from lastro.bank import Bank
from lastro.errors import LastroError
from lastro.ids import PARTITIONS
from lastro.payments.v1 import resources_pb2 as pb
from lastro.people import person_key, same_person
from lastro_payments.domain.screening import Customer, grant_name, number_of, read_grant
from lastro_runtime.consumers.feed import remote_log
from lastro_runtime.consumers.projection import project
from lastro_runtime.db.batch_loader import BatchLoader
from lastro_runtime.db.pool import Connection, Database
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.records import Head

CONSUMER = "customers"
LEDGER_SECONDS = 5
"""The longest that one reading of the ledger's newest facts may take."""

_PATIENCE_SECONDS = 1.0
_COLUMNS = ", ".join(Customer._fields)
_CHANGES = {
    "AccountClosed",
    "BlockPlaced",
    "BlockLifted",
    "PermissionGranted",
}

logger = structlog.get_logger()


async def apply(db: Connection, records: Sequence[Record]) -> None:
    if opened := [_opened(record) for record in records if record.type == "AccountOpened"]:
        await db.copy_records_to_table("customers", records=opened, columns=Customer._fields[:7])
    for record in records:
        if record.type in _CHANGES and (change := _change(record)):
            query = f"UPDATE customers SET {change[0]} WHERE account_id = $1"
            await db.execute(query, record.key, change[1])
        elif record.type == "PermissionRevoked":
            await _revoke(db, record.key, facts.PermissionRevoked.FromString(record.body).grant)


async def forget(db: Connection) -> None:
    await db.execute("DELETE FROM customers")


async def read(db: Connection, account_ids: Collection[str]) -> dict[str, Customer]:
    rows = await db.fetch(
        f"SELECT {_COLUMNS} FROM customers WHERE account_id = any($1)", account_ids
    )
    return {row["account_id"]: Customer(**row) for row in rows}


async def _revoke(db: Connection, account_id: str, revoked: Grant) -> None:
    """Under every spelling that it was granted with."""

    def stays(name: str) -> bool:
        person, permission = read_grant(name)
        return permission != revoked.permission or not same_person(person, revoked.person)

    grants = await db.fetchval("SELECT grants FROM customers WHERE account_id = $1", account_id)
    query = "UPDATE customers SET grants = $2 WHERE account_id = $1"
    await db.execute(query, account_id, list(filter(stays, grants)))


def _opened(record: Record) -> tuple[Any, ...]:
    fact: Any = ACCOUNTS.decode(record.type, record.body)
    holder = fact.holder.name, fact.holder.tax_id
    return record.key, fact.branch, fact.number, fact.kind, *holder, record.record_time


def _change(record: Record) -> tuple[str, object] | None:
    match ACCOUNTS.decode(record.type, record.body):
        case facts.AccountClosed():
            return "closed = $2", True
        case facts.BlockPlaced(block=block) if not block.amount_cents:
            return "blocks = array_append(blocks, $2)", block.reference
        case facts.BlockLifted(block=block):
            return "blocks = array_remove(blocks, $2)", block.reference
        case facts.PermissionGranted(grant=grant):
            return "grants = array_append(grants, $2)", grant_name(grant.person, grant.permission)
    return None


class Customers:
    def __init__(self, database: Database, bank: Bank) -> None:
        self._database = database
        prompt = bank.with_options(retry=False, timeout_seconds=LEDGER_SECONDS)
        self._read_ledger = remote_log(prompt.session, ACCOUNTS.service)
        self._by_id = BatchLoader(self.by_id)
        self._by_key = BatchLoader(self._by_keys)
        self._catching_up = BatchLoader(self._catch_up)

    async def catch_up(self, patience_seconds: float = _PATIENCE_SECONDS) -> frozenset[int]:
        """The partitions of which the copy now has all that the ledger had when this was called."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience_seconds):
                return await self._catching_up.get(None) or frozenset()
        return frozenset()

    async def get(self, account_id: str) -> Customer | None:
        return await self._by_id.get(account_id)

    async def by_id(self, account_ids: Collection[str]) -> dict[str, Customer]:
        async with self._database.connection() as db:
            return await read(db, account_ids)

    async def used_by(self, person: str, limit: int) -> list[Customer]:
        """Up to `limit` accounts that the person holds or has a permission on."""
        rows = await self._database.fetch(
            f"""SELECT {_COLUMNS} FROM customers WHERE tax_id = $1 UNION
                SELECT {_COLUMNS} FROM customers
                WHERE grants <> '{{}}' AND grantees(grants) && grantees(ARRAY['0:' || $2])
                LIMIT $3""",
            person_key(person),
            person,
            limit,
        )
        candidates = (Customer(**row) for row in rows)
        return [customer for customer in candidates if customer.access.includes(person)]

    async def by_number(self, numbers: Collection[str]) -> dict[tuple[str, str], Customer]:
        query = """SELECT found.* FROM unnest($1::text[]) asked, LATERAL (
                       SELECT * FROM customers WHERE ltrim(number, '0') = asked OFFSET 0) found"""
        found = (Customer(*row) for row in await self._database.fetch(query, numbers))
        return {number_of(customer): customer for customer in found}

    async def keys_of_closed(self, limit: int) -> list[str]:
        query = "SELECT key FROM pix_keys JOIN customers USING (account_id) WHERE closed LIMIT $1"
        return [key for (key,) in await self._database.fetch(query, limit)]

    async def by_key(self, key: str) -> Customer | None:
        return await self._by_key.get(key)

    async def keys_of(self, account_id: str) -> list[pb.PixKey]:
        query = "SELECT * FROM pix_keys WHERE account_id = $1 ORDER BY create_time, key"
        return [pb.PixKey(**row) for row in await self._database.fetch(query, account_id)]

    async def restrictions(self, tax_ids: Collection[str]) -> dict[str, pb.Restriction.ValueType]:
        query = "SELECT * FROM restrictions WHERE tax_id = any($1)"
        return {tax_id: kind for tax_id, kind in await self._database.fetch(query, tax_ids)}

    async def _by_keys(self, keys: Collection[str]) -> dict[str, Customer]:
        query = """SELECT key, customers.* FROM pix_keys JOIN customers USING (account_id)
                   WHERE key = any($1)"""
        return {key: Customer(*row) for key, *row in await self._database.fetch(query, keys)}

    async def _catch_up(self, _: object) -> dict[None, frozenset[int]]:
        """Takes in the newest facts itself, rather than wait for the projection, which rests."""
        clock, complete = asyncio.get_running_loop().time, set[int]()
        deadline = clock() + _PATIENCE_SECONDS
        try:
            behind = await self._checkpoints()
            while behind:
                chunks = await self._read_ledger(behind)
                if fresh := [chunk for chunk in chunks if chunk.records]:
                    async with self._database.transaction() as db:
                        await project(db, CONSUMER, fresh, apply)
                complete |= {chunk.partition for chunk in chunks if chunk.complete_time}
                behind = {chunk.partition: chunk.end for chunk in chunks if not chunk.complete_time}
                if clock() > deadline:
                    break
        except LastroError:
            pass  # Callers learn which partitions are confirmed, and decide what to do without.
        except Exception:  # The SPI must still be answered, on the copy as it is.
            logger.exception("the copy of the accounts could not take the ledger's facts")
        return {None: frozenset(complete)}

    async def _checkpoints(self) -> dict[int, Head]:
        query = "SELECT partition, position, hash FROM checkpoints WHERE consumer = $1"
        rows = await self._database.fetch(query, CONSUMER)
        stored = {row["partition"]: Head(row["position"], row["hash"]) for row in rows}
        return dict.fromkeys(range(PARTITIONS), Head()) | stored
