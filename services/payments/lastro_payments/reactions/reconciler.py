"""The reconciler's questions for the SPI, and its conclusions."""

from lastro.payments.errors import PaymentNotFound
from lastro.payments.v1.facts_pb2 import QueryQueued
from lastro.reconciler.v1 import facts_pb2 as facts
from lastro_payments.domain import verdicts
from lastro_payments.domain.model import PaymentCommand, PaymentsUnitOfWork, State, payment_at
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.consumers.reactor import Reactions
from lastro_runtime.domain import Command, Record


def reactions(payment_log: PaymentLog, rules: PaymentRules) -> Reactions[State]:
    def on_query(record: Record, asked: facts.QueryRequested) -> PaymentCommand:
        queued = QueryQueued(rail_reference=asked.rail_reference, balance_date=asked.balance.date)
        if asked.HasField("entry_list"):
            queued.start_time.CopyFrom(asked.entry_list.start_time)
            queued.end_time.CopyFrom(asked.entry_list.end_time)
        return Command([record.key], lambda unit: unit.record(record.key, queued))

    async def on_resolved(_: Record, resolved: facts.PaymentResolved) -> PaymentCommand:
        key = resolved.payment_id
        if (payment := (await payment_log.read([key])).get(key)) is None:
            raise PaymentNotFound(payment_id=key)

        def decide(unit: PaymentsUnitOfWork) -> None:
            verdicts.resolve(unit, payment_at(unit, key), resolved, rules)

        return Command(payment.lock_keys, decide)

    return {facts.QueryRequested: on_query, facts.PaymentResolved: on_resolved}
