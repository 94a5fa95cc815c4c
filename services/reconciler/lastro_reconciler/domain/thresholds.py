"""The reconciler's margins and its patience."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from lastro_reconciler.settings import ReconcilerSettings


class Attempts(NamedTuple):
    """How often one question has been asked."""

    total: int = 0
    last_time: datetime | None = None

    def have_rested(self, now: datetime, unit: timedelta, most: timedelta) -> bool:
        """For a pause of `unit`, doubled by each attempt, up to `most`."""
        pause = min(unit * (1 << min(self.total, 20)), most)
        return self.last_time is None or now >= self.last_time + pause


@dataclass(frozen=True)
class Thresholds:
    interval: timedelta
    skew: timedelta
    list_lag: timedelta
    stray_after: timedelta
    suspense_after: timedelta
    missing_file_after: timedelta
    escalate_after: timedelta
    second: timedelta
    """Shorter than a real one against a fast sandbox."""
    queries_per_minute: int
    low_cents: int

    @classmethod
    def of(cls, settings: ReconcilerSettings) -> Self:
        second = timedelta(seconds=settings.time_scale)
        return cls(
            interval=settings.compare_interval_seconds * second,
            skew=settings.clock_skew_seconds * second,
            list_lag=settings.entry_list_lag_seconds * second,
            stray_after=settings.stray_after_seconds * second,
            suspense_after=settings.suspense_after_seconds * second,
            missing_file_after=settings.missing_file_after_seconds * second,
            escalate_after=settings.escalate_after_seconds * second,
            second=second,
            queries_per_minute=settings.queries_per_minute,
            low_cents=settings.conta_pi_low_cents,
        )

    @property
    def steady_after(self) -> timedelta:
        """How long no skew past the margin must be measured, before absence counts again."""
        return 120 * self.second

    def may_ask(self, attempts: Attempts, now: datetime) -> bool:
        """At once, then after 10 s, 20 s, 40 s, and so on up to ten minutes."""
        return attempts.have_rested(now, 5 * self.second, 600 * self.second)

    def listed_until(self, now: datetime) -> datetime:
        """An entry list asked for now has everything that settled before this."""
        return now - self.list_lag - self.skew
