"""What to ask the SPI about payments in doubt, and when."""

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
"""The SPI decides an immediate Pix within this time."""


class Plan(NamedTuple):
    references: list[str]
    """To ask about one by one."""
    periods: list[Period]
    """To ask for the entry lists of."""


def plan(doubts: Sequence[Doubt], thresholds: Thresholds, now: datetime) -> Plan:
    """A single query is answered sooner. A list answers for many, and alone can prove absence."""
    pix = [doubt for doubt in doubts if doubt.counterparty == COUNTERPARTY_PIX]
    closed = [doubt for doubt in pix if doubt.window.end <= now]
    lists_replace_queries = len(closed) > SINGLE_QUERIES_WORTH_A_LIST

    references = []
    for doubt in pix:
        # Lists have not been enough for an escalated payment, so it still gets its own query.
        if lists_replace_queries and doubt.window.end <= now and not doubt.escalated:
            continue
        if _is_worth_asking(doubt, thresholds, now) and thresholds.may_ask(doubt.attempts, now):
            references.append(doubt.reference)

    listable = merge(
        doubt.list_period
        for doubt in closed
        if doubt.list_period and doubt.list_period.end <= thresholds.listed_until(now) - doubt.skew
    )
    return Plan(references, [piece for period in listable for piece in period.by_day()])


def needs_a_person(doubt: Doubt, thresholds: Thresholds, now: datetime) -> bool:
    """Whether to escalate it to operators. Never while it can still settle."""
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


def _is_worth_asking(doubt: Doubt, thresholds: Thresholds, now: datetime) -> bool:
    """Once its window has closed, or it has been in doubt for the SPI's time limit.

    The window of a return or a scheduled Pix lasts twelve hours, but the SPI usually decides early.
    """
    return now >= min(doubt.window.end, doubt.doubt_time + SCHEME_LIMIT_SECONDS * thresholds.second)
