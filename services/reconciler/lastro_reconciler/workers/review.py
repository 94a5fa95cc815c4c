"""From what the comparisons left to breaks: raising the new ones, and closing the explained."""

import asyncio
from collections.abc import Mapping
from datetime import date, timedelta
from uuid import uuid4

from lastro.brasilia import end_of
from lastro.ids import partition_of
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.domain import days
from lastro_reconciler.domain.breaks import break_id, is_news, report, resolve_by_adjustment
from lastro_reconciler.domain.case import Case
from lastro_reconciler.domain.matching import MatchStatus, judge
from lastro_reconciler.domain.thresholds import Thresholds
from lastro_reconciler.store import (
    balances,
    breaks,
    cleanup,
    freshness,
    internal_checks,
    missing_files,
    review_queue,
)
from lastro_reconciler.store.log import submit
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database
from lastro_runtime.eventstore.records import Head
from lastro_runtime.eventstore.store import EventStore

Findings = Mapping[str, pb.Difference | None]
Heads = Mapping[int, Head]
"""The end of the log, read before the evidence: other replicas review at the same time."""


class Review:
    def __init__(
        self, store: EventStore[Case], database: Database, thresholds: Thresholds, clock: Clock
    ) -> None:
        self._store = store
        self._database = database
        self._thresholds = thresholds
        self._clock = clock
        self._turn = asyncio.Lock()

    async def run(self) -> None:
        database = self._database
        async with self._turn:
            # Listed first, so that a day closes only once its items have been judged.
            whole_days = await balances.days_to_close(database)
            for counterparty in pb.COUNTERPARTY_PIX, pb.COUNTERPARTY_CARD, pb.COUNTERPARTY_BOLETO:
                await self._judge_items(counterparty)
            await cleanup.tidy(database, self._clock.now())
            await self._report_strays()
            for counterparty in missing_files.BY_FILE:
                await self._report_missing_files(counterparty)
            for key in await breaks.made_up_by_adjustments(database):
                posting_ids = await breaks.adjustment_ids(database, key)
                await submit(self._store, [resolve_by_adjustment(key, posting_ids)])

            heads = await self._store.read_heads()
            latest = {each.counterparty: each for each in await balances.latest(database)}
            await self._report(
                {break_id("balance", k): days.imbalance(v, "balance") for k, v in latest.items()},
                heads,
            )
            for counterparty, day, file_hash in whole_days:
                await self._close(latest[counterparty], day, heads)
                await balances.mark_closed(database, counterparty, day, file_hash)

    async def _judge_items(self, counterparty: pb.Counterparty.ValueType) -> None:
        after, heads = "", await self._store.read_heads()
        while page := await review_queue.page(
            self._database, counterparty, after, self._thresholds.skew
        ):
            findings, judged = {}, {}
            for suspect in page:
                verdicts = [(judge(tally), tally) for tally in suspect.tallies]
                differences = (
                    pb.Difference(
                        kind=kind,
                        counterparty=counterparty,
                        reference=suspect.reference,
                        our_cents=tally.our_cents,
                        their_cents=tally.their_cents,
                        payment_id=suspect.payment_id,
                        account_id=suspect.account_id,
                    )
                    for kind, tally in verdicts
                    if not isinstance(kind, MatchStatus)
                )
                key = break_id(counterparty, suspect.reference)
                findings[key] = next(differences, None)
                if all(kind is not MatchStatus.IN_FLIGHT for kind, _ in verdicts):
                    judged[key] = suspect
            unchanged = await self._report(findings, heads)
            # An open break stays a suspect, so that it is judged again whoever closes it.
            done = [
                suspect
                for key, suspect in judged.items()
                if findings[key] is None or unchanged.get(key) == pb.BREAK_STATE_RESOLVED
            ]
            await review_queue.clear(self._database, counterparty, done)
            after = page[-1].reference

    async def _report_strays(self) -> None:
        while True:
            heads = await self._store.read_heads()
            news = await internal_checks.news(self._database, self._thresholds, self._clock.now())
            if not news or len(await self._report(news, heads)) == len(news):
                return

    async def _report_missing_files(self, counterparty: pb.Counterparty.ValueType) -> None:
        database, heads = self._database, await self._store.read_heads()
        complete_time = await freshness.complete_time(database, counterparty)
        reported = await missing_files.reported_cents(database, counterparty)
        found: dict[date, pb.Difference | None] = dict.fromkeys(reported)
        for gap in await missing_files.gaps(database, counterparty):
            patience = timedelta() if gap.skipped else self._thresholds.missing_file_after
            if gap.day in reported:  # A past day's postings do not change.
                cents = reported[gap.day]
            elif complete_time >= end_of(gap.day) + patience:
                cents = await missing_files.posted_cents(database, counterparty, gap.day)
            else:
                continue
            found[gap.day] = pb.Difference(
                kind=pb.BREAK_KIND_MISSING_FILE,
                counterparty=counterparty,
                reference=gap.day.isoformat(),
                our_cents=cents,
            )
        await self._report(
            {break_id("missing file", counterparty, day): each for day, each in found.items()},
            heads,
        )

    async def _close(self, latest: pb.Balance, day: date, heads: Heads) -> None:
        if (found := await balances.read_day(self._database, latest.counterparty, day)) is None:
            return
        # The running balance has its own break. This one is for a closing balance alone in error.
        if latest.counterparty == pb.COUNTERPARTY_PIX:
            alone = found.balance.difference_cents != latest.difference_cents
            difference = days.imbalance(found.balance, found.date) if alone else None
            await self._report({break_id("balance", latest.counterparty, day): difference}, heads)
            found = await balances.read_day(self._database, latest.counterparty, day) or found
        await submit(self._store, [days.close(found, uuid4().hex)])

    async def _report(self, findings: Findings, heads: Heads) -> dict[str, int]:
        """Returns the state of each break for which it was no news."""
        known, occasion = await breaks.standing(self._database, findings.keys()), uuid4().hex
        orders, unchanged = [], {}
        for key, found in findings.items():
            state, difference = known.get(key, (pb.BREAK_STATE_UNSPECIFIED, None))
            if is_news(found, state, difference):
                orders.append(report(key, found, heads[partition_of(key)].position, occasion))
            else:
                unchanged[key] = state
        await submit(self._store, orders)
        return unchanged
