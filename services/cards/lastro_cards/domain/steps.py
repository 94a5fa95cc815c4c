"""A step is what one message of the network, or one timer, does to a purchase."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import NamedTuple

from lastro.cards.references import purchase_of
from lastro.cards.v1 import facts_pb2 as facts
from lastro.cards.v1.resources_pb2 import Merchant
from lastro_cards.domain.card import Card, CardCommand, CardUnitOfWork
from lastro_cards.domain.purchase import Purchase
from lastro_cards.domain.spending import day_of
from lastro_runtime.domain import INTERNAL, CallContext

NETWORK = CallContext("card-network")
PurchaseFact = (
    facts.AuthorizationAttempted
    | facts.AuthorizationApproved
    | facts.AuthorizationDeclined
    | facts.AuthorizationReversed
    | facts.AuthorizationExpired
    | facts.PurchaseCaptured
    | facts.PurchaseRefunded
)


class PurchaseMessage(NamedTuple):
    """One message of the network, with a token in place of the card's number."""

    token: str
    reference: str
    """The purchase's retrieval reference number, `-`, and the message's trace number."""
    amount_cents: int
    merchant: Merchant
    transaction_amount: int
    """In the purchase's own currency."""


class Step(NamedTuple):
    """What a decision about one purchase reads, and how it records."""

    unit: CardUnitOfWork
    token: str
    reference: str
    subject: str
    """The purchase's retrieval reference number, which names its substream."""

    @property
    def card(self) -> Card:
        return self.unit[self.token]

    @property
    def purchase(self) -> Purchase:
        return self.unit.summary(self.token, self.subject, Purchase)

    @property
    def today(self) -> str:
        return day_of(self.unit.now)

    def record(self, fact: PurchaseFact, balance_change_cents: int = 0) -> None:
        fact.account_id = self.card.account_id
        fact.rail_reference = fact.rail_reference or self.reference
        self.unit.record(self.token, fact, subject=self.subject, amount_cents=balance_change_cents)


def step_cause(name: str, reference: str) -> str:
    return f"{INTERNAL}{name}:{reference.upper()}"


def step_command(
    name: str,
    token: str,
    reference: str,
    decide: Callable[[Step], None],
    content: tuple[object, ...] = (),
    other_keys: Sequence[str] = (),
) -> CardCommand:
    """A command that takes effect once for this `name` and `reference`, on whichever replica.

    A repeat gets the first outcome again. If its `content` differs, it gets `RequestIdReused`.
    Names and contents are stored, in each fact's cause and digest, so they must never change.
    """
    subject = purchase_of(reference)
    return CardCommand(
        keys=[token, *other_keys],
        decide=lambda unit: decide(Step(unit, token, reference, subject)),
        substreams=[(token, subject)],
        cause=step_cause(name, reference),
        digest=sha256(" ".join(map(str, content)).encode()).digest()[:8],
        context=NETWORK,
    )
