"""Delivers each transfer in transit to its destination, and records the answer at its source."""

from collections.abc import Awaitable

from lastro.accounts.v1 import facts_pb2 as facts
from lastro.ids import partition_of
from lastro_accounts.domain import transfers
from lastro_accounts.domain.account import Account, LedgerCommand, OutgoingFact
from lastro_accounts.store.shards import Shards
from lastro_runtime.consumers.reactor import Reactions
from lastro_runtime.domain import Record

CONSUMER = "courier"
"""The name that its checkpoints are stored under, and that metrics show."""


def destination_of(sent: Record) -> int:
    return partition_of(sent.counterparty)


def reactions(store: Shards) -> Reactions[Account]:
    async def deliver_and_conclude(record: Record, fact: OutgoingFact) -> LedgerCommand:
        refusal_reason = await store.deliver(transfers.TransferInTransit.of(record, fact))
        return transfers.conclude(record, fact, refusal_reason)

    def on_sent(record: Record, fact: OutgoingFact) -> Awaitable[LedgerCommand] | None:
        return deliver_and_conclude(record, fact) if fact.in_transit else None

    return dict.fromkeys((facts.TransferSent, facts.HoldCaptured, facts.Reversed), on_sent)
