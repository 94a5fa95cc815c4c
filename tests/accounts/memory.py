"""The ledger's decisions with no database: the writer's own unit of work, kept in memory."""

from datetime import UTC, datetime
from itertools import count

from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1.resources_pb2 import ACCOUNT_KIND_CHECKING
from lastro.ids import PARTITIONS, partition_of
from lastro_accounts.domain import lifecycle, postings
from lastro_accounts.domain.account import LEDGER
from lastro_runtime.domain import EPOCH, CallContext
from lastro_runtime.eventstore.cache import Current
from lastro_runtime.eventstore.pending import PendingFacts
from lastro_runtime.eventstore.records import Head
from lastro_runtime.eventstore.summaries import Summarized
from tests.support import HOLDER

NOW = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)


class MemoryLedger:
    """One database. Keys of other shards than `shards` are elsewhere, as they are for a writer."""

    def __init__(self, shards=range(PARTITIONS), now=NOW, restore_time=EPOCH):
        self.unit = PendingFacts(LEDGER, dict.fromkeys(shards, Head()), now, restore_time)
        self._numbers = count(1)

    def __getitem__(self, account_id):
        return self.unit.states[account_id].state

    def run(self, command, caller="app", person=""):
        """Returns what it recorded. If it raises, nothing is kept."""
        command.cause = command.cause or f"request {next(self._numbers)}"
        command.context = CallContext(caller, person)
        self._load(command)
        start = len(self.unit.written)
        try:
            self.unit.decide(command)
        except Exception:
            self.unit.undo(start)
            raise
        return self.unit.written[start:]

    def open(self, cents=0, shard=0, **fields):
        account_id = f"{next(self._numbers):014}{shard:x}"
        opening = facts.AccountOpened(**{"holder": HOLDER, "kind": ACCOUNT_KIND_CHECKING} | fields)
        self.run(lifecycle.open_account(account_id, opening, number_is_ours=True))
        if cents:
            self.run(postings.deposit(account_id, cents, None))
        return account_id

    def balance(self, account_id):
        return self[account_id].posted_cents, self[account_id].held_cents

    def _load(self, command):
        for key in command.keys:
            if partition_of(key) in self.unit.heads:
                self.unit.states.setdefault(key, Current(LEDGER.initial(key), 0, b""))
        for key, subject in command.substreams:
            summarizer = LEDGER.summarizer_of(subject)
            summarized = Summarized(summarizer, summarizer.initial)
            for record, fact, _ in self.unit.written:
                if (record.key, record.subject) == (key, subject):
                    summarized = summarized.after(record, fact)
            self.unit.summaries[key, subject] = summarized


def legs_of(written):
    return [(record.key, record.type, record.amount_cents) for record, _, _ in written]
