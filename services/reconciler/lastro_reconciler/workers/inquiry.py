"""Learning how INDETERMINATE payments ended: weighing the evidence, and asking for more."""

from collections.abc import Sequence

from lastro_reconciler.domain import outcomes
from lastro_reconciler.domain.case import Case
from lastro_reconciler.domain.evidence import Doubt, conclude
from lastro_reconciler.domain.questions import (
    for_balance_at,
    for_entry,
    for_list,
    needs_a_person,
    plan,
)
from lastro_reconciler.domain.thresholds import Thresholds
from lastro_reconciler.store import balances, doubts
from lastro_reconciler.store.log import submit
from lastro_reconciler.store.questions import Questions
from lastro_runtime.clock import Clock
from lastro_runtime.eventstore.store import EventStore

# The rest of the budget is for lists and balances, so that single queries cannot starve them.
_SINGLE_QUERIES_SHARE = 0.75


class Inquiry:
    def __init__(
        self, store: EventStore[Case], questions: Questions, thresholds: Thresholds, clock: Clock
    ) -> None:
        self._store = store
        self._questions = questions
        self._thresholds = thresholds
        self._clock = clock

    async def step(self) -> None:
        after, now = "", self._clock.now()
        while page := await doubts.load(self._store.database, after, self._thresholds.skew, now):
            await self._ask_about(await self._conclude(page))
            after = page[-1].payment_id

    async def _conclude(self, page: Sequence[Doubt]) -> list[Doubt]:
        """Returns those still in doubt."""
        commands, remaining, now = [], [], self._clock.now()
        for doubt in page:
            if resolved := conclude(doubt, self._thresholds):
                commands.append(outcomes.resolve_by_evidence(resolved, doubt.trace))
                continue
            remaining.append(doubt)
            if not doubt.escalated and needs_a_person(doubt, self._thresholds, now):
                commands.append(outcomes.escalate(doubt.payment_id, doubt.trace))
        await submit(self._store, commands)
        return remaining

    async def _ask_about(self, remaining: Sequence[Doubt]) -> None:
        references, periods = plan(remaining, self._thresholds, self._clock.now())
        for period in periods:
            # A list proves nothing without the balances at its ends, and a midnight may lack one.
            midnights = await balances.unknown_times(self._store.database, period)
            for midnight in midnights:
                await self._questions.ask_with_backoff(for_balance_at(midnight))
            if not midnights:
                await self._questions.ask_with_backoff(for_list(period))
        traces = {doubt.reference: doubt.trace for doubt in remaining}
        single_queries = [for_entry(reference) for reference in references]
        await self._questions.ask(single_queries, _SINGLE_QUERIES_SHARE, traces)
