"""Repairs after a restore. Audit can give back a lost card's facts, but not its number."""

from lastro.cards.catalog import CARDS
from lastro.cards.v1.facts_pb2 import CardIssued
from lastro_cards.domain import lifecycle
from lastro_runtime.recovery import refill
from lastro_runtime.recovery.repairs import Refilled, Repairs

_MAX_NAMED = 20
_ISSUED = CARDS.select(CardIssued)


class CardsRepairs(Repairs):
    async def mend(self, refilled: Refilled) -> list[str]:
        """Cancels each card that came back without its number, since it can never work."""
        lost = []
        async for page in refilled.records():
            issued = {record.key for record in page if _ISSUED.includes(record)}
            query = "SELECT card_token FROM vault WHERE card_token = any($1)"
            kept = await refilled.writer.database.fetch(query, issued)
            tokens = sorted(issued - {row["card_token"] for row in kept})
            await refill.commit_all(
                refilled.writer, [*map(lifecycle.cancel_without_number, tokens)]
            )
            lost += tokens
        if not lost:
            return []
        named = ", ".join(lost[:_MAX_NAMED]) + (", ..." if len(lost) > _MAX_NAMED else "")
        return [f"{len(lost):,} new cards lost their numbers, and are cancelled: {named}"]
