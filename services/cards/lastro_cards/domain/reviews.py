"""The bank's decision on a refund that was kept unavailable."""

from lastro.cards.errors import RefundAlreadyReviewed
from lastro.cards.v1 import facts_pb2 as facts
from lastro.cards.v1 import resources_pb2 as resources
from lastro_cards.domain.card import REVIEW_PREFIX, CardCommand, CardUnitOfWork, Review


def review(
    refund: resources.RefundReview, decision: resources.RefundDecision.ValueType, reason: str
) -> CardCommand:
    token, subject = refund.card_token, REVIEW_PREFIX + refund.review_id

    def decide(unit: CardUnitOfWork) -> None:
        if unit.summary(token, subject, Review).decided:
            raise RefundAlreadyReviewed(review_id=refund.review_id)
        reviewed = facts.RefundReviewed(
            account_id=refund.account_id,
            rail_reference=refund.rail_reference,
            review_id=refund.review_id,
            amount_cents=refund.amount_cents,
            decision=decision,
            reason=reason,
        )
        unit.record(token, reviewed, subject=subject)

    return CardCommand([token], decide, substreams=[(token, subject)])
