"""A counterparty's file: uploaded in parts, then compared whole."""

from collections.abc import AsyncIterator, Collection
from datetime import date, datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from lastro.reconciler.errors import UploadIncomplete
from lastro_reconciler.domain.periods import Period
from lastro_reconciler.store import matching
from lastro_runtime.db.pool import Connection, Database

RETENTION = timedelta(days=1)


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
    # Stored in COPY's text format. The lines are printable, so only a backslash needs escaping.
    rows = zip(lines.references, lines.dates, map(repr, lines.amounts_cents), strict=True)
    content = "\n".join([*map("\t".join, rows), ""]).replace("\\", "\\\\").encode()
    async with database.transaction() as db:
        await db.execute(
            """INSERT INTO uploads
                   (upload_id, part, first_day, last_day, line_count, content, upload_time)
               VALUES ($1, $2, $3, $4, $5, $6, $7)
               ON CONFLICT (upload_id, part) DO UPDATE SET first_day = $3, last_day = $4,
                   line_count = $5, content = $6, upload_time = $7""",
            upload_id,
            part,
            min(days, default=None),
            max(days, default=None),
            len(lines.dates),
            content,
            now,
        )


async def find(database: Database, upload_id: str, part_count: int, day_if_empty: date) -> Upload:
    """A file without lines says that nothing moved on `day_if_empty`."""
    [row] = await database.fetch(
        """SELECT count(*) AS part_count, coalesce(max(part), -1) AS last_part,
                  coalesce(sum(line_count), 0) AS line_count,
                  min(first_day) AS first_day, max(last_day) AS last_day
           FROM uploads WHERE upload_id = $1""",
        upload_id,
    )
    if row["part_count"] != part_count or row["last_part"] != part_count - 1:
        raise UploadIncomplete(
            upload_id=upload_id, found_count=row["part_count"], part_count=part_count
        )
    return Upload(
        upload_id=upload_id,
        part_count=part_count,
        line_count=row["line_count"],
        first_day=row["first_day"] or day_if_empty,
        last_day=row["last_day"] or day_if_empty,
    )


async def compare(
    database: Database,
    upload: Upload,
    counterparty: int,
    period: Period,
    now: datetime,
    *,
    again: bool,
) -> tuple[str, bool]:
    """Returns the file's hash, and whether it was compared: a repeat is not, unless `again`."""
    async with database.transaction(matching.LONG_SECONDS) as db:
        file_hash = await _load(database, upload, db)
        await matching.lock(db, counterparty)
        new = await db.fetch(
            """INSERT INTO files (counterparty, file_hash, compare_time) VALUES ($1, $2, $3)
               ON CONFLICT DO NOTHING RETURNING true""",
            counterparty,
            file_hash,
            now,
        )
        if not (new or again):
            return file_hash, False
        statement = matching.Statement(
            counterparty=counterparty,
            from_file=True,
            first_day=upload.first_day,
            last_day=upload.last_day,
            period=period,
            file_hash=file_hash,
        )
        await db.execute("ANALYZE lines (day)")
        await matching.forget_days(db, statement)
        await matching.compare(db, statement)
    return file_hash, True


async def _load(database: Database, upload: Upload, db: Connection) -> str:
    """Into the temporary table `lines`. Returns the hash of just what was loaded."""
    # Empty files of different days must not pass for repeats of each other.
    digest = sha256(b"" if upload.line_count else upload.first_day.isoformat().encode())

    async def parts() -> AsyncIterator[bytes]:
        query = "SELECT content FROM uploads WHERE (upload_id, part) = ($1, $2)"
        for part in range(upload.part_count):
            [row] = await database.fetch(query, upload.upload_id, part)
            digest.update(row["content"])
            yield row["content"]

    await db.execute(
        """CREATE TEMPORARY TABLE lines (reference text COLLATE "C", day date, amount_cents bigint)
           ON COMMIT DROP"""
    )
    await db.copy_to_table("lines", source=parts(), columns=["reference", "day", "amount_cents"])
    return digest.hexdigest()
