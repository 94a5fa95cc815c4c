"""Keeps the tables in step with the log, inside its transactions."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import TypeAlias

from lastro.payments import states
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1.resources_pb2 import OUTCOME_PENDING, RAIL_BOLETO, MessageRef
from lastro_payments.domain import usage
from lastro_payments.domain.aggregates.operations import SpiOperation
from lastro_payments.domain.model import State
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.store import allowances, boleto_claims, ended_counts
from lastro_payments.store.filters import LATE_AFTER
from lastro_payments.store.statements import Statement, execute_together
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.domain import Written
from lastro_runtime.scheduling.work_queue import WorkQueue

WORK_QUEUE_TABLE = "agenda"

PaymentsQueue: TypeAlias = WorkQueue[Payment | SpiOperation]


async def update(
    queue: PaymentsQueue, rules: PaymentRules, db: Connection, written: Sequence[Written[State]]
) -> None:
    payments: dict[str, tuple[Payment, int]] = {}
    claimed: list[Written[State]] = []
    used: allowances.UsageChanges = {}
    ended = ended_counts.Changes()
    for each in written:
        record, fact, state = each
        if isinstance(state, Payment):
            payments[record.key] = state, record.version
            if isinstance(fact, facts.PaymentTransitioned):
                ended.note(fact, state)
                if change := usage.change_on_entering_state(state, rules):
                    row = state.pix.payer.holder.tax_id, record.partition
                    used[row] = used[row].plus(change) if row in used else change
        elif isinstance(fact, facts.BoletoClaimed):
            claimed.append(each)
        elif not isinstance(state, SpiOperation):
            await _save_rare_fact(db, each)
    if payments:
        statements = [_save_payments(payments.values())]
        if used:
            statements.append(allowances.add_usage(used))
        if ended:
            statements.append(ended.statement())
        await execute_together(db, statements)
    if claimed:
        await boleto_claims.save(db, claimed)
    await queue.save(db, _queued_states(written))


def announce(queue: PaymentsQueue, written: Sequence[Written[State]]) -> None:
    """After the commit, wakes the workers that now have something to do."""
    queue.announce(_queued_states(written))


def _queued_states(written: Sequence[Written[State]]) -> dict[str, Payment | SpiOperation]:
    """Only a newer release knows what a state of its own waits for, so those are left out."""
    latest = {each.record.key: each.state for each in written}
    return {
        key: state
        for key, state in latest.items()
        if isinstance(state, SpiOperation)
        or (isinstance(state, Payment) and states.is_known(state.state))
    }


def _save_payments(versioned: Collection[tuple[Payment, int]]) -> Statement:
    return Statement(
        """INSERT INTO payments AS old (
               payment_id, account_id, original_id, rail_reference, reason_code,
               amount_cents, version, rail, direction, channel, state, on_us,
               create_time, state_time, start_time, dispatch_time, verdict_time, late_state_time,
               txid, payer_tax_id, refused_payee_tax_id, barcode, return_request_id, has_failed)
           SELECT unnest($1::text[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]),
               unnest($5::text[]), unnest($6::bigint[]), unnest($7::bigint[]),
               unnest($8::smallint[]), unnest($9::smallint[]), unnest($10::smallint[]),
               unnest($11::smallint[]), unnest($12::boolean[]), unnest($13::timestamptz[]),
               unnest($14::timestamptz[]), unnest($15::timestamptz[]), unnest($16::timestamptz[]),
               unnest($17::timestamptz[]), unnest($18::timestamptz[]), unnest($19::text[]),
               unnest($20::text[]), unnest($21::text[]), unnest($22::text[]), unnest($23::text[]),
               unnest($24::boolean[])
           ON CONFLICT (payment_id) DO UPDATE SET
               version = excluded.version, state = excluded.state, on_us = excluded.on_us,
               reason_code = excluded.reason_code, state_time = excluded.state_time,
               start_time = excluded.start_time, dispatch_time = excluded.dispatch_time,
               verdict_time = coalesce(old.verdict_time, excluded.verdict_time),
               late_state_time = excluded.late_state_time, has_failed = excluded.has_failed""",
        [*columns(_payment_row(payment, version) for payment, version in versioned)],
    )


def _payment_row(payment: Payment, version: int) -> tuple[object, ...]:
    is_pending = states.outcome_of(payment.state) == OUTCOME_PENDING
    verdict_time = None if is_pending else payment.state_time
    is_late = payment.state_time > payment.create_time + LATE_AFTER
    pix, outbound = payment.pix, payment.outbound
    return (
        payment.payment_id,
        payment.account_id,
        payment.original_id,
        payment.rail_reference,
        payment.reason_code,
        payment.amount_cents,
        version,
        payment.rail,
        payment.direction,
        pix.channel,
        payment.state,
        payment.on_us,
        payment.create_time,
        payment.state_time,
        payment.start_time,
        payment.dispatch_time,
        verdict_time,
        payment.state_time if is_late else None,
        pix.txid or None,
        None if outbound else pix.payer.holder.tax_id or None,
        (pix.payee.holder.tax_id or None) if payment.reject_code else None,
        (payment.order.boleto.barcode or None) if payment.rail == RAIL_BOLETO else None,
        payment.request_id if outbound and payment.original_id else None,
        payment.state in states.FAILED_STATES,
    )


async def _save_rare_fact(db: Connection, written: Written[State]) -> None:
    """These are too few to be worth batching."""
    now = written.record.record_time
    match written.fact:
        case facts.PixLimitsSet() as choice:
            await allowances.save_choice(db, written.record.key, choice)
        case facts.PayerRestricted(payer=payer, restriction=restriction):
            await db.execute(
                """INSERT INTO restrictions (tax_id, restriction) VALUES ($1, $2)
                   ON CONFLICT (tax_id) DO UPDATE SET restriction = $2""",
                payer.tax_id,
                restriction,
            )
        case facts.ParticipantAnnounced(participant=bank):
            # Streams keep no order, so the SPI's own time says which announcement is the last.
            await db.execute(
                """INSERT INTO participants AS old (ispb, name, direct, active, announce_time)
                   VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (ispb) DO UPDATE SET direct = $3, active = $4,
                       announce_time = $5, name = coalesce(nullif($2, ''), old.name)
                   WHERE old.announce_time <= $5""",
                bank.ispb,
                bank.name,
                bank.direct,
                bank.active,
                bank.announce_time.ToDatetime(UTC),
            )
        case facts.NoticeReceived(message=message, text=text):
            await _save_notice(db, message, text, now, set_aside=False)
        case facts.MessageSetAside(message=message, problem=problem):
            await _save_notice(db, message, problem, now, set_aside=True)


async def _save_notice(
    db: Connection, message: MessageRef, text: str, now: datetime, *, set_aside: bool
) -> None:
    await db.execute(
        """INSERT INTO notices (hash, type, text, set_aside, record_time)
           VALUES ($1, $2, $3, $4, $5)""",
        message.hash,
        message.type,
        text,
        set_aside,
        now,
    )
