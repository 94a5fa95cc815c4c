"""A whole bank whose databases can be copied, and later put back in place of the live ones."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

from lastro.payments import states
from lastro.reconciler.v1.resources_pb2 import BreakKind
from lastro.services import SERVICES
from lastro_cli.recovery import fences
from lastro_dev.stack.backups import Backup
from lastro_runtime.eventstore.records import RECORD_COLUMNS
from lastro_sandbox.cards.control import CardControl
from lastro_sandbox.pix.control import PixControl
from tests.cards.world import World
from tests.payments.pix import Pix
from tests.support import CommandLine, eventually

ENV = {"LASTRO_ENTRY_LIST_LAG_SECONDS": "0", "LASTRO_QUERIES_PER_MINUTE": "6000"}


class RestorableBank(Pix):
    """A store is named as in the stack's plan, with `:1` for the ledger's second database."""

    def __init__(self, stack, bank, spi, network):
        super().__init__(stack, bank, spi)
        self.cards = World(stack, bank, network)
        self.lastro = CommandLine(stack.home.path)

    async def back_up(self, *stores):
        await self.stack.caught_up()
        for store in stores:
            await self.copy(store)

    async def copy(self, store):
        await self._backup_of(store).take()

    async def swap(self, store):
        """Under its running service."""
        await self._backup_of(store).restore()

    async def restore(self, *stores):
        """With their services stopped, and with nothing left in Redis."""
        services = {self._plan_of(store).service for store in stores}
        await self.stop(*services)
        await self.stack.flush_redis()
        for store in stores:
            await self.swap(store)
        await self.start(*services)

    async def stop(self, *services):
        await asyncio.gather(*map(self.stack.stop, self._processes(services)))

    async def start(self, *services):
        await asyncio.gather(*map(self.stack.start, self._processes(services)))

    async def fenced(self):
        return await fences(self.bank, [s for s in SERVICES if s in self.stack.plan.addresses])

    async def gets_fenced(self, *services):
        async def check():
            assert sorted(await self.fenced()) == sorted(services)

        await eventually(check)

    async def recover(self, *flags):
        report = await self.lastro.json("recover", *flags)
        assert not await self.fenced()
        return report

    async def accept_loss(self):
        first = await self.lastro("recover", "--accept-loss", "no later copy", "--as", "first")
        assert first.code == 1 and "first has agreed" in first.out, first
        return await self.recover("--accept-loss", "I looked too", "--as", "second")

    async def ends_as(self, name, state):
        """While the clocks run fast, so that windows close and the reconciler can conclude."""

        async def check():
            self.stack.advance(timedelta(seconds=3))
            assert states.name_of((await self.get(name)).state) == state

        await eventually(check)

    async def breaks(self, account_id=None):
        """The open ones, as kind and difference."""
        return sorted(
            [
                (BreakKind.Name(each.kind).removeprefix("BREAK_KIND_"), each.difference_cents)
                async for each in self.bank.reconciler.iter_breaks()
                if account_id in (None, each.account_id)
            ]
        )

    async def log(self, service):
        """Every stored column of every fact."""
        async with self.stack.superuser(service) as db:
            return {tuple(row) for row in await db.fetch(f"SELECT {RECORD_COLUMNS} FROM facts")}

    def _processes(self, services):
        return [name for name in self.stack.plan.programs if name.partition("-")[0] in services]

    def _plan_of(self, store):
        return self.stack.plan.stores[store.partition(":")[0]]

    def _backup_of(self, store):
        return Backup(self._plan_of(store).urls()[int(store.partition(":")[2] or 0)])


@asynccontextmanager
async def running(own_stack, only=(*SERVICES, "sandbox"), env=None, **options):
    async with own_stack(only=only, fast=False, env=ENV | (env or {}), **options) as stack:
        url = f"http://{stack.home.address('sandbox')}"
        async with (
            stack.bank(caller="cardholder", timeout_seconds=30) as bank,
            PixControl(url) as spi,
            CardControl(url) as network,
        ):
            yield RestorableBank(stack, bank, spi, network)
