"""From payments' facts to what the comparisons read."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from lastro.payments import states
from lastro.payments.catalog import PAYMENTS
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as payments
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.store import losses, movements, questions, review_queue, skews
from lastro_reconciler.store.movements import Movement
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Record

CONSUMER = "payments"

_COUNTERPARTIES = {
    payments.RAIL_PIX: pb.COUNTERPARTY_PIX,
    payments.RAIL_BOLETO: pb.COUNTERPARTY_BOLETO,
}


async def forget(db: Connection) -> None:
    await db.execute("DELETE FROM movements WHERE counterparty <> $1", pb.COUNTERPARTY_CARD)
    for table in ("doubts", "endings", "sent_queries", "clock_skews"):
        await db.execute(f"DELETE FROM {table}")


async def apply(db: Connection, records: Sequence[Record]) -> None:
    await losses.save(db, CONSUMER, records)
    changes = _Changes()
    for record in records:
        match fact := PAYMENTS.decode(record.type, record.body):
            case facts.PaymentTransitioned():
                changes.transitioned(record, fact)
            case facts.VerdictContradicted():
                changes.contradicted(record, fact)
            case facts.LiquidityMoved():
                changes.moved_liquidity(record, fact)
            case facts.RequestSent():
                await skews.note_sent(db, record.key, record.record_time)
            case facts.QueryAnswered():
                await skews.measure(db, fact, record.record_time)
                await questions.save_answer(db, fact)
    await changes.save(db)


class _Changes:
    """Only a payment's last change in a batch is written."""

    def __init__(self) -> None:
        self._movements: dict[str, Movement] = {}
        self._doubts: dict[str, tuple[Any, ...]] = {}
        self._decided: list[str] = []
        self._endings: list[tuple[int, str, str, str, bool]] = []

    def transitioned(self, record: Record, fact: facts.PaymentTransitioned) -> None:
        state, previous, key = fact.state, fact.previous_state, record.key
        if previous == states.INDETERMINATE:
            self._doubts.pop(key, None)
            self._decided.append(key)
        standing = _STANDINGS[state]
        if standing == _STANDINGS[previous] and state != states.INDETERMINATE:
            return
        counterparty = pb.COUNTERPARTY_UNSPECIFIED if fact.on_us else _COUNTERPARTIES[fact.rail]
        sign = 1 if fact.direction == payments.DIRECTION_IN else -1
        what = counterparty, fact.rail_reference, record.counterparty, sign * record.amount_cents
        self._movements[key] = Movement(key, key, *what, *standing, record.record_time)
        if state == states.INDETERMINATE:
            times = record.record_time, *_window(fact.doubt, record.record_time)
            self._doubts[key] = key, *what, fact.doubt.copy_count, *times, record.trace
        elif state == states.REJECTED and counterparty:
            self._endings.append((*what[:2], key, record.counterparty, False))

    def contradicted(self, record: Record, fact: facts.VerdictContradicted) -> None:
        what = _COUNTERPARTIES[fact.rail], fact.rail_reference
        self._endings.append((*what, record.key if fact.state else "", record.counterparty, True))

    def moved_liquidity(self, record: Record, fact: facts.LiquidityMoved) -> None:
        sign = 1 if fact.direction == payments.LIQUIDITY_DIRECTION_TOP_UP else -1
        what = pb.COUNTERPARTY_PIX, fact.rail_reference, "", sign * fact.amount_cents
        self._movements[record.key] = Movement(
            record.key, "", *what, settled=True, may_hold=False, change_time=record.record_time
        )

    async def save(self, db: Connection) -> None:
        await movements.save(db, self._movements.values())
        if self._decided:
            await db.execute("DELETE FROM doubts WHERE payment_id = any($1)", self._decided)
        if self._doubts:
            await db.copy_records_to_table("doubts", records=self._doubts.values())
        if self._endings:
            await db.copy_records_to_table("endings", records=self._endings)
            await review_queue.add(db, {ending[:2] for ending in self._endings if ending[-1]})


def _window(doubt: facts.Doubt, now: datetime) -> tuple[datetime, datetime]:
    """A boleto has none, so the wait for a person counts from now."""
    if not doubt.HasField("window_close_time"):
        return now, now
    return doubt.window_open_time.ToDatetime(UTC), doubt.window_close_time.ToDatetime(UTC)


def _standing(state: states.State) -> tuple[bool, bool]:
    """Whether the payment has settled, and whether money may be held for it."""
    outcome = states.outcome_of(state)
    may_hold = outcome == payments.OUTCOME_PENDING or state == states.BLOCKED
    return outcome == payments.OUTCOME_SUCCEEDED, may_hold and state != states.NEW


_STANDINGS = {state: _standing(state) for state in payments.PaymentState.values()}
