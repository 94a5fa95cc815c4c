"""A day's file against the ledger's postings, from its first line sent to its breaks raised."""

import asyncio
from collections.abc import AsyncIterator
from datetime import date, timedelta
from time import perf_counter

from lastro.brasilia import accounting_date, start_of
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro.reconciler.v1.reconciler_pb2 import DESCRIPTOR, UploadLinesRequest
from lastro_cli.output import tell
from lastro_dev.bench.measurement import Report
from lastro_dev.bench.rig import Rig, on_one_stack, verify

_USUAL_ITEMS = 5_000_000
_LINES_PER_PART = 9_999
_FAULTS = (
    *(pb.BREAK_KIND_MISSING_THERE, pb.BREAK_KIND_AMOUNT),
    *(pb.BREAK_KIND_DUPLICATE, pb.BREAK_KIND_MISSING_HERE),
)
# Like EndToEndIds, the references all start alike, and their ends are scattered.
_PREFIX = "E99999001202601011200"
_SCATTER = 61_803_398_873
_UPLOAD_LINES = DESCRIPTOR.services_by_name["ReconcilerService"].methods_by_name["UploadLines"]


@on_one_stack()
async def run(rig: Rig) -> Report:
    count, day = (
        rig.options.size or _USUAL_ITEMS,
        accounting_date(rig.stack.now()) - timedelta(days=1),
    )
    _, (parts, csv) = await asyncio.gather(
        _seed_postings(rig, count, day), asyncio.to_thread(_write_file, count, str(day))
    )
    baseline_rate = count / await _time_copy_and_join(rig, csv)

    reconciler = rig.bank.with_options(timeout_seconds=3600).reconciler
    waiting = iter(enumerate(parts))

    async def send() -> None:
        for part, request in waiting:
            upload = UploadLinesRequest.FromString(request)
            upload.upload_id, upload.part = "bench", part
            await rig.bank.session.call("reconciler", _UPLOAD_LINES, upload)

    async with rig.timed(f"{count:,} items") as measured:
        await asyncio.gather(send(), send(), send())
        await reconciler.compare_file(
            counterparty=pb.COUNTERPARTY_CARD, upload_id="bench", part_count=len(parts)
        )
        measured.count = count

    found = {each.reference: each.kind async for each in reconciler.iter_breaks(page_size=1000)}
    found.pop("balance", None)
    planted = {_reference(n): _fault(n) for n in range(0, count, _LINES_PER_PART)}
    verify(found == planted, "every fault planted is a break of its kind, and nothing else is")
    return measured.report("COPY and one full join", baseline_rate, breaks=len(found))


def _reference(number: int) -> str:
    return f"{_PREFIX}{number * _SCATTER % 10**11:011}"


def _fault(number: int) -> int:
    return _FAULTS[number // _LINES_PER_PART % len(_FAULTS)]


async def _seed_postings(rig: Rig, count: int, day: date) -> None:
    """Straight into the reconciler's copy of the ledger, less those that are to be missing."""
    tell(f"Seeding {count:,} postings...")
    missing = _FAULTS.index(pb.BREAK_KIND_MISSING_HERE) * _LINES_PER_PART
    async with rig.stack.superuser("reconciler") as db:
        indexes = await db.fetch(
            "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'postings'"
        )
        await db.execute("".join(f"DROP INDEX {index['indexname']};" for index in indexes))
        await db.execute(
            f"""INSERT INTO postings (post_time, amount_cents, day, counterparty, reference)
                SELECT $1, -100 - n % {_LINES_PER_PART}, $2, {pb.COUNTERPARTY_CARD},
                       '{_PREFIX}' || lpad((n * {_SCATTER} % {10**11})::text, 11, '0')
                FROM (SELECT generate_series(0, $3::bigint - 1) AS n) numbers
                WHERE n % {_LINES_PER_PART * len(_FAULTS)} <> {missing}""",
            *(start_of(day), day, count),
        )
        await db.execute("SET maintenance_work_mem = '512MB'")
        await db.execute(";".join(index["indexdef"] for index in indexes))
        await db.execute("VACUUM ANALYZE postings")


def _write_file(count: int, day: str) -> tuple[list[bytes], list[bytes]]:
    """As requests and as CSV. The first line of each part has a fault."""
    parts, csv = [], []
    for start in range(0, count, _LINES_PER_PART):
        references = [_reference(n) for n in range(start, min(start + _LINES_PER_PART, count))]
        amounts = [-100 - offset for offset in range(len(references))]
        match _fault(start):
            case pb.BREAK_KIND_MISSING_THERE:
                del references[0], amounts[0]
            case pb.BREAK_KIND_AMOUNT:
                amounts[0] -= 1
            case pb.BREAK_KIND_DUPLICATE:
                references.append(references[0])
                amounts.append(amounts[0])
        dates = [day] * len(amounts)
        part = UploadLinesRequest(references=references, dates=dates, amounts_cents=amounts)
        parts.append(part.SerializeToString())
        csv.append("".join(map("{},{},{}\n".format, references, dates, amounts)).encode())
    return parts, csv


async def _time_copy_and_join(rig: Rig, csv: list[bytes]) -> float:
    """The baseline's seconds. It gets as much memory as the reconciler, and finds no duplicate."""

    async def source() -> AsyncIterator[bytes]:
        for part in csv:
            yield part

    await rig.settle()
    tell("Measuring COPY and one full join...")
    async with rig.stack.superuser("reconciler") as db:
        await db.execute(
            """SET work_mem = '64MB'; SET jit = off;
               CREATE TEMPORARY TABLE lines (reference text COLLATE "C", day date, cents bigint)"""
        )
        started = perf_counter()
        columns = "reference", "day", "cents"
        await db.copy_to_table("lines", source=source(), columns=columns, format="csv")
        differences = await db.fetch(
            """SELECT reference FROM lines FULL JOIN postings USING (reference)
               WHERE cents IS DISTINCT FROM amount_cents"""
        )
        seconds = perf_counter() - started
    verify(differences, "the baseline finds differences")
    return seconds
