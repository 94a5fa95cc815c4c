"""Checks each batch of one service's facts, and adds it to the copy and to the trees."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from msgspec.structs import astuple

from lastro.accounts.catalog import ACCOUNTS
from lastro.audit.merkle import Frontier
from lastro.facts.catalog import Catalog
from lastro_audit.domain.chains import Chains
from lastro_audit.domain.findings import ChainBroken
from lastro_audit.domain.references import reference_of
from lastro_audit.domain.replay import TILE_HEIGHT
from lastro_audit.store import copies, metrics, spans, trees
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Record


class Copier:
    def __init__(self, catalog: Catalog, cached_keys: int) -> None:
        self.broken: ChainBroken | None = None
        self._catalog = catalog
        self._cached_keys = cached_keys
        self._chains = Chains(cached_keys)
        self._failures = metrics.CHAIN_FAILURES.labels(catalog.service)

    async def apply(self, db: Connection, records: Sequence[Record]) -> None:
        try:
            await self._copy(db, records)
        except ChainBroken:
            # The remembered links may be of a fork that has since been set aside.
            self._chains = Chains(self._cached_keys)
            try:
                await self._copy(db, records)
            except ChainBroken as broken:
                self.broken = broken
                self._failures.inc()
                raise

    async def _copy(self, db: Connection, records: Sequence[Record]) -> None:
        catalog, service = self._catalog, self._catalog.service
        frontiers = await trees.read_frontiers(db, service)
        found = await copies.read_links(db, service, self._chains.wanted(records))
        grown = {}
        for partition, group in groupby(records, attrgetter("partition")):
            batch, frontier = list(group), frontiers.get(partition) or Frontier()
            self._chains.follow(batch, frontier.size, found)
            grown[partition] = frontier, frontier.extend([r.hash for r in batch], TILE_HEIGHT)

        rows = [(*astuple(record), reference_of(catalog, record), service) for record in records]
        await db.copy_records_to_table("copies", records=rows)
        await trees.save(db, service, grown)
        if catalog is ACCOUNTS:
            await spans.add(db, [(r.key, r.version) for r in records if not r.version % spans.FAN])
