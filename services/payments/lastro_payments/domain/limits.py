"""How much an account may send by Pix.

Each payment is counted on the account's own key, in the commit that starts the payment, so two
payments can never both use the last of a limit.
"""

from datetime import datetime, timedelta

from lastro.brasilia import BRASILIA
from lastro.payments.errors import PixLimitExceeded
from lastro.payments.v1 import facts_pb2 as facts
from lastro_payments.domain.aggregates.allowance import Allowance
from lastro_payments.domain.model import PaymentsUnitOfWork
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.rules import LIMIT_RAISE_DELAY, PaymentRules

_NIGHT_END_HOUR = 6
_NO_NIGHT = 0
_CPF_LENGTH = 11
_LIMIT_FIELDS = ("per_payment_cents", "daily_cents", "night_cents")


def periods(moment: datetime, rules: PaymentRules) -> tuple[int, int]:
    """The day of a moment, and the day on which its night began, or `_NO_NIGHT` in daytime."""
    local = moment.astimezone(BRASILIA)
    if _NIGHT_END_HOUR <= local.hour < rules.night_start_hour:
        return local.toordinal(), _NO_NIGHT
    return local.toordinal(), (local - timedelta(hours=_NIGHT_END_HOUR)).toordinal()


def require_within_payment_limit(
    unit: PaymentsUnitOfWork, payment: Payment, rules: PaymentRules
) -> None:
    limit = _allowance(unit, payment.account_id).limits(unit.now, rules).per_payment_cents
    if payment.amount_cents > limit:
        raise PixLimitExceeded(
            f"over the per-payment Pix limit of {limit} cents",
            limit="per-payment",
            available_cents=limit,
        )


def check_and_count(
    unit: PaymentsUnitOfWork, payment: Payment, rules: PaymentRules
) -> facts.AllowanceUsed:
    """Returns the fact that counts the payment, for the caller to record on the account's key."""
    require_within_payment_limit(unit, payment, rules)
    allowance = _allowance(unit, payment.account_id)
    limits = allowance.limits(unit.now, rules)
    day, night = _periods_that_count(payment, unit.now, rules)
    today_cents, tonight_cents = allowance.used(day, night)
    left_today_cents = limits.daily_cents - today_cents
    if payment.amount_cents > left_today_cents:
        raise PixLimitExceeded(limit="daily", available_cents=max(left_today_cents, 0))
    left_tonight_cents = limits.night_cents - tonight_cents
    if night != _NO_NIGHT and payment.amount_cents > left_tonight_cents:
        raise PixLimitExceeded(limit="night", available_cents=max(left_tonight_cents, 0))
    return facts.AllowanceUsed(amount_cents=payment.amount_cents, day=day, night=night)


def give_back(unit: PaymentsUnitOfWork, payment: Payment, rules: PaymentRules) -> None:
    """A payment that failed stops counting."""
    day, night = _periods_that_count(payment, payment.start_time, rules)
    freed = facts.AllowanceUsed(amount_cents=-payment.amount_cents, day=day, night=night)
    unit.record(payment.account_id, freed)


def choose(
    unit: PaymentsUnitOfWork, account_id: str, asked: dict[str, int], rules: PaymentRules
) -> None:
    """Sets the limits named in `asked`. A decrease applies at once, and an increase later.

    Whoever has taken over a phone must not be able to raise a limit and use it at once.
    """
    allowance = _allowance(unit, account_id)
    current = allowance.limits(unit.now, rules)
    earlier = allowance.chosen or facts.PixLimitsSet(requested_limits=current)
    fact = facts.PixLimitsSet(raise_time=earlier.raise_time)
    for name in _LIMIT_FIELDS:
        earlier_cents = getattr(earlier.requested_limits, name)
        wanted_cents = asked.get(name, earlier_cents)
        setattr(fact.requested_limits, name, wanted_cents)
        setattr(fact.limits, name, min(wanted_cents, getattr(current, name)))
        if wanted_cents > earlier_cents:
            fact.raise_time.FromDatetime(unit.now + LIMIT_RAISE_DELAY)
    if fact.limits == fact.requested_limits:
        fact.ClearField("raise_time")
    unit.record(account_id, fact)


def _allowance(unit: PaymentsUnitOfWork, account_id: str) -> Allowance:
    state = unit[account_id]
    return state if isinstance(state, Allowance) else Allowance()


def _periods_that_count(payment: Payment, moment: datetime, rules: PaymentRules) -> tuple[int, int]:
    """The night limit applies only between two individuals, whose tax id is a CPF."""
    day, night = periods(moment, rules)
    parties = payment.pix.payer.holder, payment.pix.payee.holder
    if all(len(party.tax_id) == _CPF_LENGTH for party in parties):
        return day, night
    return day, _NO_NIGHT
