"""Keeps the tables in step with the log, inside its transactions."""

from collections.abc import Sequence
from typing import Any

from lastro.payments.states import outcome_of
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1.resources_pb2 import OUTCOME_PENDING
from lastro_payments.domain.aggregates.operations import SpiOperation
from lastro_payments.domain.model import State
from lastro_payments.domain.payment import Payment
from lastro_payments.store import boleto_claims
from lastro_payments.store.work_queue import WorkQueue
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Written

_NOTICE = "INSERT INTO notices VALUES (DEFAULT, $1, $2, $3, $4, $5)"


async def update(agenda: WorkQueue, db: Connection, written: Sequence[Written[State]]) -> None:
    rows, waiting = {}, dict[str, Payment | SpiOperation]()
    for each in written:
        record, _, state = each
        if isinstance(state, Payment):
            rows[record.key] = state, record.version
            waiting[record.key] = state
        elif isinstance(state, SpiOperation):
            waiting[record.key] = state
        elif record.type != "AllowanceUsed" and (statement := _statement(each)):
            await db.execute(*statement)
    if rows:
        await db.execute(
            """INSERT INTO payments AS old SELECT * FROM unnest($1::payments[])
               ON CONFLICT (payment_id) DO UPDATE SET
                   version = excluded.version, state = excluded.state, on_us = excluded.on_us,
                   reason_code = excluded.reason_code, state_time = excluded.state_time,
                   start_time = excluded.start_time, dispatch_time = excluded.dispatch_time,
                   verdict_time = coalesce(old.verdict_time, excluded.verdict_time)""",
            [_row(*row) for row in rows.values()],
        )
    if claimed := [each for each in written if isinstance(each.fact, facts.BoletoClaimed)]:
        await boleto_claims.save(db, claimed)
    await agenda.update(db, waiting)


def _row(p: Payment, version: int) -> tuple[Any, ...]:
    verdict_time = None if outcome_of(p.state) == OUTCOME_PENDING else p.state_time
    return (
        *(p.amount_cents, version, p.create_time, p.state_time, p.start_time, p.dispatch_time),
        *(verdict_time, p.rail, p.direction, p.pix.channel, p.state, p.on_us, p.payment_id),
        *(p.account_id, p.original_id, p.rail_reference, p.reason_code),
    )


def _statement(written: Written[State]) -> tuple[Any, ...] | None:
    """For the rare facts, which are worth no batching."""
    key, now = written.record.key, written.record.record_time
    match written.fact:
        case facts.PixKeyCreated() as created:
            query = """INSERT INTO pix_keys VALUES ($1, $2, $3, $4)
                       ON CONFLICT (key) DO UPDATE SET account_id = $3, create_time = $4"""
            return query, created.key, created.type, key, now
        case facts.PixKeyDeleted() as deleted:
            return "DELETE FROM pix_keys WHERE key = $1 AND account_id = $2", deleted.key, key
        case facts.PayerRestricted(payer=payer, restriction=restriction):
            query = """INSERT INTO restrictions VALUES ($1, $2)
                       ON CONFLICT (tax_id) DO UPDATE SET restriction = $2"""
            return query, payer.tax_id, restriction
        case facts.ParticipantAnnounced(participant=bank):
            # Streams keep no order, so the SPI's own time says which announcement is the last.
            query = """INSERT INTO participants AS old VALUES ($1, $2, $3, $4, $5)
                       ON CONFLICT (ispb) DO UPDATE SET direct = $3, active = $4,
                           announce_time = $5, name = coalesce(nullif($2, ''), old.name)
                       WHERE old.announce_time <= $5"""
            time = bank.announce_time.ToDatetime(now.tzinfo)
            return query, bank.ispb, bank.name, bank.direct, bank.active, time
        case facts.NoticeReceived(message=message, text=text):
            return _NOTICE, message.hash, message.type, text, False, now
        case facts.MessageSetAside(message=message, problem=problem):
            return _NOTICE, message.hash, message.type, problem, True, now
    return None
