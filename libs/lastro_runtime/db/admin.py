"""What operators' long jobs on a running service's databases have in common."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from tempfile import TemporaryFile

import asyncpg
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


async def execute_between_writes(db: Connection, statement: str) -> None:
    """For a statement that locks whole tables: while it waited, all others would wait behind it."""
    while True:
        try:
            await db.execute(f"SET LOCAL lock_timeout = '100ms'; {statement}")
            return
        except asyncpg.LockNotAvailableError:
            await asyncio.sleep(0.2)


async def pipe(source: Connection, query: str, target: Connection, table: str) -> None:
    """Rows travel as PostgreSQL's own bytes, which nothing here parses."""
    with TemporaryFile() as spool:

        async def keep(rows: bytes) -> None:
            spool.write(rows)

        await source.copy_from_query(query, output=keep, format="binary")
        spool.seek(0)
        await target.copy_to_table(table, source=spool, format="binary")
