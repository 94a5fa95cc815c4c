"""Following the Conta PI, the bank's account at the central bank.

The job asks for the balance, then for the entries since the previous balance, and starts over. Each
list runs from one balance to another, so its entries must add up to their difference. How far it
has got is all in the database, so a new leader goes on from there.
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
from lastro_reconciler.store.entry_lists import OVERTAKEN
from lastro_reconciler.store.questions import RETENTION, AskedQuestion, Questions
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import EPOCH

_COPY_WAIT_SECONDS = 3

logger = structlog.get_logger()


class ContaPiFollower:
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
        self._next_reread_time = clock.now()

    async def step(self) -> None:
        for asked in await self._questions.unread_lists():
            await self._questions.mark_read(asked.query_id, await self._read(asked))
        # Until the ledger has been copied, not even the first day of our books is known.
        complete_time = await freshness.complete_time(self._database, COUNTERPARTY_PIX)
        if complete_time > EPOCH:
            if question := await self._next_question(complete_time):
                # The inquiry may have fetched this list too early, which is no reason to back off.
                await self._questions.ask_with_backoff(question, ignored_problem=OVERTAKEN)
            await self._keep_the_balance_fresh()

    async def ask_for_closings(self) -> None:
        """Asks for the closing balance of days that an earlier release compared without one."""
        for midnight in await balances.unknown_closings(self._database):
            await self._questions.ask_with_backoff(for_balance_at(midnight))

    async def reread_incomplete_days(self) -> None:
        """Asks again for the entry list of each recent day that does not add up or lacks an item.

        It backs off and in the end stops, since a list is large and the difference may be real.
        """
        now = self._clock.now()
        first_day = accounting_date(now - RETENTION) + timedelta(days=1)
        for day in await entry_lists.find_incomplete_days(self._database, first_day):
            question = for_list(day_around(start_of(day)))
            attempts = await self._questions.attempts(question)
            if attempts.backoff_has_passed(now, self._thresholds.interval, longest=RETENTION):
                await self._questions.ask([question])

    async def _next_question(self, complete_time: datetime) -> QueryRequested | None:
        now = self._clock.now()
        comparable_until = min(self._thresholds.listed_until(now), complete_time)
        progress = await entry_lists.read_progress(self._database, now)
        day = day_around(progress.compared_until)
        day_is_over = day.end <= comparable_until

        midnights = [day.start, day.end] if day_is_over else [day.start]
        if unknown := await balances.unknown_times(self._database, midnights):
            return for_balance_at(unknown[0])
        if day_is_over:
            return for_list(day)

        last = await balances.read_conta_pi(self._database, by=comparable_until)
        if last is None or last.balance_time <= progress.compared_until:
            return None
        if not progress.adds_up and now >= self._next_reread_time:
            # An earlier list may have lagged more than it should, so today is read from its start.
            self._next_reread_time = now + 10 * self._thresholds.interval
            return for_list(Period(day.start, last.balance_time))
        return for_list(Period(progress.compared_until, last.balance_time))

    async def _keep_the_balance_fresh(self) -> None:
        """The longer the SPI has been silent, the less often it is asked."""
        now = self._clock.now()
        last = await balances.read_conta_pi(self._database)
        silence = now - last.balance_time if last else timedelta()
        pause = max(self._thresholds.interval, min(silence / 4, 4 * self._thresholds.interval))
        ask_time = (await self._questions.attempts(for_balance())).last_time
        if ask_time is None or now >= ask_time + pause:
            await self._questions.ask([for_balance()])

    async def _read(self, asked: AskedQuestion) -> str:
        """Returns what kept the list from being compared, if anything did."""
        answer, wanted = asked.answer, asked.question.entry_list
        if answer is None or not asked.question.HasField("entry_list"):
            return "the SPI answered another question"
        period = Period(wanted.start_time.ToDatetime(UTC), wanted.end_time.ToDatetime(UTC))
        entry_list = entry_lists.EntryList(
            query_id=asked.query_id,
            period=period,
            ask_time=asked.ask_time,
            file_hash=answer.entry_list.file_hash,
            message_hash=answer.message.hash,
        )
        # Until every partition is copied past the list's end, it can prove nothing absent.
        await freshness.wait_until(self._database, COUNTERPARTY_PIX, period.end, _COPY_WAIT_SECONDS)
        try:
            async with self._downloads.open(answer.entry_list) as csv:
                was_compared = await entry_lists.read(self._database, entry_list, csv)
        except (Malformed, RequestFailed) as error:
            logger.warning("an entry list was set aside", query_id=asked.query_id, error=str(error))
            return str(error)
        return "" if was_compared else OVERTAKEN
