"""Answers to camt.060: a balance, one entry, or a file of entries."""

import sqlite3
import tempfile
import time
from datetime import timedelta
from itertools import islice
from pathlib import Path

from lastro import brasilia
from lastro_rails import entry_list, spi, unconfirmed
from lastro_sandbox.pix.books import Books, Operation
from lastro_sandbox.pix.central_bank import CentralBank, Destination, UnitOfWork
from lastro_sandbox.pix.settlement import PROCESSING_ERROR

_FILE_LIFE_SECONDS = 3600


def report_balance(
    unit: UnitOfWork, to: Destination, query_id: str, query: spi.BalanceQuery
) -> None:
    """The total counts exactly the entries settled before its time, so that lists add up to it."""
    moment = brasilia.end_of(query.day) if query.day else unit.now
    if moment > unit.now:
        unit.refuse(to, query_id, PROCESSING_ERROR, "that day has not closed")
        return
    balance = unit.books.balance(to.ispb)
    total_cents = balance.total_cents - unit.books.moved_cents(to.ispb, since=moment)
    blocked_cents = 0 if query.day else min(balance.blocked_cents, total_cents)
    available_cents = total_cents - blocked_cents
    unit.send(to, spi.BalanceReport(query_id, to.ispb, available_cents, blocked_cents, moment))


def report_entry(unit: UnitOfWork, to: Destination, query_id: str, query: spi.EntryQuery) -> None:
    mode, operation = (
        unit.central_bank.injector.faults.entry_queries,
        unit.books.get(query.operation_id),
    )
    if mode == "silent":
        return
    if mode == "failed":
        unit.refuse(to, query_id, PROCESSING_ERROR, "the query failed")
    elif operation is None or not _concerns(operation, to.ispb):
        unit.refuse(to, query_id, unconfirmed.ENTRY_NOT_FOUND, "")
    else:
        decided = mode != "undecided"
        settle_time = operation.settle_time if decided else None
        entry = spi.Entry(
            query_id=query_id,
            ispb=to.ispb,
            operation_id=operation.id,
            end_to_end_id=operation.end_to_end_id,
            amount_cents=operation.amount_cents,
            credit=operation.debtor_account != to.ispb,
            booked=settle_time is not None,
            reason=operation.reason if decided else "",
            settle_time=settle_time,
            accounting_date=brasilia.accounting_date(settle_time) if settle_time else None,
            debtor_ispb=operation.debtor_ispb,
            creditor_ispb=operation.creditor_ispb,
        )
        unit.send(to, spi.EntryReport([entry]))


async def report_entry_list(
    central_bank: CentralBank, to: Destination, query_id: str, query: spi.EntryListQuery
) -> None:
    mode, end = central_bank.injector.faults.entry_lists, query.end_time
    if mode == "silent":
        return
    if mode == "failed":
        await central_bank.commit(
            lambda unit: unit.refuse(to, query_id, PROCESSING_ERROR, "the list failed")
        )
        return
    if mode == "lagging":
        lag = timedelta(seconds=unconfirmed.ENTRY_LIST_LAG_SECONDS * central_bank.time_scale)
        end = min(end, central_bank.clock.now() - lag)

    def write(db: sqlite3.Connection) -> spi.EntryListNotice:
        def write_first(most: int | None) -> tuple[Path, int]:
            settled = islice(Books(db).settled(to.ispb, query.start_time, end), most)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                name, count = entry_list.write(
                    (_listed(operation, to.ispb) for operation in settled), file
                )
            return Path(file.name).replace(folder / name), count

        folder = _without_old_files(central_bank.files / to.ispb)
        path, count = write_first(None)
        if mode == "partial":
            path, _ = write_first(count // 2)
        elif mode == "corrupt":
            path.write_bytes(path.read_bytes()[:-1])
        elif mode == "missing":
            path.unlink()
        return spi.EntryListNotice(query_id, to.ispb, count, path.name)

    notice = await central_bank.store.scan(write)
    await central_bank.commit(lambda unit: unit.send(to, notice))


def _concerns(operation: Operation, ispb: str) -> bool:
    reached_receiver = operation.forwarded or operation.state == "settled"
    return ispb == operation.debtor_account or (
        ispb == operation.creditor_account and reached_receiver
    )


def _listed(operation: Operation, ispb: str) -> entry_list.ListedEntry:
    if operation.settle_time is None:
        raise ValueError("only what has settled is listed")
    return entry_list.ListedEntry(
        operation.reference,
        operation.end_to_end_id,
        operation.creditor_account == ispb,
        operation.amount_cents,
        operation.settle_time,
        operation.debtor_ispb,
        operation.creditor_ispb,
    )


def _without_old_files(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for file in folder.iterdir():
        if file.stat().st_mtime < time.time() - _FILE_LIFE_SECONDS:
            file.unlink()
    return folder
