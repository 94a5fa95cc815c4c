"""Rows of a CSV file or a workbook, however a spreadsheet laid it out."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from lastro.errors import InvalidRequest
from lastro.extras import needs_extra
from lastro.spreadsheets import csv_files, summaries
from lastro.spreadsheets.amounts import Amounts
from lastro.spreadsheets.cells import means_empty
from lastro.spreadsheets.garbling import is_garbled
from lastro.spreadsheets.headers import find_columns, normalized
from lastro.spreadsheets.problems import BadFile, Problems
from lastro.spreadsheets.rows import OneCell, Row, RowReader
from lastro.spreadsheets.tables import Lines, Table, UnreadableCell
from lastro.spreadsheets.unknown_columns import UnknownColumn, suggests_a_debit

Columns = Mapping[str, Callable[[str], Any] | RowReader]
"""Each column's name, and what reads its cells or raises `InvalidRequest`."""

_ZIP_SIGNATURE = b"PK\x03\x04"
_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_MAX_FOOTER_LINES = 20
_UNTITLED = UnknownColumn("")


def read_rows(
    path: Path,
    columns: Columns,
    *,
    optional: Collection[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    ignored: Collection[str] = (),
    encoding: str = "utf-8",
    sheet: str = "",
    option_prefix: str = "--",
    warn: Callable[[str], None] = lambda _: None,
    on_balance: Callable[[summaries.StatedBalance], None] = lambda _: None,
) -> Iterator[tuple[int, list[Any]]]:
    """Each row's line number and values, in the order of `columns`. What is left out is None.

    `aliases` has other titles for these columns, and the further columns that a `RowReader` uses.
    `ignored` has the titles of the columns that the user says to leave out. Errors name the
    options for this file's encoding and sheet with `option_prefix`.

    Rows of totals are checked and left out. Rows of balances go to `on_balance`, which may raise
    `InvalidRequest`.

    Bad rows are skipped and then raised together as `BadFile`, so read to the end before acting.
    """
    encoding_option = f"{option_prefix}encoding"
    reader = _Reader(path, columns, optional, aliases or {}, ignored, encoding_option, on_balance)
    try:
        with path.open("rb") as file:
            start = file.peek(len(_ZIP_SIGNATURE))
            if start.startswith(_OLD_OFFICE_SIGNATURE):
                raise BadFile(
                    f"{path.name} is an .xls workbook, or has a password: "
                    "save it as .xlsx with no password, or as CSV"
                )
            if start.startswith(_ZIP_SIGNATURE):
                with needs_extra("xlsx"):  # Only now, since openpyxl is slow to load.
                    from lastro.spreadsheets import workbooks

                option = f"{option_prefix}sheet"
                table = workbooks.open_table(file, path, reader.lacking, sheet, option, warn)
            else:
                text = TextIOWrapper(file, encoding=encoding, newline="")
                table = csv_files.open_table(
                    text, path, reader.lacking, reader.problems, encoding_option
                )
            yield from reader.rows(table, warn)
    except OSError as error:
        raise BadFile(f"cannot read {path}: {error.strerror}") from None
    except (LookupError, UnicodeError) as error:
        raise BadFile(f"cannot read {path.name} as {encoding}: {error}") from None
    reader.problems.require_none()


class _Reader:
    def __init__(
        self,
        path: Path,
        columns: Columns,
        optional: Collection[str],
        aliases: Mapping[str, Sequence[str]],
        ignored: Collection[str],
        encoding_option: str,
        on_balance: Callable[[summaries.StatedBalance], None],
    ) -> None:
        self.problems = Problems()
        self._path = path
        self._readers = {
            name: reader if isinstance(reader, RowReader) else OneCell(name, reader)
            for name, reader in columns.items()
        }
        self._required = [name for name in columns if name not in optional]
        self._aliases = {**aliases, **{name: aliases.get(name, ()) for name in columns}}
        self._ignored = ignored
        self._encoding_option = encoding_option
        self._on_balance = on_balance
        self._has_movements = isinstance(columns.get("amount"), Amounts)
        self._has_debit = False
        self._suggested_debit: tuple[int, int, str] | None = None  # Line, column index and cell.
        self._totals = {
            name: summaries.Totals(name)
            for name, reader in self._readers.items()
            if isinstance(reader, Amounts)
        }

    def lacking(self, header: Sequence[str]) -> list[str]:
        found = find_columns(header, self._aliases, self._ignored).keys()

        def has_alternative(name: str) -> bool:
            return any(found >= set(group) for group in self._readers[name].alternatives)

        return [name for name in self._required if name not in found and not has_alternative(name)]

    def rows(self, table: Table, warn: Callable[[str], None]) -> Iterator[tuple[int, list[Any]]]:
        indexes = self._column_indexes(table)
        unknown = self._unknown_columns(table, indexes)
        if titles := [column.title for column in unknown.values() if column.title]:
            warn(f"{self._path.name}: ignoring the columns {', '.join(titles)}")
        width = len(table.header)
        titled_width = max(index for index, title in enumerate(table.header) if title) + 1
        identifying = [name for name in self._required if name not in self._totals]
        summary_count = 0
        for line, cells in self._without_footer(table, warn):
            # Between commas, even an empty extra cell may mean that `10,50` was split in two.
            is_split = len(cells) > width and table.delimiter == ","
            if is_split or (table.delimiter and any(cells[titled_width:])):
                cause = (
                    f"{len(cells)} cells for {titled_width} columns; put quotes around a value that"
                )
                self._report(line, f"{cause} has {table.delimiter!r} in it")
                continue
            for index in range(width, len(cells)):  # A sheet's cells beyond its last title.
                unknown.setdefault(index, _UNTITLED)
            cells += [""] * (width - len(cells))
            row = Row(
                line, {name: cells[index] for name, index in indexes.items()}, table.delimiter
            )
            if not self._is_legible(row):
                continue
            if self._handle_summary(row, cells, identifying):
                summary_count += 1
            elif values := self._values(row):
                if unknown:
                    self._check_unknown(line, cells, values, unknown)
                yield line, values
        if summary_count:
            warn(f"{self._path.name}: leaving out the rows of balances and totals: {summary_count}")
        self._check_suggested_debit(unknown)
        for name, reader in self._readers.items():
            for line, cause in reader.ambiguities():
                self._report(line, f"{name}: {cause}")

    def _without_footer(self, table: Table, warn: Callable[[str], None]) -> Lines:
        """Also without empty lines, and the header that each page of a report repeats."""
        notes: list[tuple[int, list[str]]] = []
        for line, cells in table.lines:
            if not any(cells) or cells == table.header:
                continue
            if len(notes) < _MAX_FOOTER_LINES and summaries.is_note(cells):
                notes.append((line, cells))
                continue
            yield from notes  # Among the rows, it may be one that lost its other cells.
            notes.clear()
            yield line, cells
        for line, cells in notes:
            warn(f"{self._path.name}, line {line}: leaving out the note {cells[0][:40]!r}")

    def _handle_summary(self, row: Row, cells: Sequence[str], identifying: Sequence[str]) -> bool:
        """Whether the row is a balance or a total, which moves no money."""
        required = [row.cells[name] for name in identifying if name in row.cells] or [""]
        description = row.cells.get("description", "")
        try:
            if summaries.is_total(cells, required, has_movements=self._has_movements):
                if not self.problems:  # A row that was not read is missing from the sums.
                    for totals in self._totals.values():
                        totals.check(row)
            elif self._has_movements and (
                label := summaries.balance_label(cells, required[0], description)
            ):
                if balance := summaries.stated_balance(row, label):
                    self._on_balance(balance)
            else:
                return False
        except InvalidRequest as error:
            self._report(row.line, error.message)
        return True

    def _column_indexes(self, table: Table) -> dict[str, int]:
        name, titles = self._path.name, table.header
        where = f"{name}, line {table.header_line}"
        if any("\0" in title for title in titles):
            raise BadFile(f"{where} has NUL characters: try {self._encoding_option} utf-16")
        if garbled := [title for title in titles if is_garbled(title)]:
            raise BadFile(f"{where}: {self._garbled(garbled[0])}")
        if (lacking := self.lacking(titles)) == self._required:
            state = "has no header" if table.header_line else "is empty"
            raise BadFile(f"{name} {state}: line 1 should name the columns {','.join(lacking)}")
        if lacking:
            raise BadFile(f"{where}: the header lacks {', '.join(lacking)}")
        indexes = find_columns(titles, self._aliases, self._ignored)
        for column, index in indexes.items():
            if [normalized(title) for title in titles].count(normalized(titles[index])) > 1:
                raise BadFile(f"{where}: two columns are named {column}")
        return indexes

    def _unknown_columns(
        self, table: Table, indexes: Mapping[str, int]
    ) -> dict[int, UnknownColumn]:
        ignored = {normalized(title) for title in self._ignored}
        return {
            index: UnknownColumn(title)
            for index, title in enumerate(table.header)
            if index not in indexes.values() and normalized(title) not in ignored
        }

    def _check_unknown(
        self, line: int, cells: Sequence[str], values: list[Any], unknown: dict[int, UnknownColumn]
    ) -> None:
        """A column that is reported leaves `unknown`, so that it is reported once."""
        is_debit = any(
            isinstance(reader, Amounts) and (value or 0) < 0
            for reader, value in zip(self._readers.values(), values, strict=True)
        )
        self._has_debit |= is_debit
        lacks_signs = self._has_movements and not self._has_debit
        for index, column in list(unknown.items()):
            cell = cells[index] if index < len(cells) else ""
            if cell and column.could_change_money(cell, is_debit=is_debit):
                self._report_unknown(line, index, unknown.pop(index), cell)
            elif lacks_signs and not self._suggested_debit and suggests_a_debit(cell):
                self._suggested_debit = line, index, cell

    def _check_suggested_debit(self, unknown: Mapping[int, UnknownColumn]) -> None:
        """With no debit in the whole file, a column that says `Pix enviado` may hold the signs."""
        if self._suggested_debit and not self._has_debit:
            line, index, cell = self._suggested_debit
            if index in unknown:
                self._report_unknown(line, index, unknown[index], cell)

    def _report_unknown(self, line: int, index: int, column: UnknownColumn, cell: str) -> None:
        title = column.title[:40]
        name = f"the column {title!r}" if title else f"column {index + 1}"
        way_out = f"pass --ignore-column {title!r}" if title else "remove it"
        self._report(
            line,
            f"{name} is not understood, and its {cell[:40]!r} could change the money: "
            f"give it a known name or, if it changes nothing, {way_out}",
        )

    def _is_legible(self, row: Row) -> bool:
        for name, cell in row.cells.items():
            if isinstance(cell, UnreadableCell):
                self._report(row.line, f"{name}: {cell}")
                return False
            if is_garbled(cell):
                self._report(row.line, f"{name}: {self._garbled(cell)}")
                return False
        return True

    def _values(self, row: Row) -> list[Any] | None:
        values = []
        for name, reader in self._readers.items():
            try:
                value = reader.read(row)
            except InvalidRequest as error:
                if name in self._required or not means_empty(row.cells.get(name, "")):
                    self._report(row.line, f"{name}: {error.message}")
                    continue
                value = None
            if value and name in self._totals:
                self._totals[name].add(value)
            if value is not None or name not in self._required:
                values.append(value)
            else:
                self._report(row.line, f"{name}: it is empty")
        return values if len(values) == len(self._readers) else None

    def _garbled(self, cell: str) -> str:
        return (
            f"{cell[:40]!r} has garbled accents: name the encoding that this file really has with "
            f"{self._encoding_option}, such as utf-8, or correct the text if it was saved so"
        )

    def _report(self, line: int, cause: str) -> None:
        self.problems.add(self._path, line, cause)
