"""The reconciler's own log, and the tables that change in the same commit."""

from collections.abc import Sequence

from lastro.reconciler.v1 import facts_pb2 as facts
from lastro.reconciler.v1.resources_pb2 import BREAK_STATE_OPEN
from lastro_reconciler.domain.case import Case, CaseCommand
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Written
from lastro_runtime.eventstore.store import EventStore

_BREAK_FACTS = facts.BreakRaised | facts.BreakExplained | facts.BreakResolved
_PAYMENT_FACTS = facts.PaymentEscalated | facts.OutcomeProposed | facts.PaymentResolved


async def submit(store: EventStore[Case], orders: Sequence[CaseCommand]) -> None:
    for outcome in await store.submit_all(orders):
        if isinstance(outcome, Exception):
            raise outcome


async def index(db: Connection, written: Sequence[Written[Case]]) -> None:
    questions, cases, breaks = [], [], []
    for record, fact, case in written:
        if isinstance(fact, facts.QueryRequested):
            questions.append((record.key, record.body, record.record_time))
        elif isinstance(fact, _PAYMENT_FACTS):
            proposal = case.proposal and case.proposal.SerializeToString()
            cases.append((record.key, case.escalated, case.concluded, proposal))
        elif isinstance(fact, _BREAK_FACTS) and (found := case.difference):
            close_time = None if case.state == BREAK_STATE_OPEN else record.record_time
            what = found.kind, found.counterparty, found.reference
            amounts = found.our_cents, found.their_cents
            whose = found.payment_id, found.account_id
            times = record.record_time, close_time
            breaks.append((record.key, case.state, *what, *amounts, *whose, *times))
    if questions:
        await db.executemany("INSERT INTO questions VALUES ($1, $2, $3)", questions)
    if cases:
        await db.executemany(
            """INSERT INTO cases VALUES ($1, $2, $3, $4) ON CONFLICT (payment_id)
               DO UPDATE SET escalated = $2, concluded = $3, proposal = $4""",
            cases,
        )
    if breaks:
        await db.executemany(
            """INSERT INTO breaks AS old VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
               ON CONFLICT (break_id) DO UPDATE SET state = $2, kind = $3, our_cents = $6,
                   their_cents = $7, payment_id = $8, account_id = $9, close_time = $11,
                   open_time = CASE WHEN old.close_time IS NOT NULL AND excluded.close_time IS NULL
                                    THEN $10 ELSE old.open_time END""",
            breaks,
        )
