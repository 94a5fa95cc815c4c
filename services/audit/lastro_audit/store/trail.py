"""Reading audit's own log."""

from lastro.audit.v1.facts_pb2 import ReadRecorded, VerificationFinished
from lastro.audit.v1.resources_pb2 import Read, Verification
from lastro.ids import partition_of
from lastro_audit.domain.trail import READS, VERIFICATIONS
from lastro_runtime.db.pool import Database


async def read_reads(database: Database, newest: int, count: int) -> list[tuple[int, Read]]:
    """Each with its position."""
    partition = partition_of(READS)
    rows = await database.fetch(
        """SELECT position, record_time, caller, person, body FROM facts
           WHERE partition = $1 AND position <= $2 AND key = $4 ORDER BY position DESC LIMIT $3""",
        *(partition, newest, count, READS),
    )
    reads = []
    for position, read_time, caller, person, body in rows:
        read = Read(fact_id=f"audit/{partition}/{position}", caller=caller, person=person)
        fact = ReadRecorded.FromString(body)
        read.method, read.target, read.reason = fact.method, fact.target, fact.reason
        read.read_time.FromDatetime(read_time)
        reads.append((position, read))
    return reads


async def last_verification(database: Database) -> Verification | None:
    """Of all logs."""
    rows = await database.fetch(
        """SELECT body FROM facts WHERE partition = $1 AND subject = 'whole'
           ORDER BY position DESC LIMIT 1""",
        partition_of(VERIFICATIONS),
    )
    return VerificationFinished.FromString(rows[0]["body"]).verification if rows else None
