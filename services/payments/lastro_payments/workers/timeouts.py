"""What happens to the payments whose deadline has passed, on any rail."""

from collections.abc import Collection
from functools import partial

from lastro.payments import states
from lastro_payments.domain import waits
from lastro_payments.domain.model import State
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.store.index import PaymentsQueue
from lastro_payments.store.payment_log import LockedRead, PaymentLog, payment_command, unique_cause
from lastro_runtime.eventstore.batch import Batch


async def time_out(
    payment_log: PaymentLog, queue: PaymentsQueue, rules: PaymentRules, keys: Collection[str]
) -> None:
    reading = LockedRead(keys)

    async def find_overdue(batch: Batch[State]) -> list[Payment]:
        overdue, early = [], {}
        for key, payment in (await reading.run(batch)).items():
            if not isinstance(payment, Payment) or not states.is_known(payment.state):
                continue
            if waits.is_overdue(payment, batch.pending.now, rules):
                overdue.append(payment)
            else:
                early[key] = payment
        # These rows are due but their payments are not, as when a time limit has been raised.
        # Unless they get the right due time, every poll would find them again.
        await queue.save(batch.db, early)
        return overdue

    overdue = await payment_log.transact(reading.commands, find_overdue)
    decide, cause = partial(waits.time_out, rules=rules), unique_cause("due")
    await payment_log.submit([payment_command(each.lock_keys, cause, decide) for each in overdue])
