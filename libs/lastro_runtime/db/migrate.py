"""Applying each of a schema's migrations once. `migration_files` describes their kinds."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from datetime import timedelta
from typing import Any

import asyncpg
import stamina
from asyncpg.connect_utils import SessionAttribute

from lastro.errors import InvalidRequest, Unavailable
from lastro.ids import PARTITIONS
from lastro_runtime.db.concurrent_index import build_concurrently
from lastro_runtime.db.hosts import Hosts
from lastro_runtime.db.migration_files import CONTRACTION, Migration, read_migrations, with_role
from lastro_runtime.settings import LOG, Schema

# Every query of the service would queue behind a migration that waits for a lock.
_LOCK_TIMEOUT = "2s"
# For another `lastro migrate`, which may be indexing a large table.
_TURN_TIMEOUT = timedelta(hours=24)


class UnusableSchema(Unavailable):
    """This release cannot run on the database as it is."""


class AlreadyMigrating(Unavailable):
    """another `lastro migrate` is still working on this database"""


def scripts(schema: Schema) -> dict[str, str]:
    """The SQL of each migration, as it would run on empty tables. See also `with_role`."""
    return {name: migration.sql for name, migration in read_migrations(schema).items()}


async def require_usable(db: "asyncpg.Connection[Any]", schema: Schema) -> None:
    """It needs every expansion of this release, and no contraction of a later one."""
    if missing := await _pending(db, schema, contract=False):
        raise UnusableSchema(f"the database lacks {', '.join(missing)}: run `lastro migrate`")


async def migrate(
    owner_urls: Sequence[str], schema: Schema, app_role: str, *, contract: bool = False
) -> list[str]:
    """Bring up to date every database that shares one schema. Returns what was applied."""
    async with AsyncExitStack() as connections:
        databases, applied = [], []
        for url in owner_urls:
            db = await Hosts(url).connect(target_session_attrs=SessionAttribute.read_write)
            connections.push_async_callback(db.close)
            await _take_turn(db)
            applied += await _apply(db, schema, app_role, contract)
            databases.append(db)
        if LOG in schema.folders:
            await _deal_partitions(databases)
        return applied


@stamina.retry(on=AlreadyMigrating, attempts=None, timeout=_TURN_TIMEOUT, wait_jitter=0.1)
async def _take_turn(db: "asyncpg.Connection[Any]") -> None:
    """It polls: a concurrent index build waits for every running statement, so one that waited
    for this lock would deadlock with the build that holds it."""
    if not await db.fetchval("SELECT pg_try_advisory_lock(hashtext('lastro migrations'))"):
        raise AlreadyMigrating


async def _pending(db: "asyncpg.Connection[Any]", schema: Schema, contract: bool) -> list[str]:
    applied, known = set(), read_migrations(schema)
    if await db.fetchval("SELECT to_regclass('public.migrations')"):
        applied = {row["name"] for row in await db.fetch("SELECT name FROM public.migrations")}
    if later := sorted(name for name in applied - known.keys() if name.endswith(CONTRACTION)):
        raise UnusableSchema(f"the database was contracted by {later[0]}: run a later release")
    wanted = (name for name in known if contract or not name.endswith(CONTRACTION))
    return [name for name in wanted if name not in applied]


async def _apply(
    db: "asyncpg.Connection[Any]", schema: Schema, app_role: str, contract: bool
) -> list[str]:
    role = await db.fetchval("SELECT quote_ident($1)", app_role)
    await db.execute(f"""
        CREATE TABLE IF NOT EXISTS migrations (
            name text PRIMARY KEY, apply_time timestamptz NOT NULL DEFAULT now());
        GRANT SELECT ON migrations TO {role}""")
    pending, known = await _pending(db, schema, contract), read_migrations(schema)
    for name in pending:
        await _apply_one(db, name, known[name], role)
    return pending


async def _apply_one(
    db: "asyncpg.Connection[Any]", name: str, migration: Migration, quoted_role: str
) -> None:
    sql: str | None = with_role(migration.sql, quoted_role)
    if migration.concurrent_index:
        sql = await build_concurrently(db, migration.concurrent_index)
    try:
        async with db.transaction():
            await db.execute(f"SET LOCAL lock_timeout = '{_LOCK_TIMEOUT}'")
            if sql:
                await db.execute(sql)
            await db.execute("INSERT INTO public.migrations (name) VALUES ($1)", name)
    except asyncpg.ActiveSQLTransactionError as error:
        raise InvalidRequest(
            f"{name}: {error}. To build an index concurrently, write an .index.toml migration"
        ) from None


async def _deal_partitions(databases: Sequence["asyncpg.Connection[Any]"]) -> None:
    """Spread a new log over its databases. One added later starts with no partition."""
    taken = {
        row["partition"]
        for db in databases
        for row in await db.fetch("SELECT partition FROM heads WHERE owned OR moving_to <> ''")
    }
    if any([await db.fetchval("SELECT max(position) FROM heads") for db in databases]):
        return
    for index, db in enumerate(databases):
        share = set(range(index, PARTITIONS, len(databases))) - taken
        await db.execute("UPDATE heads SET owned = true WHERE partition = any($1)", share)
