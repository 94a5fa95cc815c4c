"""An account's Pix limits, and how much of them it has used. Its key is the account's id."""

from datetime import UTC, datetime

from google.protobuf.message import Message
from msgspec import Struct
from msgspec.structs import replace

from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1.resources_pb2 import PixLimits
from lastro_payments.domain.rules import PaymentRules


class Allowance(Struct, frozen=True, tag=True):
    chosen: facts.PixLimitsSet | None = None
    """None while the account has the bank's default limits."""
    day: int = 0
    """The last day in which it sent anything, as `date.toordinal` numbers it."""
    day_cents: int = 0
    night: int = 0
    """The same for the last night, numbered by the day on which it began."""
    night_cents: int = 0

    def limits(self, now: datetime, rules: PaymentRules) -> PixLimits:
        if self.chosen is None:
            return rules.limits
        if now < self.chosen.raise_time.ToDatetime(UTC):
            return self.chosen.limits
        return self.chosen.requested_limits

    def used(self, day: int, night: int) -> tuple[int, int]:
        """The cents sent in this day, and in this night."""
        return (
            self.day_cents if day == self.day else 0,
            self.night_cents if night == self.night else 0,
        )


def evolve(allowance: Allowance, fact: Message) -> Allowance:
    if isinstance(fact, facts.PixLimitsSet):
        return replace(allowance, chosen=fact)
    if isinstance(fact, facts.AllowanceUsed):
        today_cents, tonight_cents = allowance.used(fact.day, fact.night)
        # What is given back to a period that has ended changes nothing.
        if fact.day >= allowance.day:
            cents = max(today_cents + fact.amount_cents, 0)
            allowance = replace(allowance, day=fact.day, day_cents=cents)
        if fact.night and fact.night >= allowance.night:
            cents = max(tonight_cents + fact.amount_cents, 0)
            allowance = replace(allowance, night=fact.night, night_cents=cents)
    return allowance
