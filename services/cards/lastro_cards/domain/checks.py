"""Whether a card can be used as presented. Guessing its security code or expiry freezes it."""

from typing import NamedTuple, TypeAlias

from lastro.accounts.v1 import resources_pb2 as accounts
from lastro.cards.v1 import facts_pb2 as facts
from lastro.cards.v1 import resources_pb2 as resources
from lastro_cards.domain.card import (
    ACTIVE,
    CANCELLED,
    EXPIRED,
    FROZEN,
    WRONG_DETAILS,
    Card,
    CardCommand,
)
from lastro_cards.domain.steps import PurchaseMessage, Step, step_command
from lastro_runtime.domain import Access

MAX_WRONG_IN_A_ROW = 5
MAX_WRONG_IN_ALL = 20
"""Each good purchase resets the count in a row, so that count alone would not stop a guesser."""

DeclineReason: TypeAlias = resources.DeclineReason.ValueType
NO_REASON = resources.DECLINE_REASON_UNSPECIFIED
_UNUSABLE = {
    FROZEN: resources.DECLINE_REASON_CARD_FROZEN,
    CANCELLED: resources.DECLINE_REASON_CARD_CANCELLED,
    EXPIRED: resources.DECLINE_REASON_CARD_EXPIRED,
}


class PresentedDetails(NamedTuple):
    """What a message gives besides the card's number."""

    expiry: str
    """YYMM, or empty."""
    code_is_right: bool | None
    """None if it gives no security code."""


def check_card(card: Card, day: str, details: PresentedDetails) -> DeclineReason:
    """Why the card cannot be used as presented, or `NO_REASON`."""
    if card.issued is None:
        return resources.DECLINE_REASON_UNKNOWN_CARD
    # The state comes first, or a frozen card would still tell a right guess from a wrong one.
    if (state := card.state_on(day)) != ACTIVE:
        return _UNUSABLE[state]
    if details.expiry and details.expiry != card.issued.expiry_month[2:].replace("-", ""):
        return resources.DECLINE_REASON_WRONG_EXPIRY
    if details.code_is_right is False:
        return resources.DECLINE_REASON_WRONG_SECURITY_CODE
    return NO_REASON


def freeze_if_guessed(step: Step) -> None:
    """To be called after recording a wrong security code or expiry date."""
    card = step.card
    if card.wrong_in_a_row >= MAX_WRONG_IN_A_ROW or card.wrong_in_all >= MAX_WRONG_IN_ALL:
        step.unit.record(step.token, facts.CardFrozen(after_wrong_details=True))


def inquire(message: PurchaseMessage, details: PresentedDetails) -> CardCommand:
    """For a balance inquiry or a verification. It records a fact only if a detail is wrong."""

    def decide(step: Step) -> None:
        if (reason := check_card(step.card, step.today, details)) in WRONG_DETAILS:
            failed = facts.CardCheckFailed(
                rail_reference=message.reference, merchant=message.merchant, reason=reason
            )
            step.unit.record(step.token, failed)
            freeze_if_guessed(step)

    return step_command("inquire", message.token, message.reference, decide)


def check_people(card: Card, account: accounts.Account) -> DeclineReason:
    """Whoever has had a card's number can spend with it, so each must still have that right."""
    access = Access.of_account(account)
    if all(access.allows(person, accounts.PERMISSION_DEBIT) for person in card.delegates):
        return NO_REASON
    return resources.DECLINE_REASON_PERSON_NOT_ALLOWED
