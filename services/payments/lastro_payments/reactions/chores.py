"""The agenda's work that needs no SPI message."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from lastro.payments.states import RESERVED
from lastro_payments.adapters.reserves import Reserves
from lastro_payments.domain import agenda, receiving
from lastro_payments.domain.model import Order, State
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.policy import Policy
from lastro_payments.domain.receiving import Arrival
from lastro_payments.reactions.departures import Departures
from lastro_payments.reactions.reception import Reception
from lastro_payments.store.agenda import Agenda
from lastro_payments.store.journal import Journal, occasion, readers, step
from lastro_runtime.domain import UnitOfWork
from lastro_runtime.eventstore.batch import Batch


async def time_out(journal: Journal, table: Agenda, policy: Policy, keys: Sequence[str]) -> None:
    found: dict[str, Any] = {}
    reading = readers(keys, found)

    async def find_overdue(batch: Batch[State]) -> list[Payment]:
        await batch.execute_all(reading)
        now, payments = batch.pending.now, {key: each for key, each in found.items() if each}
        overdue = {key for key, each in payments.items() if agenda.is_overdue(each, now, policy)}
        # A row written under other settings, or by another release, would be found due for ever.
        await table.update(batch.db, {key: payments[key] for key in payments.keys() - overdue})
        return [payments[key] for key in overdue]

    payments = await journal.transact(reading, find_overdue)
    decide, cause = partial(agenda.time_out, policy=policy), occasion("due")
    await journal.submit([step(payment.family, cause, decide) for payment in payments])


async def settle_on_us(
    journal: Journal,
    reception: Reception,
    departures: Departures,
    policy: Policy,
    keys: Sequence[str],
) -> None:
    """The payee passes the same checks as for money from another bank."""

    def settle(outgoing: Payment, incoming: Payment, arrival: Arrival) -> Order:
        def decide(unit: UnitOfWork[Any], _: object) -> None:
            receiving.settle_on_us(unit, unit[outgoing.payment_id], incoming, arrival, policy)

        # Addressed to the payee's side, which has no person: the payer's must not be stamped on it.
        command = step([*incoming.family, *outgoing.family], "on-us", decide)
        command.context = command.context._replace(trace=outgoing.trace)
        return command

    held = [each for each in (await journal.read(keys)).values() if each.state == RESERVED]
    if not held:
        return
    clearance = await departures.ask_ledger()
    if not (outgoing := list(filter(clearance.covers, held))):
        return
    arrivals = [Arrival(p.rail_reference, p.amount_cents, p.order, on_us=True) for p in outgoing]
    commands = map(settle, outgoing, await reception.screen(arrivals), arrivals)
    if clearance.is_half_spent:  # The fraud check was slow.
        clearance = await departures.ask_ledger()
    await clearance.commit(dict(zip((each.payment_id for each in outgoing), commands, strict=True)))


async def move_liquidity(journal: Journal, reserves: Reserves, keys: Sequence[str]) -> None:
    async def move(key: str, errand: Any) -> None:
        fact = await reserves.move(key, errand.movement, errand.create_time)
        await journal.submit([step([key], "str", lambda unit, _: unit.record(key, fact), "str")])

    for key, errand in (await journal.read(keys)).items():
        if errand.pending:
            await move(key, errand)
