"""Captures and refunds. The money has already moved, so they are flagged and never refused."""

from lastro.cards.references import derive_token
from lastro.cards.v1 import facts_pb2 as facts
from lastro.cards.v1 import resources_pb2 as resources
from lastro_cards.domain.card import CardCommand
from lastro_cards.domain.steps import PurchaseMessage, Step, step_command

FIRST = "clear"
"""The step's name for the first capture or refund under a trace number."""
SECOND = "clear again"
"""The step's name when a refund reuses a capture's trace number, or the other way round."""


def capture(step_name: str, message: PurchaseMessage, *, final: bool) -> CardCommand:
    amount_cents = message.amount_cents

    def decide(step: Step) -> None:
        fact = facts.PurchaseCaptured(
            amount_cents=amount_cents, merchant=message.merchant, final=final
        )
        purchase, uncovered_cents = step.purchase, amount_cents
        for held in purchase.approved:
            used_cents = min(held.open_cents, uncovered_cents)
            uncovered_cents -= used_cents
            fact.used.extend(held.hold_parts(used_cents))
            if final:
                fact.released.extend(held.hold_parts(held.open_cents - used_cents))

        if step.card.issued is None:
            fact.flag = resources.CLEARING_FLAG_UNKNOWN_CARD
        elif not purchase.authorized_cents:
            fact.flag = resources.CLEARING_FLAG_NO_AUTHORIZATION
        elif uncovered_cents and purchase.expired:
            fact.flag = resources.CLEARING_FLAG_AFTER_EXPIRY
        elif uncovered_cents:
            fact.flag = resources.CLEARING_FLAG_ABOVE_HOLD
        step.record(fact, -amount_cents)

    content = "capture", amount_cents, final
    return step_command(step_name, message.token, message.reference, decide, content)


def refund(
    step_name: str, message: PurchaseMessage, account_id: str, allowance_cents: int, review_id: str
) -> CardCommand:
    """The part that no capture accounts for is held for review, once past a monthly allowance.

    The allowance is the account's, or splitting a refund among many cards would get round it.
    It is counted under a key of its own, in the card's partition.
    """
    amount_cents = message.amount_cents
    allowance_key = derive_token("refund allowance", account_id, beside=message.token)

    def decide(step: Step) -> None:
        fact = facts.PurchaseRefunded(amount_cents=amount_cents, merchant=message.merchant)
        refundable_cents = max(step.purchase.captured_cents - step.purchase.refunded_cents, 0)
        unmatched_cents = max(amount_cents - refundable_cents, 0)
        allowed_cents = 0
        if step.card.issued is None:
            fact.flag = resources.CLEARING_FLAG_UNKNOWN_CARD
        elif unmatched_cents:
            fact.flag = resources.CLEARING_FLAG_REFUND_ABOVE_CAPTURED
            used_cents = step.unit[allowance_key].spending.on(step.today).month_cents
            if used_cents + unmatched_cents > allowance_cents:
                fact.unavailable_cents, fact.review_id = unmatched_cents, review_id
            else:
                allowed_cents = unmatched_cents
        step.record(fact, amount_cents)
        if allowed_cents:
            used = facts.RefundAllowanceUsed(account_id=account_id, amount_cents=allowed_cents)
            step.unit.record(allowance_key, used)

    content = "refund", amount_cents
    return step_command(
        step_name, message.token, message.reference, decide, content, [allowance_key]
    )
