"""Checks each batch of one service's facts, and adds it to the copy and to the trees.

Partitions move between replicas, and two may copy one at the same time. So each batch starts from
the stored tree, read under the lock on the partition's checkpoint, and not from one in memory.
"""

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
from lastro_audit.domain.replay import MIN_STORED_HEIGHT
from lastro_audit.store import copies, metrics, spans, trees
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.records import RECORD_FIELDS

_COLUMNS = (*RECORD_FIELDS, "reference", "service")


class Copier:
    def __init__(self, catalog: Catalog, cached_keys: int) -> None:
        self.broken: ChainBroken | None = None
        """What was wrong with the last batch, if it broke a chain."""
        self._catalog = catalog
        self._cached_keys = cached_keys
        self._chains = Chains(cached_keys)
        self._failures = metrics.CHAIN_FAILURES.labels(catalog.service)

    async def apply(self, db: Connection, records: Sequence[Record]) -> None:
        self.broken = None
        try:
            await self._copy(db, records)
        except ChainBroken:
            # The cached links may be those of a fork that has since been set aside.
            self._chains = Chains(self._cached_keys)
            try:
                await self._copy(db, records)
            except ChainBroken as broken:
                self.broken = broken
                self._failures.inc()
                raise

    async def _copy(self, db: Connection, records: Sequence[Record]) -> None:
        service = self._catalog.service
        partitions = {record.partition for record in records}
        frontiers = await trees.read_frontiers(db, service, partitions)
        links = await copies.read_links(db, service, self._chains.find_missing_links(records))
        grown = {}
        for partition, group in groupby(records, attrgetter("partition")):
            batch = list(group)
            frontier = frontiers.get(partition) or Frontier()
            self._chains.check(batch, frontier.size, links)
            nodes = frontier.extend([record.hash for record in batch], MIN_STORED_HEIGHT)
            grown[partition] = trees.Growth(frontier, nodes)

        rows = [(*astuple(each), reference_of(self._catalog, each), service) for each in records]
        await db.copy_records_to_table("copies", columns=_COLUMNS, records=rows)
        await trees.save(db, service, grown)
        if self._catalog is ACCOUNTS:
            last_of_spans = [each for each in records if each.version % spans.MIN_LENGTH == 0]
            await spans.add(db, [(each.key, each.version) for each in last_of_spans])
