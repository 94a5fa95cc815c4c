"""Two people's agreement to something that cannot be undone.

It is kept in a table and not as facts, because the log may be fenced at the time.
"""

from typing import NamedTuple

from lastro.errors import InvalidRequest
from lastro.people import person_key
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import CallContext

PEOPLE_NEEDED = 2


class Agreement(NamedTuple):
    people: list[str]
    reasons: list[str]

    @property
    def is_complete(self) -> bool:
        return len(self.people) >= PEOPLE_NEEDED


async def agree(database: Database, subject: str, context: CallContext, reason: str) -> Agreement:
    if not context.person:
        raise InvalidRequest("this needs a person: set the `lastro-person` metadata, or --as")
    if not reason.strip():
        raise InvalidRequest("this needs a reason")
    async with database.transaction() as db:
        await db.execute(
            """INSERT INTO approvals (subject, person_key, person, reason) VALUES ($1, $2, $3, $4)
               ON CONFLICT DO NOTHING""",
            *(subject, person_key(context.person), context.person, reason),
        )
    return await read(database, subject)


async def read(database: Database, subject: str) -> Agreement:
    rows = await database.fetch(
        "SELECT person, reason FROM approvals WHERE subject = $1 ORDER BY approve_time", subject
    )
    return Agreement([row["person"] for row in rows], [row["reason"] for row in rows])
