"""How much an account may send. It is counted on the account's own key, so nothing races."""

from datetime import UTC, datetime, timedelta
from typing import Any

from google.protobuf.message import Message
from msgspec import Struct
from msgspec.structs import replace

from lastro.brasilia import BRASILIA
from lastro.payments.errors import PixLimitExceeded
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1.resources_pb2 import PixLimits
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.rules import LIMIT_RAISE_DELAY, PaymentRules
from lastro_runtime.domain import UnitOfWork

_NIGHT_END_HOUR = 6
_CPF_LENGTH = 11
_KINDS = ("per_payment_cents", "daily_cents", "night_cents")


class Allowance(Struct, frozen=True, tag=True):
    chosen: facts.PixLimitsSet | None = None
    day: int = 0
    day_cents: int = 0
    night: int = 0
    night_cents: int = 0

    def limits(self, now: datetime, rules: PaymentRules) -> PixLimits:
        if self.chosen is None:
            return rules.limits
        waiting = now < self.chosen.raise_time.ToDatetime(UTC)
        return self.chosen.limits if waiting else self.chosen.requested_limits

    def used(self, day: int, night: int) -> tuple[int, int]:
        return (
            self.day_cents if day == self.day else 0,
            self.night_cents if night == self.night else 0,
        )


def periods(moment: datetime, rules: PaymentRules) -> tuple[int, int]:
    """The day of a moment, and the day on which its night began, or zero by day."""
    local = moment.astimezone(BRASILIA)
    if _NIGHT_END_HOUR <= local.hour < rules.night_start_hour:
        return local.toordinal(), 0
    return local.toordinal(), (local - timedelta(hours=_NIGHT_END_HOUR)).toordinal()


def require_single(unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules) -> None:
    limit = _allowance(unit, payment.account_id).limits(unit.now, rules).per_payment_cents
    if payment.amount_cents > limit:
        raise PixLimitExceeded(
            f"over the per-payment Pix limit of {limit} cents",
            limit="per-payment",
            available_cents=limit,
        )


def require_room(
    unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules
) -> facts.AllowanceUsed:
    """The fact, for the account's key, that counts this payment."""
    require_single(unit, payment, rules)
    allowance = _allowance(unit, payment.account_id)
    limits = allowance.limits(unit.now, rules)
    day, night = _counted_in(payment, unit.now, rules)
    today_cents, tonight_cents = allowance.used(day, night)
    if payment.amount_cents > (left := limits.daily_cents - today_cents):
        raise PixLimitExceeded(limit="daily", available_cents=max(left, 0))
    if night and payment.amount_cents > (left := limits.night_cents - tonight_cents):
        raise PixLimitExceeded(limit="night", available_cents=max(left, 0))
    return facts.AllowanceUsed(amount_cents=payment.amount_cents, day=day, night=night)


def give_back(unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules) -> None:
    day, night = _counted_in(payment, payment.start_time, rules)
    freed = facts.AllowanceUsed(amount_cents=-payment.amount_cents, day=day, night=night)
    unit.record(payment.account_id, freed)


def choose(
    unit: UnitOfWork[Any], account_id: str, asked: dict[str, int], rules: PaymentRules
) -> None:
    """Whoever has taken over a phone must not be able to raise a limit and use it at once."""
    allowance = _allowance(unit, account_id)
    current = allowance.limits(unit.now, rules)
    earlier = allowance.chosen or facts.PixLimitsSet(requested_limits=current)
    fact = facts.PixLimitsSet(raise_time=earlier.raise_time)
    for kind in _KINDS:
        wanted = asked.get(kind, getattr(earlier.requested_limits, kind))
        setattr(fact.requested_limits, kind, wanted)
        setattr(fact.limits, kind, min(wanted, getattr(current, kind)))
        if wanted > getattr(earlier.requested_limits, kind):
            fact.raise_time.FromDatetime(unit.now + LIMIT_RAISE_DELAY)
    if fact.limits == fact.requested_limits:
        fact.ClearField("raise_time")
    unit.record(account_id, fact)


def evolve(allowance: Allowance | None, fact: Message) -> Allowance:
    allowance = allowance or Allowance()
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


def _allowance(unit: UnitOfWork[Any], account_id: str) -> Allowance:
    return unit[account_id] or Allowance()


def _counted_in(payment: Payment, moment: datetime, rules: PaymentRules) -> tuple[int, int]:
    day, night = periods(moment, rules)
    parties = payment.pix.payer.holder, payment.pix.payee.holder
    return day, night if all(len(party.tax_id) == _CPF_LENGTH for party in parties) else 0
