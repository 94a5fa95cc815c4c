"""Questions for the SPI. They are facts, so an answer finds its question after any restart."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from uuid import uuid4

from lastro.brasilia import end_of
from lastro.ids import derive_id
from lastro.payments.v1.facts_pb2 import QueryAnswered
from lastro.reconciler.v1.facts_pb2 import QueryRequested
from lastro_reconciler.domain.case import Case, CaseCommand, in_trace, own
from lastro_reconciler.domain.thresholds import Attempts, Thresholds
from lastro_reconciler.store.log import submit
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Connection
from lastro_runtime.eventstore.store import EventStore

KEPT = timedelta(days=7)


class Asked(NamedTuple):
    query_id: str
    question: QueryRequested
    ask_time: datetime
    answer: QueryAnswered | None
    unread: bool
    problem: str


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
        """The first of them that fit in this share of the budget. Returns their ids."""
        if not questions:
            return []
        [(spent,)] = await self._database.fetch(
            "SELECT count(*) FROM questions WHERE ask_time > $1",
            self._clock.now() - 60 * self._thresholds.second,
        )
        room = max(int(self._thresholds.queries_per_minute * share) - spent, 0)
        orders = [
            in_trace(_request(q), traces.get(q.rail_reference, b"")) for q in questions[:room]
        ]
        await submit(self._store, orders)
        return [order.keys[0] for order in orders]

    async def ask_patiently(self, question: QueryRequested, excused: str | None = None) -> None:
        """Unless it was asked too recently."""
        if self._thresholds.may_ask(await self.attempts(question, excused), self._clock.now()):
            await self.ask([question])

    async def attempts(self, question: QueryRequested, excused: str | None = None) -> Attempts:
        """Those that ended in the problem `excused` do not count."""
        [row] = await self._database.fetch(
            """SELECT count(*), max(ask_time) FROM questions
               WHERE question = $1 AND problem IS DISTINCT FROM $2""",
            *(question.SerializeToString(), excused),
        )
        return Attempts(*row)

    async def get(self, query_id: str) -> Asked:
        [asked] = await self._select("query_id = $1", query_id)
        return asked

    async def unread_lists(self) -> list[Asked]:
        return await self._select("unread ORDER BY ask_time LIMIT 100")

    async def mark_read(self, query_id: str, problem: str) -> None:
        async with self._database.transaction() as db:
            await db.execute(
                "UPDATE questions SET unread = false, problem = $2 WHERE query_id = $1",
                query_id,
                problem,
            )

    async def _select(self, condition: str, *arguments: object) -> list[Asked]:
        rows = await self._database.fetch(f"SELECT * FROM questions WHERE {condition}", *arguments)
        return [
            Asked(key, QueryRequested.FromString(question), time, _parse(answer), *rest)
            for key, question, time, answer, *rest in rows
        ]


async def save_answer(db: Connection, answer: QueryAnswered) -> None:
    """A repeat changes nothing, unless all that came before it was a refusal."""
    asked = await db.fetchval(
        """UPDATE questions SET answer = $2, unread = $3, problem = $4
           WHERE query_id = $1 AND (answer IS NULL OR problem <> '') RETURNING question""",
        answer.query_id,
        answer.SerializeToString(),
        answer.HasField("entry_list"),
        f"the SPI refused the query: {answer.refusal}" if answer.HasField("refusal") else "",
    )
    if asked is not None and answer.HasField("balance"):
        day, balance = QueryRequested.FromString(asked).balance.date, answer.balance
        # A day that was closed without the balance at one of its ends is closed again.
        await db.execute(
            """WITH added AS (
                   INSERT INTO balances (balance_time, total_cents, available_cents)
                   VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING balance_time)
               UPDATE days SET closed = false FROM added
               WHERE closed AND NOT from_file AND day BETWEEN $4 AND $4::date + 1""",
            end_of(date.fromisoformat(day)) if day else balance.balance_time.ToDatetime(UTC),
            balance.available_cents + balance.blocked_cents,
            balance.available_cents,
            date.fromisoformat(day) if day else None,
        )


def _request(question: QueryRequested) -> CaseCommand:
    key = derive_id("query", uuid4().hex)
    return own(key, "question", lambda cases: cases.record(key, question))


def _parse(answer: bytes | None) -> QueryAnswered | None:
    return QueryAnswered.FromString(answer) if answer else None
