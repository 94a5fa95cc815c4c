"""A purchase: what the facts under one retrieval reference number add up to.

The card network gives that number to all the messages of a purchase. A *reference* here names one
of those messages. In a *stand-in*, the network answers an authorization itself because the bank
did not, and then sends an advice that says what it answered.
"""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import ceil
from typing import TypeVar

from google.protobuf.message import Message
from msgspec import Struct
from msgspec.structs import replace

from lastro.cards.references import STAND_IN_MARK, split_hold_reference
from lastro.cards.v1 import facts_pb2 as facts
from lastro.cards.v1.resources_pb2 import DECLINE_REASON_DECLINED_BY_NETWORK
from lastro_cards.domain.spending import day_of
from lastro_runtime.domain import Record, Summarizer

MAX_OPEN_AUTHORIZATIONS = 1000
_MAX_REMEMBERED = 1000
"""How many reversals and advices a purchase remembers, so that its size is bounded.

An authorization that arrives after its reversal was forgotten is held, and then expires.
"""

Value = TypeVar("Value")


class Authorization(Struct, frozen=True, array_like=True):
    attempt: facts.AuthorizationAttempted
    day: str
    """The day whose limit it counts against."""
    open_cents: int
    """What is still held or, before approval, what is being asked for."""
    used_cents: int = 0
    """What captures have taken from it."""
    approved: bool = False

    def hold_parts(self, amount_cents: int) -> list[facts.HoldPart]:
        """That much of its hold, as facts list it: one part, or none if the amount is zero."""
        if amount_cents <= 0:
            return []
        reference = self.attempt.hold_reference
        return [
            facts.HoldPart(
                hold_reference=reference, amount_cents=amount_cents, accounting_date=self.day
            )
        ]


class Remainder(Struct, frozen=True, array_like=True):
    """What a reversal leaves of an authorization: in reais, or else in the purchase's currency."""

    cents: int = 0
    transaction_amount: int = 0

    def cents_of(self, attempt: facts.AuthorizationAttempted) -> int:
        """At the authorization's own rate, rounded up. With no rate, all of it stays held."""
        if not self.transaction_amount:
            return self.cents
        if not attempt.transaction_amount:
            return attempt.amount_cents
        rate = Fraction(attempt.amount_cents, attempt.transaction_amount)
        return ceil(self.transaction_amount * rate)


class Purchase(Struct, frozen=True, array_like=True):
    authorizations: dict[str, Authorization] = {}
    """Those that hold money or may, oldest first, by rail reference."""
    remaining_cents: dict[str, int] = {}
    """By authorization, even one that has yet to arrive: the least that a reversal left of it."""
    remaining_foreign_amounts: dict[str, int] = {}
    """The same, from reversals that gave only the purchase's currency."""
    stand_ins: dict[str, str] = {}
    """For each message that the network answered itself, the authorization that came of it."""
    authorized_cents: int = 0
    captured_cents: int = 0
    refunded_cents: int = 0
    closed: bool = False
    """Whether its last capture has come."""
    expired: bool = False
    """Whether any of its holds expired."""

    @property
    def approved(self) -> list[Authorization]:
        return [each for each in self.authorizations.values() if each.approved]

    @property
    def open_cents(self) -> int:
        return sum(each.open_cents for each in self.authorizations.values())

    @property
    def is_full(self) -> bool:
        return len(self.authorizations) >= MAX_OPEN_AUTHORIZATIONS

    def is_over_for(self, reference: str) -> bool:
        """Whether the last capture, a full reversal or a stand-in overtook this authorization."""
        return (
            self.closed or self.remaining_cents.get(reference) == 0 or reference in self.stand_ins
        )

    def find_held(self, reference: str) -> Authorization | None:
        """The approved authorization that a later message means by this reference."""
        found = self.authorizations.get(self.stand_ins.get(reference, reference))
        return found if found and found.approved else None

    def allowed_cents(self, attempt: facts.AuthorizationAttempted) -> int:
        """What the reversals that came before its approval leave of an authorization."""
        cents = [attempt.amount_cents]
        for name in _references_of(attempt):
            if name in self.remaining_cents:
                cents.append(self.remaining_cents[name])
            if name in self.remaining_foreign_amounts:
                cents.append(Remainder(0, self.remaining_foreign_amounts[name]).cents_of(attempt))
        return min(cents)


