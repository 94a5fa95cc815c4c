"""Numbered SQL files, each applied once. In them, `:app` stands for the service's own role.

A migration only adds, so that the release before it still runs. What removes or tightens goes in a
`.contract.sql` file, which is applied on request, once no older release is running.
"""

import re
from collections.abc import Sequence
from contextlib import AsyncExitStack
from importlib.resources import files
from typing import Any

import asyncpg
from asyncpg.connect_utils import SessionAttribute

from lastro.errors import Unavailable
from lastro.ids import PARTITIONS
from lastro_runtime.db.hosts import Hosts
from lastro_runtime.settings import LOG, Schema

CONTRACTION = ".contract.sql"
# Every query of the service would queue behind a migration that waits for a lock.
_LOCK_TIMEOUT = "2s"


class UnusableSchema(Unavailable):
    """This release cannot run on the database as it is."""


def scripts(schema: Schema) -> dict[str, str]:
    found = {}
    for folder in schema.folders:
        package, *path = folder.split(".")
        for file in sorted(files(package).joinpath(*path).iterdir(), key=lambda file: file.name):
            if file.name.endswith(".sql"):
                found[f"{folder}/{file.name}"] = file.read_text("utf-8")
    return found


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
            await db.execute("SELECT pg_advisory_lock(hashtext('lastro migrations'))")
            applied += await _apply(db, schema, app_role, contract)
            databases.append(db)
        if LOG in schema.folders:
            await _deal_partitions(databases)
        return applied


async def _pending(db: "asyncpg.Connection[Any]", schema: Schema, contract: bool) -> list[str]:
    applied, known = set(), scripts(schema)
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
    pending, known = await _pending(db, schema, contract), scripts(schema)
    for name in pending:
        async with db.transaction():
            await db.execute(f"SET LOCAL lock_timeout = '{_LOCK_TIMEOUT}'")
            await db.execute(re.sub(r"(?<!:):app\b", lambda _: role, known[name]))
            await db.execute("INSERT INTO public.migrations VALUES ($1)", name)
    return pending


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
