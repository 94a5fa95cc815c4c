"""Each disaster, and the way back from it."""

import asyncio
import shutil
from dataclasses import dataclass
from time import perf_counter

from lastro.bank import Bank
from lastro.errors import ForkedHistory, LastroError
from lastro.facts.v1.facts_pb2 import ConsumerProgress
from lastro_accounts.store.rebuild import Rebuild
from lastro_cli.recovery import Recovery, fences
from lastro_dev.drill.load import Load
from lastro_dev.drill.sites import Sites, fetch_value, until
from lastro_dev.stack.proxy import Proxy


class DrillFailed(LastroError):
    """The bank did not come back as it must."""


class StandbyShort(DrillFailed):
    """The promoted standby lacks facts, and has fenced itself."""


@dataclass
class Drill:
    sites: Sites
    bank: Bank
    load: Load
    seconds: float
    """Of load before each disaster, and of each partition."""

    async def fail_over(self, *, partitioned: bool) -> float:
        """Returns the seconds from the primary's death to a new command's answer."""
        sites, name = self.sites, self.sites.primary.child.name
        link = Proxy(sites.stack.home.address("replication"), sites.primary.child.address)
        source = sites.primary.url.replace(sites.primary.child.address, link.address)
        async with link:
            await sites.back_up()
            await sites.start_from_backup(
                sites.spare, "standby.signal", primary_conninfo=source, cluster_name="standby"
            )
            await sites.make_synchronous("standby")
            async with self.load.running():
                await self._let_load_run()
                if partitioned:
                    link.refusing = True
                    link.cut()
                    await asyncio.sleep(self.seconds)
                    # Back from a crash, a primary shows commits that its standby never got.
                    await sites.stack.kill(name)
                    await sites.stack.start(name)
                    await asyncio.sleep(self.seconds + 1)
                disaster_time = perf_counter()
                await sites.destroy_primary()
                sites.swap()
                await fetch_value(sites.primary.url, "SELECT pg_promote()")
                await self._transfer_unless_fenced()
                return perf_counter() - disaster_time

    async def restore(self) -> float:
        """Returns the seconds from losing the only server to a verified bank's first answer."""
        sites, archive_site = self.sites, self.sites.spare
        archiver = archive_site.archiver(sites.primary.url)
        await sites.start(archiver)
        await sites.make_synchronous(archiver.name)
        async with self.load.running():
            await sites.back_up()
            await self._let_load_run()
            disaster_time = perf_counter()
            await sites.destroy_primary()
            await sites.stack.stop(archiver.name)
            for unfinished in (archive_site.folder / "wal").glob("*.partial"):
                unfinished.rename(unfinished.with_suffix(""))
            sites.swap()
            await sites.start_from_backup(
                archive_site, "recovery.signal", restore_command="cp ../wal/%f %p"
            )
            await until(
                "recovery ends",
                lambda: fetch_value(archive_site.url, "SELECT NOT pg_is_in_recovery()"),
            )
        await self._rebuild()
        await self._verify()
        await self.load.transfer()
        return perf_counter() - disaster_time

    async def rewind(self) -> list[str]:
        """Restore the last backup without its WAL, and recover. Returns who stopped meanwhile."""
        sites = self.sites
        await sites.stack.caught_up()
        before = await self._consumers_elsewhere()
        await sites.destroy_primary()
        shutil.rmtree(sites.primary.folder / "wal")
        await sites.start_from_backup(sites.primary)
        async with self.load.running():
            await until("the rewound log is fenced", lambda: fences(self.bank, ["accounts"]))
            acknowledged_count = len(self.load.acknowledged)

            async def stopped() -> bool:
                consumers = (await self._consumers_elsewhere()).values()
                return all(ForkedHistory.__name__ in each.halt_reason for each in consumers)

            await until("the consumers of the rewound log stop", stopped)
            await asyncio.sleep(self.seconds)
            for name, consumer in (await self._consumers_elsewhere()).items():
                if consumer.positions != before[name].positions:
                    raise DrillFailed(f"{name} read on from a log that was rewound")
            if len(self.load.acknowledged) > acknowledged_count:
                raise DrillFailed("a fenced log took a command")
            recovery = Recovery(self.bank)
            for step in recovery.inspect, recovery.refill, recovery.resume, recovery.lift:
                await step()
        await self._verify()
        return list(before)

    async def _transfer_unless_fenced(self) -> None:
        """A standby that lacks facts is fenced, and would keep every caller waiting."""
        transfer = asyncio.create_task(self.load.transfer())
        try:
            while not transfer.done():
                await asyncio.wait([transfer], timeout=1)
                if not transfer.done() and await fences(self.bank, ["accounts"]):
                    raise StandbyShort
            await transfer
        finally:
            transfer.cancel()

    async def _let_load_run(self) -> None:
        await asyncio.sleep(self.seconds)
        await self.load.transfer()

    async def _consumers_elsewhere(self) -> dict[str, ConsumerProgress]:
        """The log's consumers that keep their place in another store."""
        return {
            f"{service.service}/{each.consumer}": each
            for service in (self.bank.accounts, self.bank.audit)
            for each in (await service.get_progress()).consumers
            if each.producer == "accounts" and each.consumer != "courier"
        }

    async def _rebuild(self) -> None:
        stores = self.sites.stack.plan.stores
        log, read = stores["accounts"], stores["accounts_read"]
        rebuild = Rebuild(log.urls("owner"), read.urls("owner")[0], lambda *_: None)
        await rebuild.run(f"{read.name}_app")

    async def _verify(self) -> None:
        await self.sites.stack.caught_up()
        for account_id, cents in self.load.expected_cents.items():
            found = (await self.bank.accounts.get_balance(account_id=account_id)).posted_cents
            if found != cents:
                raise DrillFailed(
                    f"{account_id} has {found} cents, and its calls add up to {cents}"
                )
        *_, last = [each async for each in self.bank.audit.verify_logs(reason="disaster drill")]
        if not last.verification.ok:
            raise DrillFailed(f"audit found {last.verification.finding_count} faults in the log")