_RELEASING = (
    facts.AuthorizationApproved,
    facts.AuthorizationDeclined,
    facts.AuthorizationReversed,
    facts.AuthorizationExpired,
    facts.PurchaseCaptured,
)


def released_by(fact: Message) -> Sequence[facts.HoldPart]:
    """What a fact frees of the card's holds."""
    return fact.released if isinstance(fact, _RELEASING) else ()


def evolve(purchase: Purchase, record: Record, fact: Message) -> Purchase:
    match fact:
        case facts.AuthorizationAttempted():
            purchase = _with_attempt(purchase, record, fact)
        case facts.AuthorizationApproved():
            approved = replace(purchase.authorizations[fact.rail_reference], approved=True)
            purchase = replace(
                purchase,
                authorizations=purchase.authorizations | {fact.rail_reference: approved},
                authorized_cents=purchase.authorized_cents + approved.attempt.amount_cents,
            )
        case facts.AuthorizationDeclined() if fact.reason == DECLINE_REASON_DECLINED_BY_NETWORK:
            answered = {fact.rail_reference: fact.rail_reference}
            purchase = replace(purchase, stand_ins=_with_latest(purchase.stand_ins, answered))
        case facts.AuthorizationExpired():
            purchase = replace(purchase, expired=True)
        case facts.AuthorizationReversed():
            purchase = _with_reversal(purchase, fact)
        case facts.PurchaseRefunded():
            return replace(purchase, refunded_cents=purchase.refunded_cents + fact.amount_cents)
        case facts.PurchaseCaptured():
            purchase = replace(
                _with_less_held(purchase, fact.used, used=True),
                captured_cents=purchase.captured_cents + fact.amount_cents,
                closed=purchase.closed or fact.final,
            )
    if released := released_by(fact):
        return _with_less_held(purchase, released, used=False)
    return purchase


def _with_attempt(
    purchase: Purchase, record: Record, fact: facts.AuthorizationAttempted
) -> Purchase:
    attempted = {
        fact.rail_reference: Authorization(fact, day_of(record.record_time), fact.amount_cents)
    }
    if fact.stands_in_for:
        names = dict.fromkeys(_references_of(fact), fact.rail_reference)
        purchase = replace(purchase, stand_ins=_with_latest(purchase.stand_ins, names))
    return replace(purchase, authorizations=purchase.authorizations | attempted)


def _with_reversal(purchase: Purchase, fact: facts.AuthorizationReversed) -> Purchase:
    def lowered(left: dict[str, int], amount: int) -> dict[str, int]:
        original = fact.original_rail_reference
        return _with_latest(left, {original: min(amount, left.get(original, amount))})

    if amount := fact.remaining_transaction_amount:
        return replace(
            purchase, remaining_foreign_amounts=lowered(purchase.remaining_foreign_amounts, amount)
        )
    return replace(
        purchase, remaining_cents=lowered(purchase.remaining_cents, fact.remaining_cents)
    )


def _with_less_held(purchase: Purchase, parts: Iterable[facts.HoldPart], *, used: bool) -> Purchase:
    authorizations = dict(purchase.authorizations)
    for part in parts:
        _, reference = split_hold_reference(part.hold_reference)
        before = authorizations[reference]
        if open_cents := before.open_cents - part.amount_cents:
            used_cents = before.used_cents + (part.amount_cents if used else 0)
            authorizations[reference] = replace(
                before, open_cents=open_cents, used_cents=used_cents
            )
        else:
            del authorizations[reference]
    return replace(purchase, authorizations=authorizations)


def _references_of(attempt: facts.AuthorizationAttempted) -> list[str]:
    """A reversal of the network's own approval may name its advice, or the request it answered."""
    if attempt.stands_in_for:
        return [attempt.stands_in_for, attempt.rail_reference.removesuffix(STAND_IN_MARK)]
    return [attempt.rail_reference]


def _with_latest(known: dict[str, Value], added: Mapping[str, Value]) -> dict[str, Value]:
    """Past `_MAX_REMEMBERED`, the oldest entries are dropped."""
    entries = list({**known, **added}.items())
    return dict(entries[-_MAX_REMEMBERED:])


PURCHASES = Summarizer(Purchase(), evolve)
