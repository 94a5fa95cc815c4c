"""The reconciler's own log, and the tables that change in the same commit."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from lastro.reconciler.v1 import facts_pb2 as facts
from lastro.reconciler.v1.resources_pb2 import BREAK_STATE_OPEN, Difference
from lastro_reconciler.domain.case import Case, CaseCommand
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Record, Written
from lastro_runtime.eventstore.store import EventStore

_BREAK_FACTS = facts.BreakRaised | facts.BreakExplained | facts.BreakResolved
_PAYMENT_FACTS = facts.PaymentEscalated | facts.OutcomeProposed | facts.PaymentResolved


class _QuestionRow(NamedTuple):
    query_id: str
    question: bytes
    ask_time: datetime


class _CaseRow(NamedTuple):
    payment_id: str
    escalated: bool
    concluded: bool
    proposal: bytes | None


class _BreakRow(NamedTuple):
    break_id: str
    state: int
    kind: int
    counterparty: int
    reference: str
    our_cents: int
    their_cents: int
    payment_id: str
    account_id: str
    open_time: datetime
    close_time: datetime | None


async def submit(store: EventStore[Case], commands: Sequence[CaseCommand]) -> None:
    """Raises the first failure, once every command has been decided."""
    for outcome in await store.submit_all(commands):
        if isinstance(outcome, Exception):
            raise outcome


async def index(db: Connection, written: Sequence[Written[Case]]) -> None:
    questions, cases, breaks = [], [], []
    for record, fact, case in written:
        if isinstance(fact, facts.QueryRequested):
            questions.append(_QuestionRow(record.key, fact.SerializeToString(), record.record_time))
        elif isinstance(fact, _PAYMENT_FACTS):
            proposal = case.proposal.SerializeToString() if case.proposal else None
            cases.append(_CaseRow(record.key, case.escalated, case.concluded, proposal))
        elif isinstance(fact, _BREAK_FACTS) and case.difference:
            breaks.append(_break_row(record, case.state, case.difference))
    if questions:
        await db.executemany(
            "INSERT INTO questions (query_id, question, ask_time) VALUES ($1, $2, $3)", questions
        )
    if cases:
        await db.executemany(
            """INSERT INTO cases (payment_id, escalated, concluded, proposal)
               VALUES ($1, $2, $3, $4)
               ON CONFLICT (payment_id) DO UPDATE SET escalated = excluded.escalated,
                   concluded = excluded.concluded, proposal = excluded.proposal""",
            cases,
        )
    if breaks:
        await db.executemany(
            """INSERT INTO breaks AS old (break_id, state, kind, counterparty, reference, our_cents,
                   their_cents, payment_id, account_id, open_time, close_time)
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
               ON CONFLICT (break_id) DO UPDATE SET state = excluded.state, kind = excluded.kind,
                   our_cents = excluded.our_cents, their_cents = excluded.their_cents,
                   payment_id = excluded.payment_id, account_id = excluded.account_id,
                   close_time = excluded.close_time,
                   -- A break's age starts again only when it reopens.
                   open_time = CASE WHEN old.close_time IS NOT NULL AND excluded.close_time IS NULL
                                    THEN excluded.open_time ELSE old.open_time END""",
            breaks,
        )


def _break_row(record: Record, state: int, difference: Difference) -> _BreakRow:
    return _BreakRow(
        break_id=record.key,
        state=state,
        kind=difference.kind,
        counterparty=difference.counterparty,
        reference=difference.reference,
        our_cents=difference.our_cents,
        their_cents=difference.their_cents,
        payment_id=difference.payment_id,
        account_id=difference.account_id,
        open_time=record.record_time,
        close_time=None if state == BREAK_STATE_OPEN else record.record_time,
    )
