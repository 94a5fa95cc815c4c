"""What audit can tell a service whose log has come back short.

One log's copy can be ahead of another's. Its facts then name, as their causes, facts of the other
log that audit never copied, which shows how far that log had got.
"""

from lastro.facts.v1.recovery_pb2 import Testimony
from lastro_runtime.db.pool import Database
from lastro_runtime.eventstore.fencing import witnesses
from lastro_runtime.recovery.repairs import Repairs

_RECENT_COPIES = f"""trees, LATERAL (
    SELECT cause FROM copies WHERE copies.service = trees.service
    AND copies.partition = trees.partition
    AND position > trees.size - {witnesses.RECENT_FACTS} OFFSET 0) recent"""


class AuditRepairs(Repairs):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def read_other_causes(self, producer: str) -> list[Testimony]:
        async with self._database.connection() as db:
            return await witnesses.read_causes(db, producer, "audit", _RECENT_COPIES)
