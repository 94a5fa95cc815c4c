"""Cards and purchases as the contract shows them."""

from collections.abc import Sequence
from typing import Any

from google.protobuf.message import Message

from lastro.cards.catalog import CARDS
from lastro.cards.v1 import facts_pb2 as facts
from lastro.cards.v1 import resources_pb2 as resources
from lastro_cards.domain.card import Card
from lastro_cards.domain.purchase import Purchase, evolve
from lastro_cards.domain.spending import Spending
from lastro_runtime.domain import Record


def card_view(card: Card, version: int, today: str, spent: Spending) -> resources.Card:
    issued = card.require_issued()
    return resources.Card(
        card_token=card.token,
        account_id=issued.account_id,
        kind=issued.kind,
        state=card.state_on(today),
        last_four=issued.last_four,
        expiry_month=issued.expiry_month,
        limits=card.limits,
        spent_today_cents=spent.day_cents,
        spent_this_month_cents=spent.month_cents,
        replaces_card_token=issued.replaces_card_token,
        replacement_card_token=card.replacement_token,
        issue_time=card.issue_time,
        version=version,
    )


def purchase_view(substream: Sequence[tuple[Record, Message]]) -> resources.Purchase:
    purchase, (first, _) = Purchase(), substream[0]
    for record, fact in substream:
        purchase = evolve(purchase, record, fact)
    story: list[Any] = [fact for _, fact in substream]
    held_cents = sum(each.open_cents for each in purchase.approved)
    return resources.Purchase(
        card_token=first.key,
        purchase_reference=first.subject,
        account_id=story[0].account_id,
        state=_state(purchase, held_cents),
        merchant=next((fact.merchant for fact in story if hasattr(fact, "merchant")), None),
        authorized_cents=purchase.authorized_cents,
        held_cents=held_cents,
        captured_cents=purchase.captured_cents,
        refunded_cents=purchase.refunded_cents,
        create_time=first.record_time,
        steps=[_step(*each) for each in substream],
    )


def _state(purchase: Purchase, held_cents: int) -> resources.PurchaseState.ValueType:
    captured, refunded = purchase.captured_cents, purchase.refunded_cents
    first_that_holds = (
        (held_cents and captured, resources.PURCHASE_STATE_PARTIALLY_CAPTURED),
        (held_cents, resources.PURCHASE_STATE_AUTHORIZED),
        (0 < refunded < captured, resources.PURCHASE_STATE_PARTIALLY_REFUNDED),
        (refunded, resources.PURCHASE_STATE_REFUNDED),
        (captured, resources.PURCHASE_STATE_CAPTURED),
        (purchase.open_cents, resources.PURCHASE_STATE_PENDING),
        (purchase.expired, resources.PURCHASE_STATE_EXPIRED),
        (
            purchase.remaining_cents or purchase.remaining_foreign_amounts,
            resources.PURCHASE_STATE_REVERSED,
        ),
        (True, resources.PURCHASE_STATE_DECLINED),
    )
    return next(state for holds, state in first_that_holds if holds)


def _step(record: Record, fact: Any) -> resources.PurchaseStep:
    if isinstance(fact, facts.AuthorizationReversed | facts.AuthorizationExpired):
        amount_cents = sum(part.amount_cents for part in fact.released)
    else:
        amount_cents = fact.amount_cents
    return resources.PurchaseStep(
        fact_id=CARDS.fact_id(record.partition, record.position),
        type=record.type,
        rail_reference=fact.rail_reference,
        amount_cents=amount_cents,
        decline_reason=getattr(fact, "reason", resources.DECLINE_REASON_UNSPECIFIED),
        flag=getattr(fact, "flag", resources.CLEARING_FLAG_UNSPECIFIED),
        record_time=record.record_time,
        review_id=getattr(fact, "review_id", ""),
    )
