"""Comparing today's Conta PI afresh and up to now, because a caller asked.

Any replica can do it. It only asks the questions, and watches the database while the leader reads
the answers.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from lastro.brasilia import accounting_date
from lastro.reconciler.v1.facts_pb2 import QueryRequested
from lastro.reconciler.v1.reconciler_pb2 import RunReconciliationResponse as Step
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_PIX
from lastro_reconciler.domain.periods import Period, day_around
from lastro_reconciler.domain.questions import for_balance, for_list
from lastro_reconciler.domain.thresholds import Thresholds
from lastro_reconciler.store import balances, entry_lists, freshness, matching
from lastro_reconciler.store.entry_lists import OVERTAKEN
from lastro_reconciler.store.questions import AskedQuestion, Questions
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database
from lastro_runtime.scheduling.polling import poll_until

_STEP_TIMEOUT_SECONDS = 30

T = TypeVar("T")


class _GaveUp(Exception):
    """Its text says why."""


class ContaPiRun:
    def __init__(
        self, database: Database, questions: Questions, thresholds: Thresholds, clock: Clock
    ) -> None:
        self._database = database
        self._questions = questions
        self._thresholds = thresholds
        self._clock = clock

    async def steps(self) -> AsyncIterator[Step]:
        """If it fails, the last one has a `problem`."""
        try:
            async for step in self._steps():
                yield Step(step=step)
        except _GaveUp as error:
            yield Step(problem=str(error))

    async def _steps(self) -> AsyncIterator[str]:
        yield "asking for the Conta PI's balance"
        answer = (await self._answer_to(for_balance())).answer
        if answer is None or not answer.HasField("balance"):
            raise _GaveUp("the SPI answered another question")
        end = answer.balance.balance_time.ToDatetime(UTC)
        seconds = (end - self._thresholds.listed_until(self._clock.now())).total_seconds()
        yield f"waiting {max(seconds, 0):.0f} s, which is how long an entry list may lag"
        await asyncio.sleep(seconds)
        await _until(partial(self._is_copied, end), "the ledger or payments is not answering")

        today = day_around(end)
        while (reached := await self._compared_until()) < today.start:
            day = accounting_date(reached)
            yield f"comparing {day}"
            await _until(partial(self._has_passed, reached), f"{day} could not be compared")
        await _until(partial(self._has_balance, today.start), "today's opening balance is unknown")
        yield "comparing today's entry list with the ledger"
        # If the leader compares a later list meanwhile, this one is asked for again, up to there.
        while (reached := await self._compared_until()) < today.end:
            asked = await self._answer_to(for_list(Period(today.start, max(end, reached))))
            if asked.problem != OVERTAKEN:
                break

    async def _answer_to(self, question: QueryRequested) -> AskedQuestion:
        ask = partial(self._questions.ask, [question])
        (query_id,) = await _until(ask, "the query budget is spent")
        await _until(partial(self._is_answered, query_id), "the SPI did not answer")
        await _until(
            partial(self._is_read, query_id), "the entry list was not read", matching.LONG_SECONDS
        )
        asked = await self._questions.get(query_id)
        if asked.problem not in ("", OVERTAKEN):
            raise _GaveUp(asked.problem)
        return asked

    async def _is_answered(self, query_id: str) -> bool:
        return (await self._questions.get(query_id)).answer is not None

    async def _is_read(self, query_id: str) -> bool:
        return not (await self._questions.get(query_id)).unread

    async def _is_copied(self, time: datetime) -> bool:
        return await freshness.complete_time(self._database, COUNTERPARTY_PIX) >= time

    async def _has_balance(self, time: datetime) -> bool:
        return not await balances.unknown_times(self._database, [time])

    async def _has_passed(self, time: datetime) -> bool:
        return await self._compared_until() > time

    async def _compared_until(self) -> datetime:
        return (await entry_lists.read_progress(self._database, self._clock.now())).compared_until


async def _until(
    check: Callable[[], Awaitable[T]], problem: str, timeout_seconds: float = _STEP_TIMEOUT_SECONDS
) -> T:
    if result := await poll_until(check, timeout_seconds):
        return result
    raise _GaveUp(problem)
