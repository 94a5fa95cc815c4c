"""Two PostgreSQL servers that take turns at holding the ledger's log."""

import asyncio
import os
import shutil
import signal
import tarfile
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import asyncpg

from lastro_dev.stack.child import START_SECONDS, Child, StackFailed
from lastro_dev.stack.plan import Plan
from lastro_dev.stack.postgres import PostgresServer
from lastro_dev.stack.stack import Stack

_BACKUP = ("--format=tar", "--wal-method=fetch", "--checkpoint=fast", "--no-sync")


async def until(what: str, holds: Callable[[], Awaitable[object]]) -> None:
    try:
        async with asyncio.timeout(START_SECONDS):
            while True:
                if await holds():
                    return
                await asyncio.sleep(0.05)
    except TimeoutError:
        raise StackFailed(f"gave up waiting until {what}") from None


async def fetch_value(url: str, query: str, *arguments: object) -> Any:
    db = await asyncpg.connect(url)
    try:
        return await db.fetchval(query, *arguments)
    finally:
        await db.close()


class Sites:
    """Only the log is here, so that what consumes it outlives each disaster."""

    stack: Stack
    primary: PostgresServer
    spare: PostgresServer

    def adjust(self, plan: Plan) -> None:
        """Accounts gets one address that names both servers."""
        self.primary, self.spare = (
            PostgresServer(name, plan.home, plan.bin_dir) for name in ("site-a", "site-b")
        )
        plan.servers["site-a"] = self.primary
        plan.infrastructure["site-a"] = self.primary.child
        both = self.primary.url.replace(
            self.primary.child.address, f"{self.primary.child.address},{self.spare.child.address}"
        )
        self.primary.child.stop_signal = self.spare.child.stop_signal = signal.SIGQUIT
        store = plan.stores["accounts"] = replace(plan.stores["accounts"], server_urls=[both])
        plan.programs["accounts"].env["LASTRO_DATABASE_URL"] = store.urls("app")[0]

    @property
    def log_url(self) -> str:
        name = self.stack.plan.stores["accounts"].name
        return urlsplit(self.primary.url)._replace(path=f"/{name}").geturl()

    def swap(self) -> None:
        self.primary, self.spare = self.spare, self.primary

    async def start(self, child: Child) -> None:
        self.stack.children[child.name] = self.stack.plan.infrastructure[child.name] = child
        await self.stack.start(child.name)

    async def destroy_primary(self) -> None:
        await self.stack.kill(self.primary.child.name, restart=False)
        await asyncio.to_thread(shutil.rmtree, self.primary.folder / "data")

    async def back_up(self) -> None:
        """A base backup of the primary, kept at the spare site."""
        shutil.rmtree(self.spare.folder / "backup", ignore_errors=True)
        source, target = f"--dbname={self.primary.url}", f"--pgdata={self.spare.inside}/backup"
        await self.spare.run("pg_basebackup", source, target, *_BACKUP)

    async def start_from_backup(
        self, server: PostgresServer, signal_file: str = "", **settings: str
    ) -> None:
        def unpack() -> None:
            (data := server.folder / "data").mkdir(mode=0o700)
            os.chown(data, (owner := server.folder.stat()).st_uid, owner.st_gid)
            with tarfile.open(server.folder / "backup" / "base.tar") as backup:
                backup.extractall(data, numeric_owner=True, filter="tar")

        await asyncio.to_thread(unpack)
        lines = (f"{name} = '{value}'\n" for name, value in settings.items())
        server.write("data/postgresql.auto.conf", "".join(lines))
        if signal_file:
            server.write(f"data/{signal_file}", "")
        await self.start(server.child)

    async def wait_for_receiver(self, name: str, state: str = "async") -> None:
        query = """SELECT true FROM pg_stat_replication
                   WHERE application_name = $1 AND state = 'streaming' AND sync_state = $2"""
        await until(f"{name} streams", lambda: fetch_value(self.primary.url, query, name, state))

    async def make_synchronous(self, name: str) -> None:
        """From here on, no commit returns before `name` has it on disk."""
        await self.wait_for_receiver(name)
        await fetch_value(
            self.primary.url, f"ALTER SYSTEM SET synchronous_standby_names = '{name}'"
        )
        await fetch_value(self.primary.url, "SELECT pg_reload_conf()")
        await self.wait_for_receiver(name, "sync")
        # What was acknowledged before the change is covered by the first commit after it.
        await fetch_value(self.primary.url, "SELECT pg_logical_emit_message(true, 'drill', '')")
