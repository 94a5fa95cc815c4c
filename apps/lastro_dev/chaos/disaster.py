"""Stores that come back short, and the operators who then recover them."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import asyncpg

from lastro.accounts.catalog import ACCOUNTS
from lastro.payments.catalog import PAYMENTS
from lastro.services import SERVICES
from lastro_cli.recovery import Recovery
from lastro_dev.chaos.checker import restores
from lastro_dev.chaos.checker.batches import effects_by_description
from lastro_dev.chaos.checker.facts import decode
from lastro_dev.chaos.checker.logs import Row, read_log
from lastro_dev.chaos.checker.restores import READ_DATABASE
from lastro_dev.chaos.clients import Clients
from lastro_dev.chaos.history import Call
from lastro_dev.chaos.people import OPERATORS
from lastro_dev.stack.backups import Backup

SECOND_LEDGER = "accounts_2"
DATABASES = (*SERVICES, SECOND_LEDGER, READ_DATABASE)

_CALL_SECONDS = 120
_POLL_SECONDS = 0.1
_TAIL_SECONDS = 10


class Disaster:
    """`back_up` some databases, let the bank work on, `kill`, `restore_backups`, and `recover`."""

    def __init__(self, clients: Clients) -> None:
        self.restore: restores.Restore | None = None
        self.is_under_way = False
        self.killed: list[str] = []
        """The replicas that must stay dead until their databases have been restored."""
        self.needed_people = False
        self.lost: dict[str, list[Row]] = {}
        """By service: the facts that recovery did not bring back."""
        self.lost_calls: list[Call] = []
        """Those that were acknowledged, and whose facts were lost."""
        self._clients = clients
        self._world = clients.world
        self._stack = clients.world.stack
        self._urls = {name: store.urls() for name, store in self._stack.plan.stores.items()}
        self._backed_up: list[str] = []
        self._history_lengths: list[tuple[Call, int, int]] = []
        """How many answers and errors each call had when the disaster struck."""

    @property
    def lost_count(self) -> int:
        return sum(map(len, self.lost.values()))

    async def back_up(self, database: str) -> None:
        self.is_under_way = True
        await self._backup_of(database).take()
        self._backed_up.append(database)

    async def wait_for_tail(self, database: str) -> None:
        """Until it has something to lose, unless other faults keep it idle for long."""
        only_reads = database in ("audit", "reconciler", READ_DATABASE)
        query = f"SELECT sum(position) FROM {'checkpoints' if only_reads else 'heads'}"
        db = await asyncpg.connect(self._backup_of(database).url)
        try:
            start = await db.fetchval(query)
            with suppress(TimeoutError):
                async with asyncio.timeout(_TAIL_SECONDS):
                    while await db.fetchval(query) == start:  # noqa: ASYNC110
                        await asyncio.sleep(_POLL_SECONDS)
        finally:
            db.terminate()

    @asynccontextmanager
    async def audit_up_to_date(self) -> AsyncIterator[None]:
        """Commands wait at their commits, so that audit's copy lacks nothing."""
        async with AsyncExitStack() as connections:
            heads = set()
            for service in (each for each in SERVICES if each != "audit"):
                for url in self._urls[service]:
                    db = await asyncpg.connect(url)
                    connections.callback(db.terminate)
                    await db.execute("BEGIN; LOCK TABLE facts IN SHARE MODE")
                    rows = await db.fetch("SELECT hash FROM heads WHERE owned AND position > 0")
                    heads |= {row["hash"] for row in rows}
            async with self._stack.superuser("audit") as db:
                query = "SELECT hash FROM checkpoints"
                while heads - {row["hash"] for row in await db.fetch(query)}:  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)
            yield

    async def kill(self, services: Collection[str]) -> None:
        self.killed = self._stack.plan.replicas_of(*services)
        await asyncio.gather(*(self._stack.kill(name, restart=False) for name in self.killed))
        for link, proxy in self._world.network.proxies.items():
            if link.source in self.killed or link.target in self.killed:
                proxy.cut()  # What is on its way dies with them.

    async def restore_backups(self, *, with_redis: bool) -> None:
        """Puts each backup in the place of its database. Their services must be dead."""
        for database in self._backed_up:
            await self._end_sessions(database)
        before = await restores.read_contents(self._urls)
        for database in self._backed_up:
            await self._backup_of(database).restore()
        self.restore = restores.compare(before, await restores.read_contents(self._urls))
        self._history_lengths = [
            (call, len(call.answers), len(call.errors)) for call in self._clients.calls
        ]
        if with_redis:
            await self._stack.kill("valkey")
        while self.killed:
            self._stack.children[self.killed.pop()].spawn()

    async def recover(self, *, checks: bool) -> None:
        """As `lastro recover` does, with two people to accept whatever cannot be refilled."""
        async with self._stack.bank(caller="cli", timeout_seconds=_CALL_SECONDS) as bank:
            recovery = Recovery(bank)
            await recovery.inspect()
            while any(log.silent_witnesses for log in recovery.report.logs.values()):
                await recovery.inspect()
            await recovery.refill()
            if recovery.report.awaiting_people:
                self.needed_people = True
                for person in OPERATORS[:2]:
                    recovery = Recovery(bank.with_options(person=person))
                    await recovery.inspect()
                    await recovery.accept_losses("there is no later backup")
            if recovery.report.fenced:
                await recovery.resume()
                if checks:
                    await recovery.verify()
                    await recovery.reconcile()
                await recovery.lift()
        self.is_under_way = False

    async def forget_lost_outcomes(self) -> None:
        """A call whose outcome is gone for good becomes unknown, and so will be sent again."""
        if self.restore is None:
            return
        for service, destroyed in self.restore.destroyed.items():
            log = await read_log(self._urls[service])
            self.lost[service] = restores.lacking(destroyed, log.rows)
        requested = [row for rows in self.lost.values() for row in rows if row.was_requested]
        request_ids = {row.cause for row in requested} | self.restore.refusals
        items = effects_by_description(
            decode(ACCOUNTS, self.lost["accounts"]), decode(PAYMENTS, self.lost["payments"])
        )
        for call, answer_count, error_count in self._history_lengths:
            is_lost_item = call.batched and call.request_id in items
            if is_lost_item or call.fields.get("request_id") in request_ids:
                if answer_count:
                    self.lost_calls.append(call)
                call.forget(answer_count, error_count)

    async def _end_sessions(self, database: str) -> None:
        """A dead service's last COMMIT may still be on its way."""
        db = await asyncpg.connect(self._backup_of(database).url)
        try:
            await db.execute(
                """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
                   WHERE datname = current_database() AND pid <> pg_backend_pid()"""
            )
        finally:
            await db.close()

    def _backup_of(self, database: str) -> Backup:
        if database == SECOND_LEDGER:
            return Backup(self._urls["accounts"][1])
        return Backup(self._urls[database][0])


def service_of(database: str) -> str:
    return database.partition("_")[0]
