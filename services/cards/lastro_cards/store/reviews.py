"""The table of the refunds that were kept unavailable."""

from collections.abc import Sequence
from datetime import datetime

from lastro.cards.errors import RefundReviewNotFound
from lastro.cards.v1 import facts_pb2 as facts
from lastro.cards.v1.resources_pb2 import RefundReview
from lastro_cards.domain.card import Card
from lastro_runtime.db.pool import Connection, Database
from lastro_runtime.domain import Written

_COLUMNS = """review_id, card_token, account_id, rail_reference, amount_cents, merchant_name,
              create_time, decision, reviewer, reason"""


async def index_reviews(db: Connection, written: Sequence[Written[Card]]) -> None:
    if opened := [
        (
            fact.review_id,
            record.key,
            fact.account_id,
            fact.rail_reference,
            fact.unavailable_cents,
            fact.merchant.name,
            record.record_time,
        )
        for record, fact, _ in written
        if isinstance(fact, facts.PurchaseRefunded) and fact.review_id
    ]:
        await db.executemany(
            """INSERT INTO refund_reviews (review_id, card_token, account_id, rail_reference,
                                           amount_cents, merchant_name, create_time)
               VALUES ($1, $2, $3, $4, $5, $6, $7)""",
            opened,
        )
    if decided := [
        (fact.review_id, fact.decision, record.person, fact.reason)
        for record, fact, _ in written
        if isinstance(fact, facts.RefundReviewed)
    ]:
        await db.executemany(
            """UPDATE refund_reviews SET decision = $2, reviewer = $3, reason = $4
               WHERE review_id = $1""",
            decided,
        )


async def read_review(database: Database, review_id: str) -> RefundReview:
    query = f"SELECT {_COLUMNS} FROM refund_reviews WHERE review_id = $1"
    if not (rows := await database.fetch(query, review_id)):
        raise RefundReviewNotFound
    return RefundReview(**dict(rows[0]))


async def find_reviews(
    database: Database,
    account_id: str,
    after: tuple[datetime, str],
    limit: int,
    *,
    include_decided: bool,
) -> list[RefundReview]:
    rows = await database.fetch(
        f"""SELECT {_COLUMNS} FROM refund_reviews
            WHERE (create_time, review_id) > ($1, $2) AND $3 IN ('', account_id)
                  {"" if include_decided else "AND decision = 0"}
            ORDER BY create_time, review_id LIMIT $4""",
        *after,
        account_id,
        limit,
    )
    return [RefundReview(**dict(row)) for row in rows]
