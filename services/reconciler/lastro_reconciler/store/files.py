"""A counterparty's file: uploaded in parts, then compared whole."""

from collections.abc import AsyncIterator, Collection
from datetime import date, datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from lastro.reconciler.errors import UploadIncomplete
from lastro_reconciler.domain.periods import Period
from lastro_reconciler.store import matching
from lastro_runtime.db.pool import Connection, Database

KEPT = timedelta(days=1)


class Lines(NamedTuple):
    references: list[str]
    dates: list[str]
    amounts_cents: list[int]


class Upload(NamedTuple):
    upload_id: str
    part_count: int
    line_count: int
    first_day: date
    last_day: date


async def save_part(
    database: Database,
    upload_id: str,
    part: int,
    lines: Lines,
    days: Collection[date],
    now: datetime,
) -> None:
    """`days` are those that the lines name."""
    # As COPY takes it. In printable text, only a backslash means anything else.
    rows = zip(lines.references, lines.dates, map(repr, lines.amounts_cents), strict=True)
    content = "\n".join([*map("\t".join, rows), ""]).replace("\\", "\\\\").encode()
    span = min(days, default=None), max(days, default=None)
    async with database.transaction() as db:
        await db.execute(
            """INSERT INTO uploads VALUES ($1, $2, $3, $4, $5, $6, $7)
               ON CONFLICT (upload_id, part) DO UPDATE SET first_day = $3, last_day = $4,
                   line_count = $5, content = $6, upload_time = $7""",
            *(upload_id, part, *span, len(lines.dates), content, now),
        )


async def find(database: Database, upload_id: str, part_count: int, empty_day: date) -> Upload:
    """A file without lines speaks of `empty_day`."""
    [(found_count, line_count, first_day, last_day, highest)] = await database.fetch(
        """SELECT count(*), coalesce(sum(line_count), 0), min(first_day), max(last_day),
                  coalesce(max(part), -1)
           FROM uploads WHERE upload_id = $1""",
        upload_id,
    )
    if not found_count == highest + 1 == part_count:
        raise UploadIncomplete(upload_id=upload_id, found_count=found_count, part_count=part_count)
    return Upload(upload_id, part_count, line_count, first_day or empty_day, last_day or empty_day)


async def compare(
    database: Database,
    upload: Upload,
    counterparty: int,
    period: Period,
    now: datetime,
    *,
    again: bool,
) -> tuple[str, bool]:
    """The file's hash, and False, with nothing changed, if it has been compared before."""
    async with database.transaction(matching.LONG_SECONDS) as db:
        file_hash = await _load(database, upload, db)
        await matching.lock(db, counterparty)
        new = await db.fetch(
            "INSERT INTO files VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING true",
            *(counterparty, file_hash, now),
        )
        if not (new or again):
            return file_hash, False
        days = upload.first_day, upload.last_day
        statement = matching.Statement(counterparty, True, *days, period, file_hash)
        await db.execute("ANALYZE lines (day)")
        await matching.forget_days(db, statement)
        await matching.compare(db, statement)
    return file_hash, True


async def _load(database: Database, upload: Upload, db: Connection) -> str:
    """Into the temporary table `lines`. Returns the hash of just what was loaded."""
    digest = sha256(b"" if upload.line_count else upload.first_day.isoformat().encode())

    async def parts() -> AsyncIterator[bytes]:
        query = "SELECT content FROM uploads WHERE (upload_id, part) = ($1, $2)"
        for part in range(upload.part_count):
            [(content,)] = await database.fetch(query, upload.upload_id, part)
            digest.update(content)
            yield content

    await db.execute(
        """CREATE TEMPORARY TABLE lines (reference text COLLATE "C", day date, amount_cents bigint)
           ON COMMIT DROP"""
    )
    await db.copy_to_table("lines", source=parts())
    return digest.hexdigest()
