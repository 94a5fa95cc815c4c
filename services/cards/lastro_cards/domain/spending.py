"""Amounts that count for a day and for its month, in Brasília."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from msgspec import Struct

from lastro.brasilia import accounting_date


@lru_cache(maxsize=256)  # A whole batch shares one time.
def day_of(moment: datetime) -> str:
    """YYYY-MM-DD."""
    return accounting_date(moment).isoformat()


def month_of(day: str) -> str:
    """YYYY-MM, from YYYY-MM-DD."""
    return day[:7]


class Spending(Struct, frozen=True, array_like=True):
    """What counts against the limits, on the latest day of use and in its month."""

    day: str = ""
    day_cents: int = 0
    month_cents: int = 0

    def on(self, day: str) -> "Spending":
        """As it stands on that day: a new day, and a new month, start from zero."""
        if day <= self.day:
            return self
        return Spending(day, 0, self.month_cents if month_of(day) == month_of(self.day) else 0)

    def add(self, day: str, cents: int) -> "Spending":
        """Negative `cents` give back. Giving back to an earlier day frees nothing of today's."""
        latest = self.on(day)
        day_cents = latest.day_cents + (cents if day == latest.day else 0)
        month_cents = latest.month_cents + (cents if month_of(day) == month_of(latest.day) else 0)
        return Spending(latest.day, day_cents, month_cents)


def total_on(day: str, spendings: Iterable[Spending]) -> Spending:
    spent = [each.on(day) for each in spendings]
    return Spending(
        day, sum(each.day_cents for each in spent), sum(each.month_cents for each in spent)
    )
