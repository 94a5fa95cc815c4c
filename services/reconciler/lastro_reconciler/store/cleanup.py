"""Forgetting what no comparison will read again."""

from datetime import datetime

from lastro.reconciler.v1.resources_pb2 import Counterparty
from lastro_reconciler.store import files, late_matches, matching, movements, questions, skews
from lastro_runtime.db.pool import Database


async def tidy(database: Database, now: datetime) -> None:
    async with database.transaction(matching.LONG_SECONDS) as db:
        await db.execute("DELETE FROM uploads WHERE upload_time < $1", now - files.KEPT)
        await db.execute("DELETE FROM questions WHERE ask_time < $1", now - questions.KEPT)
        await db.execute(
            """DELETE FROM sightings
               WHERE NOT EXISTS (SELECT FROM doubts WHERE payment_id = sightings.payment_id)"""
        )
        await skews.forget_before(db, now - questions.KEPT)
        await movements.forget_finished(db)
    for counterparty in Counterparty.values()[1:]:
        await _put_away_late_matches(database, counterparty)


async def _put_away_late_matches(database: Database, counterparty: int) -> None:
    """While a comparison runs, they are left for the next review."""
    more = True
    while more:
        async with database.transaction(matching.LONG_SECONDS) as db:
            locked = await matching.try_lock(db, counterparty)
            more = locked and await late_matches.put_away(db, counterparty)
