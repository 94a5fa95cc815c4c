"""Taking in a counterparty's file, and comparing it with the ledger."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import date, datetime, timedelta

from lastro.brasilia import accounting_date
from lastro.errors import InvalidRequest, Unavailable
from lastro.money import MAX_AMOUNT_CENTS
from lastro.reconciler.v1 import reconciler_pb2 as pb
from lastro_reconciler.domain.days import file_period
from lastro_reconciler.store import breaks, files, freshness
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import CallContext
from lastro_runtime.rpc.validation import read_time

MAX_REFERENCE_LENGTH = 128
MAX_DAYS_AHEAD = 10
_COPY_WAIT_SECONDS = 10


class Files:
    def __init__(
        self, database: Database, review: Callable[[], Awaitable[None]], clock: Clock
    ) -> None:
        self._database = database
        self._review = review
        self._clock = clock
        # Each comparison keeps two connections, perhaps for minutes.
        self._one_at_a_time = asyncio.Lock()

    async def upload_lines(
        self, request: pb.UploadLinesRequest, _: CallContext
    ) -> pb.UploadLinesResponse:
        now = self._clock.now()
        lines = files.Lines(
            list(request.references), list(request.dates), list(request.amounts_cents)
        )
        if len({len(column) for column in lines}) > 1:
            raise InvalidRequest("references, dates and amounts_cents must have the same length")
        try:
            days = _check(lines, now)
        except InvalidRequest:
            _raise_for_first_bad_line(lines, now)
            raise
        await files.save_part(self._database, request.upload_id, request.part, lines, days, now)
        return pb.UploadLinesResponse()

    async def compare_file(
        self, request: pb.CompareFileRequest, _: CallContext
    ) -> pb.CompareFileResponse:
        database, counterparty = self._database, request.counterparty
        now = cut_off_time = self._clock.now()
        if request.HasField("cut_off_time"):
            cut_off_time = min(read_time(request.cut_off_time, "cut_off_time"), now)
        day_if_empty = accounting_date(cut_off_time - timedelta(microseconds=1))
        upload = await files.find(database, request.upload_id, request.part_count, day_if_empty)
        period = file_period(upload.first_day, upload.last_day, cut_off_time, now)
        if not await freshness.wait_until(database, counterparty, period.end, _COPY_WAIT_SECONDS):
            raise Unavailable(
                "the reconciler has not heard from the ledger and the rail up to the file's cut-off"
            )

        async with self._one_at_a_time:
            file_hash, compared = await files.compare(
                database, upload, counterparty, period, now, again=request.again
            )
        await self._review()
        return pb.CompareFileResponse(
            file_hash=file_hash,
            replayed=not compared,
            line_count=upload.line_count,
            first_date=upload.first_day.isoformat(),
            last_date=upload.last_day.isoformat(),
            open_break_count=await breaks.count_open(database, counterparty),
        )


def _check(lines: files.Lines, now: datetime) -> list[date]:
    """A column at a time, since a file has millions of lines. Returns the days that they name."""
    lengths = set(map(len, lines.references))
    printable = "".join(lines.references).isprintable()
    if not (printable and all(0 < length <= MAX_REFERENCE_LENGTH for length in lengths)):
        raise InvalidRequest(f"a reference has 1 to {MAX_REFERENCE_LENGTH} printable characters")
    if max(map(abs, lines.amounts_cents), default=0) > MAX_AMOUNT_CENTS:
        raise InvalidRequest(f"an amount is at most {MAX_AMOUNT_CENTS} cents")
    return [_read_day(text, now) for text in set(lines.dates)]


def _raise_for_first_bad_line(lines: files.Lines, now: datetime) -> None:
    for index, (reference, day, cents) in enumerate(zip(*lines, strict=True)):
        try:
            _check(files.Lines([reference], [day], [cents]), now)
        except InvalidRequest as error:
            raise InvalidRequest(error.message, index=index) from None


def _read_day(text: str, now: datetime) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = None
    if day is None or day.isoformat() != text or day.year < 1970:
        raise InvalidRequest(f"date {text[:40]!r} is not a day since 1970, such as 2026-12-25")
    if day > accounting_date(now) + timedelta(days=MAX_DAYS_AHEAD):
        raise InvalidRequest(f"date {text} is more than {MAX_DAYS_AHEAD} days ahead")
    return day
