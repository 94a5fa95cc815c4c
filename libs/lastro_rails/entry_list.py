"""The Conta PI's entry list: the file that a camt.052 announces. Its layout is our own choice.

A list proves that a payment did not settle only if it is whole, so a reader that gets to the end
without `Malformed` has seen the announced file, and every announced entry.
"""

import gzip
import hashlib
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import IO, NamedTuple

from lastro_rails import fields
from lastro_rails.errors import Malformed
from lastro_rails.spi import EntryListNotice
from lastro_rails.unconfirmed import ENTRY_LIST_COLUMNS

_HEADING = (",".join(ENTRY_LIST_COLUMNS) + "\n").encode()
_CHUNK_BYTES = 2**20
_MAX_LINE_BYTES = 256


class ListedEntry(NamedTuple):
    """One settled movement."""

    operation_id: str
    """An EndToEndId, a RtrId, or the STR's number for a liquidity movement."""
    end_to_end_id: str
    credit: bool
    amount_cents: int
    settle_time: datetime
    debtor_ispb: str
    """Like the creditor's, empty for a liquidity movement."""
    creditor_ispb: str


def write(entries: Iterable[ListedEntry], file: IO[bytes]) -> tuple[str, int]:
    """The file's hash, and the number of entries."""
    lines = (
        f"{entry.operation_id},{entry.end_to_end_id},{'CRDT' if entry.credit else 'DBIT'},"
        f"{fields.write_amount(entry.amount_cents)},{fields.write_time(entry.settle_time)},"
        f"{entry.debtor_ispb},{entry.creditor_ispb}\n"
        for entry in entries
    )
    count = 0
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as compressed:
        compressed.write(_HEADING)
        while batch := list(islice(lines, 10_000)):
            compressed.write("".join(batch).encode())
            count += len(batch)
    return _hash(file), count


def chunks(file: IO[bytes], notice: EntryListNotice) -> Iterator[bytes]:
    """Whole lines of CSV without the heading, as COPY takes them. No field is ever quoted."""
    if _hash(file) != notice.file_hash.upper():
        raise Malformed("the entry list is not the announced file: its hash differs")
    count = 0
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as text:
            if text.readline(_MAX_LINE_BYTES) not in (_HEADING, b""):
                raise Malformed("the entry list does not have the expected columns")
            while chunk := text.read(_CHUNK_BYTES) + text.readline(_MAX_LINE_BYTES):
                if not chunk.endswith(b"\n"):
                    raise Malformed("the entry list has an unfinished or overlong line")
                count += chunk.count(b"\n")
                if count > notice.entry_count:
                    raise Malformed(f"the entry list has more than {notice.entry_count} entries")
                yield chunk
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Malformed("the entry list is not valid gzip") from None
    if count != notice.entry_count:
        raise Malformed(f"the entry list has {count} of {notice.entry_count} entries")


def read(file: IO[bytes], notice: EntryListNotice) -> Iterator[ListedEntry]:
    lines = (line for chunk in chunks(file, notice) for line in chunk.splitlines())
    for number, line in enumerate(lines, start=2):
        try:
            own_id, end_to_end_id, side, amount, time, debtor, creditor = line.decode().split(",")
            credit = {"CRDT": True, "DBIT": False}[side]
            cents, settled = fields.read_amount(amount), fields.read_time(time, "settle_time")
        except (ValueError, KeyError):
            raise Malformed(f"line {number} of the entry list is unreadable") from None
        yield ListedEntry(own_id, end_to_end_id, credit, cents, settled, debtor, creditor)


def _hash(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    file.seek(0)
    while chunk := file.read(_CHUNK_BYTES):
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest().upper()
