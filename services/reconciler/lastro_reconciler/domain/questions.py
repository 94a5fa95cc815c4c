"""What to ask the SPI."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from lastro.brasilia import accounting_date
from lastro.reconciler.v1.facts_pb2 import QueryRequested
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_PIX
from lastro_reconciler.domain.evidence import Doubt
from lastro_reconciler.domain.periods import Period, merge
from lastro_reconciler.domain.thresholds import Thresholds

SINGLE_QUERIES_WORTH_A_LIST = 10
SCHEME_LIMIT_SECONDS = 40


class Plan(NamedTuple):
    references: list[str]
    """To ask about one by one."""
    periods: list[Period]
    """To ask for the entry lists of."""


def plan(doubts: Sequence[Doubt], thresholds: Thresholds, now: datetime) -> Plan:
    """A single query is answered sooner. A list answers for many, and alone can prove absence."""
    asked = [each for each in doubts if each.counterparty == COUNTERPARTY_PIX]
    closed = [each for each in asked if each.window.end <= now]
    crowded = len(closed) > SINGLE_QUERIES_WORTH_A_LIST
    references = [
        each.reference
        for each in asked
        if _past_the_limit(each, thresholds, now) and thresholds.may_ask(each.attempts, now)
        # Where lists have not been enough, even one of a crowd gets its own query.
        if not (crowded and each.window.end <= now and not each.escalated)
    ]
    ripe = merge(
        each.bracket
        for each in closed
        if each.bracket and each.bracket.end <= thresholds.listed_until(now) - each.skew
    )
    return Plan(references, [piece for period in ripe for piece in period.by_day()])


def needs_a_person(doubt: Doubt, thresholds: Thresholds, now: datetime) -> bool:
    """Never while it can still settle."""
    return now >= max(doubt.window.end, doubt.doubt_time) + thresholds.escalate_after


def for_entry(reference: str) -> QueryRequested:
    return QueryRequested(rail_reference=reference)


def for_list(period: Period) -> QueryRequested:
    wanted = QueryRequested.EntryList(start_time=period.start, end_time=period.end)
    return QueryRequested(entry_list=wanted)


def for_balance(day: date | None = None) -> QueryRequested:
    """Now, or at the end of an earlier day."""
    return QueryRequested(balance=QueryRequested.Balance(date=day.isoformat() if day else ""))


def for_balance_at(midnight: datetime) -> QueryRequested:
    return for_balance(accounting_date(midnight - timedelta(seconds=1)))


def _past_the_limit(doubt: Doubt, thresholds: Thresholds, now: datetime) -> bool:
    """A window of twelve hours is not waited out: the SPI has usually decided long before."""
    return now >= min(doubt.window.end, doubt.doubt_time + SCHEME_LIMIT_SECONDS * thresholds.second)
