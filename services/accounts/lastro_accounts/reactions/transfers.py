"""The courier: it carries transfers in transit to their destination, and brings back the answer."""

from collections.abc import Awaitable

from lastro.accounts.v1 import facts_pb2 as facts
from lastro.ids import partition_of
from lastro_accounts.domain import transfers
from lastro_accounts.domain.account import Account, Order, Sent
from lastro_accounts.store.shards import Shards
from lastro_runtime.consumers.reactor import Reactions
from lastro_runtime.domain import Record


def destination_of(sent: Record) -> int:
    return partition_of(sent.counterparty)


def courier(store: Shards) -> Reactions[Account]:
    async def carry(record: Record, fact: Sent) -> Order:
        return transfers.conclude(record, fact, await store.deliver(record))

    def on_sent(record: Record, fact: Sent) -> Awaitable[Order] | None:
        return carry(record, fact) if fact.in_transit else None

    return dict.fromkeys((facts.TransferSent, facts.HoldCaptured, facts.Reversed), on_sent)
