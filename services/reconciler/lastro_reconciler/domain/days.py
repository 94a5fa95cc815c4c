"""Balances, and the close of a day."""

from datetime import date, datetime, timedelta

from lastro.brasilia import accounting_date, end_of, start_of
from lastro.errors import InvalidRequest
from lastro.ids import derive_id
from lastro.reconciler.v1 import facts_pb2 as facts
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.domain.case import CaseCommand, CaseUnitOfWork, internal_command
from lastro_reconciler.domain.periods import Period

MAX_FILE_DAYS = 400


def file_period(first: date, last: date, cut_off_time: datetime, now: datetime) -> Period:
    """The period whose postings a file must list."""
    if last - first >= timedelta(days=MAX_FILE_DAYS):
        raise InvalidRequest(
            f"the file runs from {first} to {last}, and the limit is {MAX_FILE_DAYS} days"
        )
    # A file cannot have been written before its own last day began.
    earliest_cut_off_time = start_of(min(last, accounting_date(now)))
    cut_off_time = max(cut_off_time, earliest_cut_off_time)
    return Period(start_of(first), min(cut_off_time, now, end_of(last)))


def imbalance(balance: pb.Balance, reference: str) -> pb.Difference | None:
    if not balance.difference_cents:
        return None
    return pb.Difference(
        kind=pb.BREAK_KIND_BALANCE,
        counterparty=balance.counterparty,
        reference=reference,
        our_cents=balance.their_cents - balance.difference_cents,
        their_cents=balance.their_cents,
    )


def day_key(counterparty: int, day: str) -> str:
    return derive_id("day", str(counterparty), day)


def close(day: pb.Day, unique_cause: str) -> CaseCommand:
    """A day that has closed is closed again only if its figures have changed."""
    key = day_key(day.counterparty, day.date)

    def decide(unit: CaseUnitOfWork) -> None:
        before = unit[key].day
        if before is None or _figures(before) != _figures(day):
            closed = facts.DayClosed(day=day)
            closed.day.close_time.FromDatetime(unit.now)
            unit.record(key, closed)

    return internal_command(key, unique_cause, decide)


def _figures(day: pb.Day) -> tuple[pb.Totals, pb.Totals, pb.Balance]:
    return day.theirs, day.ours, day.balance
