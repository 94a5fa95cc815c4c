"""Following the Conta PI: a balance, then the entries since the last one, and so on for ever.

Every list runs from one balance to another, so its entries must add up to their difference.
"""

from datetime import UTC, datetime, timedelta

import structlog

from lastro.brasilia import accounting_date, start_of
from lastro.reconciler.v1.facts_pb2 import QueryRequested
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_PIX
from lastro_rails.errors import Malformed
from lastro_rails.http import RequestFailed
from lastro_reconciler.adapters.downloads import Downloads
from lastro_reconciler.domain.periods import Period, day_around
from lastro_reconciler.domain.questions import for_balance, for_balance_at, for_list
from lastro_reconciler.domain.thresholds import Thresholds
from lastro_reconciler.store import balances, entry_lists, freshness
from lastro_reconciler.store.questions import KEPT, Asked, Questions
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import EPOCH

OVERTAKEN = "a later list had been compared first"

logger = structlog.get_logger()


class ContaPi:
    def __init__(
        self,
        database: Database,
        questions: Questions,
        downloads: Downloads,
        thresholds: Thresholds,
        clock: Clock,
    ) -> None:
        self._database = database
        self._questions = questions
        self._downloads = downloads
        self._thresholds = thresholds
        self._clock = clock
        self._reread_time = clock.now()

    async def step(self) -> None:
        for asked in await self._questions.unread_lists():
            await self._questions.mark_read(asked.query_id, await self._read(asked))
        # Until the ledger has been copied, not even the first day of our books is known.
        complete_time = await freshness.complete_time(self._database, COUNTERPARTY_PIX)
        if complete_time > EPOCH:
            if question := await self._next_question(complete_time):
                # A doubt may have had this list before its turn. That is no reason to back off.
                await self._questions.ask_patiently(question, excused=OVERTAKEN)
            await self._keep_the_balance_fresh()

    async def ask_for_closings(self) -> None:
        """The tables can hold days that were compared before their closing balance was known."""
        for midnight in await balances.unknown_closings(self._database):
            await self._questions.ask_patiently(for_balance_at(midnight))

    async def reread_short_days(self) -> None:
        """Ever less often, and not for ever: a list is large, and its difference may be real."""
        now = self._clock.now()
        first_day = accounting_date(now - KEPT) + timedelta(days=1)
        for day in await entry_lists.short_days(self._database, first_day):
            question = for_list(day_around(start_of(day)))
            attempts = await self._questions.attempts(question)
            if attempts.have_rested(now, self._thresholds.interval, most=KEPT):
                await self._questions.ask([question])

    async def _next_question(self, complete_time: datetime) -> QueryRequested | None:
        now = self._clock.now()
        limit = min(self._thresholds.listed_until(now), complete_time)
        reached, adds_up = await entry_lists.frontier(self._database, now)
        day = day_around(reached)
        midnights = day if day.end <= limit else [day.start]
        if unknown := await balances.unknown(self._database, midnights):
            return for_balance_at(unknown[0])
        if day.end <= limit:
            return for_list(day)
        last = await balances.conta_pi(self._database, by=limit)
        if last is None or last.balance_time <= reached:
            return None
        if not adds_up and now >= self._reread_time:  # A list may have lagged more than it should.
            self._reread_time = now + 10 * self._thresholds.interval
            reached = day.start
        return for_list(Period(reached, last.balance_time))

    async def _keep_the_balance_fresh(self) -> None:
        """The longer the SPI has been silent, the less often it is asked."""
        now, last = self._clock.now(), await balances.conta_pi(self._database)
        silence = now - last.balance_time if last else timedelta()
        pause = max(self._thresholds.interval, min(silence / 4, 4 * self._thresholds.interval))
        _, ask_time = await self._questions.attempts(for_balance())
        if ask_time is None or now >= ask_time + pause:
            await self._questions.ask([for_balance()])

    async def _read(self, asked: Asked) -> str:
        """Returns what kept the list from being compared, if anything did."""
        answer, wanted = asked.answer, asked.question.entry_list
        if answer is None or not asked.question.HasField("entry_list"):
            return "the SPI answered another question"
        period = Period(wanted.start_time.ToDatetime(UTC), wanted.end_time.ToDatetime(UTC))
        hashes = answer.entry_list.file_hash, answer.message.hash
        listed = entry_lists.EntryList(asked.query_id, period, asked.ask_time, *hashes)
        try:
            async with self._downloads.open(answer.entry_list) as csv:
                return "" if await entry_lists.read(self._database, listed, csv) else OVERTAKEN
        except (Malformed, RequestFailed) as error:
            logger.warning("an entry list was set aside", query_id=asked.query_id, error=str(error))
            return str(error)
