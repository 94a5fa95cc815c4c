"""Finding payments, and reading their facts."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple, Self, TypeAlias

import asyncpg

from lastro.payments.errors import PaymentNotFound
from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.domain.payment import Payment, lock_keys_of
from lastro_runtime.db.batch_loader import BatchLoader
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import Record
from lastro_runtime.eventstore import log

Conditions = Mapping[str, Any]
"""Each is a term of a WHERE clause, with one `{}`, and the value that goes there."""

UNFINISHED = "payment_id IN (SELECT key FROM agenda)"
_REF_COLUMNS = "payment_id, account_id, original_id, rail_reference, direction, on_us"
_FILTER_COLUMNS = f"{_REF_COLUMNS}, rail, state, reason_code, amount_cents, create_time, state_time"


class PaymentRef(NamedTuple):
    """Enough of a payment to address a command to it."""

    payment_id: str
    account_id: str
    original_id: str
    rail_reference: str
    direction: pb.Direction.ValueType
    on_us: bool

    @classmethod
    def of(cls, payment: Payment) -> Self:
        return cls(
            payment_id=payment.payment_id,
            account_id=payment.account_id,
            original_id=payment.original_id,
            rail_reference=payment.rail_reference,
            direction=payment.direction,
            on_us=payment.on_us,
        )

    @property
    def lock_keys(self) -> list[str]:
        return lock_keys_of(self.payment_id, self.account_id, self.original_id)


RefsByReference: TypeAlias = dict[tuple[str, int], PaymentRef]
"""By rail reference and direction."""


class PaymentQueries:
    """Each LATERAL has a LIMIT, which keeps it a probe of an index whatever the statistics say."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._named = BatchLoader(self._by_name)
        self._versions = BatchLoader(self._read_versions)

    async def find(
        self, name: str, prefer: pb.Direction.ValueType = pb.DIRECTION_OUT
    ) -> PaymentRef:
        return (await self.find_all(name, prefer))[0]

    async def find_all(
        self, name: str, prefer: pb.Direction.ValueType = pb.DIRECTION_OUT
    ) -> list[PaymentRef]:
        """By payment id or rail reference. Between our customers, one reference names two."""
        if not (refs := await self._named.get(name.strip())):
            raise PaymentNotFound(payment_id=name)
        return sorted(refs, key=lambda ref: ref.direction != prefer)

    async def by_reference(self, references: Collection[str]) -> RefsByReference:
        if not references:
            return {}
        rows = await self._database.fetch(
            f"""SELECT {_REF_COLUMNS} FROM unnest($1::text[]) asked, LATERAL (
                    SELECT {_REF_COLUMNS} FROM payments
                    WHERE rail_reference = asked LIMIT 2) found""",
            references,
        )
        return {(row["rail_reference"], row["direction"]): PaymentRef(**row) for row in rows}

    async def version(self, payment_id: str) -> int:
        return await self._versions.get(payment_id) or 0

    async def histories(self, versions: Mapping[str, int]) -> list[list[Record]]:
        """The facts of each payment up to a version, in the order given."""
        found: dict[str, list[Record]] = {key: [] for key in versions}
        if versions:
            hundreds = max(versions.values()) // 100 + 1
            async with self._database.transaction(begin=log.BEGIN_PROBES) as db:
                for record in await log.read_hundreds(db, dict.fromkeys(versions, 0), hundreds):
                    if record.version <= versions[record.key]:
                        found[record.key].append(record)
        return list(found.values())

    async def newest(
        self, conditions: Conditions, before: tuple[datetime, str] | None, limit: int
    ) -> list[asyncpg.Record]:
        where, arguments = _where(conditions)
        if before:
            time, key = f"${len(arguments) + 1}", f"${len(arguments) + 2}"
            where += f" AND create_time <= {time} AND (create_time, payment_id) < ({time}, {key})"
        return await self._fetch_planned(
            f"""SELECT create_time, payment_id, version FROM payments WHERE {where}
                ORDER BY create_time DESC, payment_id DESC LIMIT {limit:d}""",
            *arguments,
            *(before or ()),
        )

    async def groups(self, conditions: Conditions, since: datetime | None) -> list[asyncpg.Record]:
        """With `since`, older payments count only if they are unfinished."""
        where, arguments = _where(conditions)
        chosen = "payments"
        if since:
            arguments.append(since)
            time = f"${len(arguments)}"
            chosen = f"""(SELECT {_FILTER_COLUMNS} FROM payments WHERE create_time >= {time}
                          UNION ALL
                          SELECT {_FILTER_COLUMNS} FROM payments
                          WHERE create_time < {time} AND {UNFINISHED}) payments"""
        return await self._fetch_planned(
            f"""SELECT rail, direction, state, reason_code, count(*),
                       least(sum(amount_cents), 9e18)::bigint AS amount_cents,
                       min(state_time) AS oldest_time
                FROM {chosen} WHERE {where}
                GROUP BY rail, direction, state, reason_code
                ORDER BY rail, direction, state, reason_code""",
            *arguments,
        )

    async def _fetch_planned(self, query: str, *arguments: Any) -> list[asyncpg.Record]:
        """A filter's best index depends on its values."""
        async with self._database.transaction() as db:
            await db.execute("SET LOCAL plan_cache_mode = force_custom_plan")
            return await db.fetch(query, *arguments)

    async def _by_name(self, names: Collection[str]) -> dict[str, list[PaymentRef]]:
        found = defaultdict(list)
        rows = await self._database.fetch(
            f"""SELECT asked, {_REF_COLUMNS} FROM unnest($1::text[]) asked, LATERAL (
                    SELECT {_REF_COLUMNS} FROM payments WHERE payment_id = asked UNION ALL
                    SELECT {_REF_COLUMNS} FROM payments
                    WHERE rail_reference = asked LIMIT 2) found""",
            names,
        )
        for row in rows:
            ref = PaymentRef(**{column: row[column] for column in PaymentRef._fields})
            found[row["asked"]].append(ref)
        return found

    async def _read_versions(self, payment_ids: Collection[str]) -> dict[str, int]:
        query = """SELECT asked, (SELECT version FROM payments WHERE payment_id = asked) AS version
                   FROM unnest($1::text[]) asked"""
        rows = await self._database.fetch(query, payment_ids)
        return {row["asked"]: row["version"] for row in rows}


def _where(conditions: Conditions) -> tuple[str, list[Any]]:
    terms = (term.format(f"${number}") for number, term in enumerate(conditions, 1))
    return " AND ".join(("true", *terms)), list(conditions.values())
