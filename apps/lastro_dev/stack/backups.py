"""A copy of one database of a local stack, beside it, which stands in for a backup."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

import asyncpg

from lastro.errors import NotFound


class Backup(NamedTuple):
    url: str
    """Of the live database, as a superuser."""

    @property
    def name(self) -> str:
        return urlsplit(self.url).path.removeprefix("/")

    async def take(self) -> None:
        """Its service sees a short outage, since PostgreSQL copies only an idle database."""
        name = self.name
        async with self._server() as db:
            query = "SELECT datdba::regrole::text FROM pg_database WHERE datname = $1"
            owner = await db.fetchval(query, name)
            await db.execute(f"DROP DATABASE IF EXISTS {name}_backup")
            try:
                await self.disconnect()
                await db.execute(f"CREATE DATABASE {name}_backup TEMPLATE {name} OWNER {owner}")
            finally:
                await db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
            # A copy gets none of its template's grants, and so would be open to every service.
            await db.execute(f"REVOKE ALL ON DATABASE {name}_backup FROM PUBLIC")
            for grant in await db.fetch(
                """SELECT DISTINCT grantee::regrole::text AS role
                   FROM pg_database, aclexplode(datacl) WHERE datname = $1 AND grantee <> 0""",
                name,
            ):
                role = grant["role"]
                await db.execute(f"GRANT CONNECT, TEMPORARY ON DATABASE {name}_backup TO {role}")

    async def require_taken(self) -> None:
        async with self._server() as db:
            query = "SELECT true FROM pg_database WHERE datname = $1"
            if not await db.fetchval(query, f"{self.name}_backup"):
                raise NotFound(f"{self.name} has no backup: take one first")

    async def disconnect(self) -> None:
        """Nobody can use the live database until it is restored."""
        async with self._server() as db:
            await db.execute(f"ALTER DATABASE {self.name} ALLOW_CONNECTIONS false")
            query = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1"
            await db.execute(query, self.name)

    async def restore(self) -> None:
        """Whatever was committed since the backup is lost, and so is the backup."""
        await self.require_taken()
        async with self._server() as db:
            await db.execute(f"DROP DATABASE IF EXISTS {self.name} WITH (FORCE)")
            await db.execute(f"ALTER DATABASE {self.name}_backup RENAME TO {self.name}")

    @asynccontextmanager
    async def _server(self) -> AsyncIterator["asyncpg.Connection[asyncpg.Record]"]:
        db = await asyncpg.connect(urlsplit(self.url)._replace(path="/postgres").geturl())
        try:
            yield db
        finally:
            await db.close()
