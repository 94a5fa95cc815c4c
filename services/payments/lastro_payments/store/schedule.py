"""Finding scheduled Pix: those whose time has come, and those of closed accounts."""

from datetime import datetime

from lastro.ids import PARTITIONS
from lastro.payments.states import SCHEDULED
from lastro_payments.domain.pix import sending
from lastro_payments.domain.queues import ScheduleRoute
from lastro_payments.store.payment_log import PaymentLog, internal_command, unique_cause
from lastro_runtime.db.pool import Connection, Database

_MAX_KEYS = 1000
_PARTITION_DIGITS = [f"{partition:x}" for partition in range(PARTITIONS)]


async def next_to_start(
    db: Connection, route: ScheduleRoute, now: datetime, *, window: int, limit: int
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
        _PARTITION_DIGITS,
        now,
        window,
        limit,
    )
    return [row["key"] for row in rows]


async def due_before(
    db: Connection, route: ScheduleRoute, moment: datetime, limit: int
) -> list[str]:
    query = "SELECT key FROM agenda WHERE queue = $1 AND due_time < $2 ORDER BY due_time LIMIT $3"
    return [row["key"] for row in await db.fetch(query, route.waiting, moment, limit)]


async def of_account(database: Database, account_id: str, limit: int) -> list[str]:
    query = "SELECT payment_id FROM payments WHERE account_id = $1 AND state = $2 LIMIT $3"
    return [row["payment_id"] for row in await database.fetch(query, account_id, SCHEDULED, limit)]


async def closed_accounts(database: Database, limit: int) -> list[str]:
    """Those that still have a scheduled Pix."""
    rows = await database.fetch(
        """SELECT DISTINCT account_id
           FROM agenda JOIN payments ON payment_id = agenda.key JOIN customers USING (account_id)
           WHERE state = $1 AND closed LIMIT $2""",
        SCHEDULED,
        limit,
    )
    return [row["account_id"] for row in rows]


async def cancel_all(payment_log: PaymentLog, account_id: str) -> None:
    """Cancels the scheduled Pix of an account that has closed. Safe to repeat."""
    while keys := await of_account(payment_log.database, account_id, _MAX_KEYS):
        cause = unique_cause("closure")
        await payment_log.submit(
            [internal_command([key], cause, sending.cancel_for_closure) for key in keys]
        )
