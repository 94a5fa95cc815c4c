"""Raw messages are in no log, so audit has none to give back."""

from lastro.payments.catalog import PAYMENTS
from lastro.payments.v1.resources_pb2 import MessageRef
from lastro_runtime.domain import Record
from lastro_runtime.recovery.repairs import Refilled, Repairs


class PaymentsRepairs(Repairs):
    async def mend(self, refilled: Refilled) -> list[str]:
        """Only counts the lost messages. The reconciler can prove an outcome without them."""
        lost: set[str] = set()
        async for page in refilled.records():
            hashes = {cited for record in page if (cited := _cited_hash(record))}
            query = "SELECT hash FROM messages WHERE hash = any($1)"
            kept = await refilled.writer.database.fetch(query, hashes)
            lost |= hashes - {row["hash"] for row in kept}
        if not lost:
            return []
        return [
            f"the text of {len(lost):,} SPI messages is gone; "
            "their facts keep each one's id, type and hash"
        ]


def _cited_hash(record: Record) -> str:
    """Of the SPI message that a fact cites, if it cites one."""
    message = getattr(PAYMENTS.decode(record.type, record.body), "message", None)
    return message.hash if isinstance(message, MessageRef) else ""
