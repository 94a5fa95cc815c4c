"""What the ledger does when a rail's log has lost facts that it had already answered."""

from datetime import UTC

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.posting_ids import posting_id
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.facts.catalog import Catalog
from lastro.facts.v1.recovery_facts_pb2 import LossAccepted
from lastro_accounts.domain import orphans
from lastro_accounts.domain.account import Account
from lastro_accounts.store.log_tail import read_since
from lastro_runtime.consumers.lost_facts import OnLoss
from lastro_runtime.domain import INTERNAL, Record
from lastro_runtime.eventstore.store import EventStore


def mark_orphans(store: EventStore[Account], rail: Catalog) -> OnLoss:
    async def on_loss(partition: int, loss: LossAccepted) -> None:
        """Marks the postings that lost facts caused.

        An effect shares its cause's partition and comes later, so only that shard's tail is read.
        """

        def has_lost_cause(record: Record) -> bool:
            if not record.cause.startswith(INTERNAL):
                return False
            if (location := rail.locate(record.cause.removeprefix(INTERNAL))) is None:
                return False
            its_partition, position = location
            is_lost = loss.kept_position < position <= loss.last_position
            return is_lost and its_partition == partition

        async for page in read_since(store, partition, loss.kept_time.ToDatetime(UTC)):
            marks = [
                orphans.mark(record.key, orphaned)
                for record in page
                if has_lost_cause(record) and (orphaned := _as_orphan(record))
            ]
            if not marks:
                continue
            for result in await store.submit_all(marks):
                if isinstance(result, Exception):
                    raise result

    return on_loss


def _as_orphan(record: Record) -> facts.PostingOrphaned | None:
    """None for a fact that moved no money of a rail's."""
    fact = ACCOUNTS.decode(record.type, record.body)
    cents = fact.amount_cents if isinstance(fact, facts.SentToSuspense) else record.amount_cents
    memo: facts.Memo = getattr(fact, "memo", facts.Memo())
    if not (cents and memo.rail_reference):
        return None
    return facts.PostingOrphaned(
        posting_id=posting_id(record), amount_cents=cents, rail_reference=memo.rail_reference
    )
