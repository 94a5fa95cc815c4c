"""What operators' long jobs on a running service's databases have in common."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from tempfile import TemporaryFile

import asyncpg
import stamina
from asyncpg.connect_utils import SessionAttribute

from lastro.errors import Unavailable
from lastro_runtime.db.hosts import Hosts
from lastro_runtime.db.pool import Connection, is_outage

Report = Callable[[int, int], None]
"""Told how many facts are done, and out of how many."""


@asynccontextmanager
async def connect_all(urls: Sequence[str]) -> AsyncIterator[list[Connection]]:
    """For an operator's long job, which an outage ends."""
    try:
        async with AsyncExitStack() as opened:
            databases = []
            for url in urls:
                db: Connection = await Hosts(url).connect(
                    target_session_attrs=SessionAttribute.read_write,
                    server_settings={"jit": "off"},
                )
                opened.callback(db.terminate)
                databases.append(db)
            yield databases
    except Exception as error:
        if not is_outage(error):
            raise
        raise Unavailable(
            f"a database is unavailable ({type(error).__name__}); run this again to go on"
        ) from error


@stamina.retry(
    on=asyncpg.LockNotAvailableError,
    attempts=None,
    timeout=timedelta(hours=1),
    wait_max=0.5,
    wait_jitter=0.1,
)
async def execute_between_writes(db: Connection, statement: str) -> None:
    """For a statement that locks whole tables: while it waited, all others would wait behind it."""
    await db.execute(f"SET LOCAL lock_timeout = '100ms'; {statement}")


async def pipe(
    source: Connection,
    query: str,
    target: Connection,
    table: str,
    columns: Sequence[str],
) -> None:
    """Copy a query's rows into `columns`, as PostgreSQL's own bytes, which nothing here parses."""
    with TemporaryFile() as spool:

        async def keep(rows: bytes) -> None:
            spool.write(rows)

        await source.copy_from_query(query, output=keep, format="binary")
        spool.seek(0)
        await target.copy_to_table(table, source=spool, columns=columns, format="binary")
