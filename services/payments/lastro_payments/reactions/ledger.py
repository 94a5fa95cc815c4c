"""What the ledger did about a payment, on any rail. Its reference is the payment's id."""

from collections.abc import Awaitable, Callable
from functools import partial

from lastro.accounts.books import Book, book_of
from lastro.accounts.v1 import facts_pb2 as facts
from lastro_payments.domain import restores, sending
from lastro_payments.domain.boleto import boletos
from lastro_payments.domain.model import PaymentCommand, State
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.pix import receiving
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.store import schedule
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.consumers.reactor import Reactions
from lastro_runtime.domain import Command, Record, UnitOfWork

_OWNER = "payments"
_HoldEnded = facts.HoldCaptured | facts.HoldReleased


def _about(keys: list[str], decide: Callable[[UnitOfWork[State], Payment], None]) -> PaymentCommand:
    def run(unit: UnitOfWork[State]) -> None:
        if isinstance(payment := unit[keys[0]], Payment):
            decide(unit, payment)

    return Command(keys, run)


def reactions(payment_log: PaymentLog, rules: PaymentRules) -> Reactions[State]:
    def on_hold(record: Record, fact: facts.HoldPlaced) -> PaymentCommand | None:
        def decide(unit: UnitOfWork[State]) -> None:
            if isinstance(payment := unit[fact.reference], Payment):
                sending.note_hold(unit, payment)
            elif record.record_time >= unit.restore_time:
                return
            elif record.digest:
                restores.adopt(unit, record.key, fact, record.record_time, rules)
            else:  # A hold that is not its command's first fact is on money that came in.
                restores.adopt_blocked(unit, record.key, fact, rules)

        return Command([fact.reference], decide) if fact.owner == _OWNER else None

    async def follow_ledger(record: Record, fact: _HoldEnded) -> PaymentCommand:
        keys = [fact.reference, record.key]
        if payment := (await payment_log.read([fact.reference])).get(fact.reference):
            keys = payment.lock_keys
        captured = isinstance(fact, facts.HoldCaptured)
        if captured and book_of(record.counterparty) is Book.IN_TRANSIT:
            return _about(keys, partial(restores.follow_capture_on_us, rules=rules))
        return _about(keys, partial(restores.follow_ledger, captured=captured, rules=rules))

    def on_hold_ended(record: Record, fact: _HoldEnded) -> Awaitable[PaymentCommand] | None:
        restore_time = payment_log.store.restore_time_of(record.partition)
        if fact.owner == _OWNER and record.record_time < restore_time:
            return follow_ledger(record, fact)
        return None

    async def reject(fact: facts.HoldRefused) -> PaymentCommand | None:
        if (payment := (await payment_log.read([fact.reference])).get(fact.reference)) is None:
            return None  # A restore lost it, and nothing was held.
        decide = partial(sending.note_no_hold, code=fact.reason, detail=fact.message, rules=rules)
        return _about(payment.lock_keys, decide)

    def on_no_hold(_: Record, fact: facts.HoldRefused) -> Awaitable[PaymentCommand | None] | None:
        return reject(fact) if fact.owner == _OWNER else None

    def on_credit(
        _: Record, fact: facts.Settled | facts.SentToSuspense | facts.PostingConfirmed
    ) -> PaymentCommand | None:
        if fact.owner != _OWNER:
            return None
        in_suspense = isinstance(fact, facts.SentToSuspense)
        return _about([fact.reference], partial(receiving.note_credit, in_suspense=in_suspense))

    def on_reversal(record: Record, fact: facts.Reversed) -> PaymentCommand | None:
        if record.caller != _OWNER:
            return None
        key = boletos.return_id(record.key, fact.memo.rail_reference)
        return _about([key], partial(receiving.note_credit, in_suspense=False))

    async def on_closure(record: Record, _: facts.AccountClosed) -> None:
        await schedule.cancel_all(payment_log, record.key)

    return {
        facts.AccountClosed: on_closure,
        facts.HoldPlaced: on_hold,
        facts.HoldRefused: on_no_hold,
        facts.HoldCaptured: on_hold_ended,
        facts.HoldReleased: on_hold_ended,
        facts.PostingConfirmed: on_credit,
        facts.Settled: on_credit,
        facts.SentToSuspense: on_credit,
        facts.Reversed: on_reversal,
    }
