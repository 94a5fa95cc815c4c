"""Every raw message, by its hash."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from lastro.payments.v1 import spi_pb2
from lastro_payments.domain.pix.messages import RawMessage
from lastro_runtime.db.pool import Connection, Database, columns

_UNCONFIRMED = "direction = 1 AND resource_id IS NULL"


class SentMessage(NamedTuple):
    type: str
    keys: list[str]


async def save(db: Connection, raw_messages: Sequence[RawMessage], now: datetime) -> None:
    await db.executemany(
        "INSERT INTO messages VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
        [
            (*raw_message, now)
            for raw_message in sorted(raw_messages, key=lambda raw_message: raw_message.hash)
        ],
    )


async def confirm(database: Database, resource_ids: Mapping[str, str]) -> None:
    """The SPI has stored the messages with these hashes."""
    async with database.transaction() as db:
        await db.execute(
            """UPDATE messages SET resource_id = stored.resource_id
               FROM unnest($1::text[], $2::text[]) stored(hash, resource_id)
               WHERE messages.hash = stored.hash AND messages.hash = any($1)""",
            *columns(resource_ids.items()),
        )


async def unconfirmed(database: Database, channel: int) -> dict[str, list[str]]:
    """The keys that each such message carries, by its hash."""
    query = f"SELECT hash, keys FROM messages WHERE {_UNCONFIRMED} AND channel = $1 LIMIT 100"
    return {row["hash"]: row["keys"] for row in await database.fetch(query, channel)}


async def give_up(db: Connection, hashes: Collection[str]) -> set[str]:
    """Stops waiting for these messages' fate. Returns the keys of those still unconfirmed."""
    rows = await db.fetch(
        f"UPDATE messages SET resource_id = '' WHERE hash = any($1) AND {_UNCONFIRMED} "
        "RETURNING keys",
        list(hashes),
    )
    return {key for row in rows for key in row["keys"]}


async def find_sent(database: Database, ids: Collection[str]) -> dict[str, SentMessage]:
    """Our messages, by their MsgId or PI-ResourceId."""
    if not ids:
        return {}
    rows = await database.fetch(
        """SELECT message_id, type, keys FROM messages
           WHERE direction = 1 AND message_id = any($1)
           UNION ALL
           SELECT resource_id, type, keys FROM messages
           WHERE direction = 1 AND resource_id = any($1)""",
        ids,
    )
    return {name: SentMessage(*sent) for name, *sent in rows}


async def read(database: Database, digest: str) -> spi_pb2.RawMessage | None:
    rows = await database.fetch(
        """SELECT hash, type, direction, channel, message_id, resource_id, record_time, content
           FROM messages WHERE hash = $1""",
        digest,
    )
    return spi_pb2.RawMessage(**rows[0]) if rows else None
