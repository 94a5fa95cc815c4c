"""A database for each schema of each service, with an owner who migrates and a role that runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import asyncpg

from lastro_dev.stack.home import Home
from lastro_runtime.db.migrate import migrate
from lastro_runtime.settings import Schema


@dataclass(frozen=True)
class Store:
    """One schema of a service, on one server or spread over several."""

    service: str
    setting: str
    schema: Schema
    name: str
    server_urls: Sequence[str]
    home: Home

    @property
    def names(self) -> list[str]:
        return [self.name, *(f"{self.name}_{n}" for n in range(2, len(self.server_urls) + 1))]

    def urls(self, role: str = "") -> list[str]:
        """As `owner`, as `app` or, by default, as the superuser."""
        urls = []
        for name, server_url in zip(self.names, self.server_urls, strict=True):
            url = urlsplit(server_url)._replace(path=f"/{name}")
            if role:
                user, host = f"{self.name}_{role}", url.netloc.rpartition("@")[2]
                url = url._replace(netloc=f"{user}:{self.home.secret(user)}@{host}")
            urls.append(url.geturl())
        return urls

    async def add_role(self, db: "asyncpg.Connection[asyncpg.Record]", role: str) -> str:
        """Let `<name>_<role>` log in, with the password that this home has for it."""
        user = f"{self.name}_{role}"
        if not await db.fetchval("SELECT true FROM pg_roles WHERE rolname = $1", user):
            await db.execute(f"CREATE ROLE {user}")
        await db.execute(f"ALTER ROLE {user} LOGIN PASSWORD '{self.home.secret(user)}'")
        return user

    async def provision(self) -> None:
        for name, server_url in zip(self.names, self.server_urls, strict=True):
            db = await asyncpg.connect(server_url)
            try:
                owner, app = await self.add_role(db, "owner"), await self.add_role(db, "app")
                if not await db.fetchval("SELECT true FROM pg_database WHERE datname = $1", name):
                    await db.execute(f"CREATE DATABASE {name} OWNER {owner} TEMPLATE template0")
                await db.execute(f"""REVOKE ALL ON DATABASE {name} FROM PUBLIC;
                                     GRANT CONNECT, TEMPORARY ON DATABASE {name} TO {app}""")
            finally:
                await db.close()
        await migrate(self.urls("owner"), self.schema, f"{self.name}_app", contract=True)
