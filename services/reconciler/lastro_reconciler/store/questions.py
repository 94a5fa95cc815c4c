"""Questions for the SPI. They are facts, so an answer finds its question after any restart."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from uuid import uuid4

from lastro.brasilia import end_of
from lastro.ids import derive_id
from lastro.payments.v1.facts_pb2 import QueryAnswered
from lastro.reconciler.v1.facts_pb2 import QueryRequested
from lastro_reconciler.domain.case import Case, CaseCommand, internal_command
from lastro_reconciler.domain.thresholds import Attempts, Thresholds
from lastro_reconciler.store.log import submit
from lastro_reconciler.store.shared_rows import lock_shared_rows
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Connection
from lastro_runtime.eventstore.store import EventStore

RETENTION = timedelta(days=7)


class AskedQuestion(NamedTuple):
    query_id: str
    question: QueryRequested
    ask_time: datetime
    answer: QueryAnswered | None
    unread: bool
    """Whether the answer announces an entry list that has yet to be downloaded."""
    problem: str
    """Why the answer was of no use, if it was not."""


class Questions:
    def __init__(self, store: EventStore[Case], thresholds: Thresholds, clock: Clock) -> None:
        self._store = store
        self._database = store.database
        self._thresholds = thresholds
        self._clock = clock

    async def ask(
        self,
        questions: Sequence[QueryRequested],
        share: float = 1,
        traces: Mapping[str, bytes] = {},
    ) -> list[str]:
        """Ask as many as fit in this share of the query budget, in order. Returns their ids.

        `traces` has, by rail reference, the trace of the payment that a question is about.
        """
        if not questions:
            return []
        [last_minute] = await self._database.fetch(
            "SELECT count(*) AS count FROM questions WHERE ask_time > $1",
            self._clock.now() - 60 * self._thresholds.second,
        )
        budget = int(self._thresholds.queries_per_minute * share)
        room = max(budget - last_minute["count"], 0)
        commands = [
            _request(question, traces.get(question.rail_reference, b""))
            for question in questions[:room]
        ]
        await submit(self._store, commands)
        return [command.keys[0] for command in commands]

    async def ask_with_backoff(
        self, question: QueryRequested, ignored_problem: str | None = None
    ) -> None:
        """Unless it was asked too recently."""
        if self._thresholds.may_ask(
            await self.attempts(question, ignored_problem), self._clock.now()
        ):
            await self.ask([question])

    async def attempts(
        self, question: QueryRequested, ignored_problem: str | None = None
    ) -> Attempts:
        """Those that ended in `ignored_problem` do not count."""
        [row] = await self._database.fetch(
            """SELECT count(*) AS total, max(ask_time) AS last_time FROM questions
               WHERE question = $1 AND problem IS DISTINCT FROM $2""",
            question.SerializeToString(),
            ignored_problem,
        )
        return Attempts(**row)

    async def get(self, query_id: str) -> AskedQuestion:
        [asked] = await self._select("query_id = $1", query_id)
        return asked

    async def unread_lists(self) -> list[AskedQuestion]:
        return await self._select("unread ORDER BY ask_time LIMIT 100")

    async def mark_read(self, query_id: str, problem: str) -> None:
        async with self._database.transaction() as db:
            await db.execute(
                "UPDATE questions SET unread = false, problem = $2 WHERE query_id = $1",
                query_id,
                problem,
            )

    async def _select(self, condition: str, *arguments: object) -> list[AskedQuestion]:
        rows = await self._database.fetch(
            f"""SELECT query_id, question, ask_time, answer, unread, problem FROM questions
                WHERE {condition}""",
            *arguments,
        )
        return [
            AskedQuestion(
                query_id=row["query_id"],
                question=QueryRequested.FromString(row["question"]),
                ask_time=row["ask_time"],
                answer=QueryAnswered.FromString(row["answer"]) if row["answer"] else None,
                unread=row["unread"],
                problem=row["problem"],
            )
            for row in rows
        ]


async def save_answer(db: Connection, answer: QueryAnswered) -> None:
    """A second answer to a question is kept only if the first was of no use."""
    question = await db.fetchval(
        """UPDATE questions SET answer = $2, unread = $3, problem = $4
           WHERE query_id = $1 AND (answer IS NULL OR problem <> '') RETURNING question""",
        answer.query_id,
        answer.SerializeToString(),
        answer.HasField("entry_list"),
        f"the SPI refused the query: {answer.refusal}" if answer.HasField("refusal") else "",
    )
    if question is not None and answer.HasField("balance"):
        await _save_balance(db, QueryRequested.FromString(question), answer)


async def _save_balance(db: Connection, question: QueryRequested, answer: QueryAnswered) -> None:
    balance = answer.balance
    day = date.fromisoformat(question.balance.date) if question.balance.date else None
    await lock_shared_rows(db)
    # A day that was closed without the balance at one of its ends is closed again.
    await db.execute(
        """WITH added AS (
               INSERT INTO balances (balance_time, total_cents, available_cents)
               VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING balance_time)
           UPDATE days SET closed = false FROM added
           WHERE closed AND NOT from_file AND day BETWEEN $4 AND $4::date + 1""",
        end_of(day) if day else balance.balance_time.ToDatetime(UTC),
        balance.available_cents + balance.blocked_cents,
        balance.available_cents,
        day,
    )


def _request(question: QueryRequested, trace: bytes) -> CaseCommand:
    key = derive_id("query", uuid4().hex)
    return internal_command(key, "question", lambda unit: unit.record(key, question), trace)
