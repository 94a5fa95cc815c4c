"""The agenda's work that needs no SPI message."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from lastro.payments.states import RESERVED
from lastro_payments.adapters.pix.reserves import Reserves
from lastro_payments.domain import waits
from lastro_payments.domain.model import PaymentCommand, State
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.pix import receiving
from lastro_payments.domain.pix.receiving import IncomingOrder
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.store.payment_log import PaymentLog, internal_command, readers, unique_cause
from lastro_payments.store.work_queue import WorkQueue
from lastro_payments.workers.payer_check import PayerCheck
from lastro_payments.workers.pix.screener import Screener
from lastro_runtime.domain import UnitOfWork
from lastro_runtime.eventstore.batch import Batch


async def time_out(
    payment_log: PaymentLog, table: WorkQueue, rules: PaymentRules, keys: Sequence[str]
) -> None:
    found: dict[str, Any] = {}
    reading = readers(keys, found)

    async def find_overdue(batch: Batch[State]) -> list[Payment]:
        await batch.execute_all(reading)
        now, payments = batch.pending.now, {key: each for key, each in found.items() if each}
        overdue = {key for key, each in payments.items() if waits.is_overdue(each, now, rules)}
        # A row written under other settings, or by another release, would be found due for ever.
        await table.update(batch.db, {key: payments[key] for key in payments.keys() - overdue})
        return [payments[key] for key in overdue]

    payments = await payment_log.transact(reading, find_overdue)
    decide, cause = partial(waits.time_out, rules=rules), unique_cause("due")
    await payment_log.submit(
        [internal_command(payment.lock_keys, cause, decide) for payment in payments]
    )


async def settle_on_us(
    payment_log: PaymentLog,
    screener: Screener,
    payer_check: PayerCheck,
    rules: PaymentRules,
    keys: Sequence[str],
) -> None:
    """The payee passes the same checks as for money from another bank."""

    def settle(outgoing: Payment, incoming: Payment, arrival: IncomingOrder) -> PaymentCommand:
        def decide(unit: UnitOfWork[Any], _: object) -> None:
            receiving.settle_on_us(unit, unit[outgoing.payment_id], incoming, arrival, rules)

        # Addressed to the payee's side, which has no person: the payer's must not be stamped on it.
        command = internal_command([*incoming.lock_keys, *outgoing.lock_keys], "on-us", decide)
        command.context = command.context._replace(trace=outgoing.trace)
        return command

    held = [each for each in (await payment_log.read(keys)).values() if each.state == RESERVED]
    if not held:
        return
    clearance = await payer_check.ask_ledger()
    if not (outgoing := list(filter(clearance.covers, held))):
        return
    arrivals = [
        IncomingOrder(p.rail_reference, p.amount_cents, p.order, on_us=True) for p in outgoing
    ]
    commands = map(settle, outgoing, await screener.screen(arrivals), arrivals)
    if clearance.is_half_spent:  # The fraud check was slow.
        clearance = await payer_check.ask_ledger()
    await clearance.commit(dict(zip((each.payment_id for each in outgoing), commands, strict=True)))


async def move_liquidity(payment_log: PaymentLog, reserves: Reserves, keys: Sequence[str]) -> None:
    async def move(key: str, operation: Any) -> None:
        fact = await reserves.move(key, operation.movement, operation.create_time)
        await payment_log.submit(
            [internal_command([key], "str", lambda unit, _: unit.record(key, fact), "str")]
        )

    for key, operation in (await payment_log.read(keys)).items():
        if operation.pending:
            await move(key, operation)
