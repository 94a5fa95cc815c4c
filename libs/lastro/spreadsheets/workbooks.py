"""The lines of an .xlsx workbook, with each cell as the text that a CSV file would have."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from lastro.spreadsheets.problems import BadFile
from lastro.spreadsheets.tables import (
    DateCell,
    Lines,
    MissingColumns,
    Table,
    UnreadableCell,
    find_header,
    trimmed,
)

MAX_UNPACKED_BYTES = 300 * 2**20
MAX_COMPRESSION_RATIO = 100
MAX_SHEETS = 100
MAX_ROWS = 1_048_576
MAX_CELLS = 50_000_000

_SMALL_BYTES = 4 * 2**20
_EXACT_DIGITS = 15
_WORKBOOK_PART = "xl/workbook.xml"
_DEBIT_FORMAT = re.compile(r'"\s*D\s*"|\\D')
_NOT_CALCULATED = UnreadableCell(
    "its formula has no stored result: open the workbook in a spreadsheet, and save it again"
)


def open_table(
    file: BinaryIO,
    path: Path,
    lacking: MissingColumns,
    sheet: str,
    sheet_option: str,
    warn: Callable[[str], None],
) -> Table:
    """The sheet with that name, or else the only visible one that has the columns."""
    with _as_bad_file(path):
        workbook = _Workbook(file, path)
    names = workbook.sheet_names()
    if sheet and sheet not in names:
        raise BadFile(f"{path.name} has no sheet {sheet!r}, only {', '.join(names)}")
    tables = {}
    for name in [sheet] if sheet else workbook.sheet_names(only_visible=True):
        lines = workbook.lines(name)
        tables[name] = Table(*find_header(lines, lacking), lines)
    if not tables:
        raise BadFile(f"{path.name} has no visible sheet: name one with {sheet_option}")
    chosen = min(tables, key=lambda name: len(lacking(tables[name].header)))
    if not lacking(header := tables[chosen].header):
        alike = [name for name in tables if _may_continue(tables[name].header, header, lacking)]
        if len(alike) > 1:
            raise BadFile(
                f"{path.name} has rows in the sheets {', '.join(alike)}: "
                f"join them, or name one with {sheet_option}"
            )
        if not sheet and len(names) > 1:
            warn(f"{path.name}: reading only the sheet {chosen}")
    return tables[chosen]


def _may_continue(line: list[str], header: list[str], lacking: MissingColumns) -> bool:
    """Whether another sheet has nearly the same header, or rows as wide and no header at all."""
    has_numbers = any(cell[:1].isdigit() for cell in line)
    return len(lacking(line)) <= 1 or (has_numbers and len(header) - 1 <= len(line) <= len(header))


@contextmanager
def _as_bad_file(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            yield
    except BadFile:
        raise
    except Exception as error:  # The library has no error of its own for a damaged file.
        cause = f"{type(error).__name__}: {str(error)[:100]}"
        raise BadFile(f"{path.name} is damaged, or not an .xlsx workbook ({cause})") from None


class _Workbook:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file, self._path = file, path
        self._cell_count = 0
        with ZipFile(file) as archive:
            self._require_bounded(archive)
            # A program that writes formulas and cannot calculate them stores zeros, and asks this.
            self._awaits_calculation = _WORKBOOK_PART in archive.namelist() and bool(
                re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(_WORKBOOK_PART))
            )
        self._book = load_workbook(file, read_only=True, keep_links=False)
        if len(self._book.worksheets) > MAX_SHEETS:
            raise BadFile(f"{path.name} has more than {MAX_SHEETS} sheets")

    def sheet_names(self, *, only_visible: bool = False) -> list[str]:
        sheets = self._book.worksheets
        return [each.title for each in sheets if each.sheet_state == "visible" or not only_visible]

    def lines(self, name: str) -> Lines:
        rows, results = _rows(self._book[name]), self._stored_results(name)
        while True:
            with _as_bad_file(self._path):
                number, row = next(rows, (0, ()))
                if not number:
                    return
                self._cell_count += len(row)
                if number > MAX_ROWS or self._cell_count > MAX_CELLS:
                    raise self._too_large(f"has over {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
                if any(cell.data_type == "f" for cell in row):
                    stored = next(cells for at, cells in results if at == number)
                    cells = [self._result(*pair) for pair in zip(row, stored, strict=True)]
                else:
                    cells = [_text(cell) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            yield number, cells

    def _stored_results(self, name: str) -> Iterator[tuple[int, Any]]:
        """The library gives formulas or their results, so a sheet with formulas is read twice."""
        book = load_workbook(self._file, read_only=True, keep_links=False, data_only=True)
        yield from _rows(book[name])

    def _result(self, cell: Any, stored: Any) -> str:
        is_missing = stored.value is None and stored.data_type != "str"
        is_placeholder = self._awaits_calculation and stored.value == 0
        if cell.data_type == "f" and (is_missing or is_placeholder):
            return _NOT_CALCULATED
        return _text(stored)

    def _require_bounded(self, archive: ZipFile) -> None:
        """Reading a part stops at the size that it declares, so those sizes can be trusted."""
        unpacked = sum(part.file_size for part in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise self._too_large(f"unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB")
        packed = sum(part.compress_size for part in archive.infolist())
        if unpacked > max(_SMALL_BYTES, packed * MAX_COMPRESSION_RATIO):
            raise self._too_large(f"unpacks to more than {MAX_COMPRESSION_RATIO} times its size")

    def _too_large(self, cause: str) -> BadFile:
        return BadFile(f"{self._path.name} {cause}: save the sheet as CSV, which has no limit")


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # Some programs declare fewer rows than they write.
    return enumerate(sheet.iter_rows(), start=1)


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return UnreadableCell(f"it has the error {value[:40]}")
    if isinstance(value, date):
        return DateCell(value.isoformat().removesuffix("T00:00:00"))
    if cell.data_type == "n":
        return _number(value, cell.number_format or "")
    return trimmed(unescape(str(value)))


def _number(value: float, number_format: str) -> str:
    if not abs(value) < 10**_EXACT_DIGITS:
        return UnreadableCell(
            f"a spreadsheet keeps only {_EXACT_DIGITS} digits of a number: "
            "format the column as text, and fill it in again"
        )
    # Binary fractions and sums of them are wrong only far below the cent.
    number = round(Decimal(f"{value:.{_EXACT_DIGITS}g}"), 7).normalize()
    text = f"{number:f}"
    if re.fullmatch("0+", number_format) and text.isdigit():
        return text.zfill(len(number_format))
    if number.as_tuple().exponent == -3:
        text += "0"  # So that it cannot be taken for thousands.
    if number > 0 and _DEBIT_FORMAT.search(number_format.split(";")[0]):
        text += " D"
    return text
