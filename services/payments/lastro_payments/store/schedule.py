"""Scheduled Pix: those whose time has come, and those of closed accounts."""

from collections.abc import Collection
from datetime import datetime

from lastro.payments.states import SCHEDULED
from lastro_payments.domain.pix import sending
from lastro_payments.domain.queues import ScheduleRoute
from lastro_payments.store.payment_log import PaymentLog, payment_command, unique_cause
from lastro_runtime.db.pool import Connection, Database
from lastro_runtime.scheduling.work_queue import MAX_KEYS, partition_digits


async def any_due(database: Database, route: ScheduleRoute, now: datetime) -> bool:
    """In any partition. It is one probe of an index, and nearly always says no."""
    query = "SELECT min(due_time) AS first_due_time FROM agenda WHERE queue = $1"
    (row,) = await database.fetch(query, route.waiting)
    first_due_time: datetime | None = row["first_due_time"]
    return first_due_time is not None and first_due_time <= now


async def next_to_start(
    db: Connection,
    route: ScheduleRoute,
    partitions: Collection[int],
    now: datetime,
    *,
    window: int,
    limit: int,
) -> list[str]:
    """The oldest that are due, so that no partition has over `window` started and unsent.

    Each partition has its own window, so those of a ledger database that is down fill no other's.
    """
    rows = await db.fetch(
        """WITH started AS MATERIALIZED (
               SELECT right(key, 1) AS digit, count(*) FROM agenda WHERE queue = any($2) GROUP BY 1)
           SELECT due.key FROM unnest($3::text[]) digit LEFT JOIN started USING (digit), LATERAL (
               SELECT key, due_time FROM agenda
               WHERE queue IN ('scheduled-spi', 'scheduled-on-us')  -- As the index has it.
                 AND queue = $1 AND right(key, 1) = digit AND due_time <= $4
               ORDER BY due_time LIMIT greatest($5 - coalesce(started.count, 0), 0)) due
           ORDER BY due.due_time LIMIT $6""",
        route.waiting,
        [route.holding, route.leaving],
        partition_digits(partitions),
        now,
        window,
        limit,
    )
    return [row["key"] for row in rows]


async def due_before(
    db: Connection, route: ScheduleRoute, partitions: Collection[int], moment: datetime
) -> list[str]:
    rows = await db.fetch(
        """SELECT key FROM agenda WHERE queue = $1 AND due_time < $2 AND right(key, 1) = any($3)
           ORDER BY due_time LIMIT $4""",
        route.waiting,
        moment,
        partition_digits(partitions),
        MAX_KEYS,
    )
    return [row["key"] for row in rows]


async def closed_accounts(database: Database) -> list[str]:
    """Some of those that still have a scheduled Pix."""
    rows = await database.fetch(
        """SELECT DISTINCT account_id
           FROM agenda JOIN payments ON payment_id = agenda.key JOIN customers USING (account_id)
           WHERE state = $1 AND closed LIMIT $2""",
        SCHEDULED,
        MAX_KEYS,
    )
    return [row["account_id"] for row in rows]


async def cancel_all(payment_log: PaymentLog, account_id: str) -> None:
    """Cancels the scheduled Pix of an account that has closed. Safe to repeat."""
    query = "SELECT payment_id FROM payments WHERE account_id = $1 AND state = $2 LIMIT $3"
    while rows := await payment_log.database.fetch(query, account_id, SCHEDULED, MAX_KEYS):
        cause = unique_cause("closure")
        await payment_log.submit(
            [
                payment_command([row["payment_id"]], cause, sending.cancel_for_closure)
                for row in rows
            ]
        )
