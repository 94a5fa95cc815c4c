"""A column of dates, whose order of day and month the whole file has to settle."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache

from lastro.dates import DateOrder, WrittenDate, split_date
from lastro.errors import InvalidRequest
from lastro.spreadsheets import cells
from lastro.spreadsheets.rows import Row, RowReader
from lastro.spreadsheets.tables import DateCell

DATE_ALIASES = (
    *("data", "data lançamento", "data movimento", "data movimentação", "data mov"),
    *("data transação", "data operação", "data/hora", "data e hora", "dt", "dt lançamento"),
    *("dt movimento", "data contábil", "data liquidação", "transaction date", "posting date"),
    *("data lancto", "dt lancto", "dt mov"),
)

_DECIMAL_COMMA = re.compile(r",[0-9]{1,2}(?![0-9])")


@lru_cache(maxsize=8192)
def _split_date(cell: str) -> WrittenDate | None:
    return split_date(cells.bare_date(cell))


class Dates(RowReader):
    """Without a stated order the day comes first, provided that something in the file shows it."""

    def __init__(self, order: DateOrder | None, convert: Callable[[datetime], object]) -> None:
        self._order = order
        self._convert = convert
        self._is_brazilian = self._has_twelve_hour_clock = False
        self._text_has_day_over_12 = self._date_cell_has_day_over_12 = False
        self._has_bad_date = False
        self._first_ambiguous_text: tuple[int, str] | None = None
        self._first_ambiguous_date_cell: tuple[int, str] | None = None

    def read(self, row: Row) -> object:
        if not (cell := row.cells["date"]):
            return None
        try:
            moment = cells.moment(cell, self._order or DateOrder.DAY_FIRST)
        except InvalidRequest:
            self._has_bad_date = True
            raise
        if self._order is None:
            self._note_clues_to_order(row, cell, moment)
        return self._convert(moment)

    def ambiguities(self) -> Iterator[tuple[int, str]]:
        if self._has_bad_date:  # It may be the one that shows the order.
            return
        is_brazilian = self._is_brazilian and not self._has_twelve_hour_clock
        if self._first_ambiguous_text and not (self._text_has_day_over_12 or is_brazilian):
            line, cell = self._first_ambiguous_text
            yield (
                line,
                f"{cell[:40]!r} may have the day or the month first, and no other line shows "
                "which: pass --date-order day-first or --date-order month-first",
            )
        # A spreadsheet set up for the United States turns 03/02 into March, and leaves 25/02 text.
        is_half_converted = self._text_has_day_over_12 and not self._date_cell_has_day_over_12
        if self._first_ambiguous_date_cell and is_half_converted and not self._first_ambiguous_text:
            line, cell = self._first_ambiguous_date_cell
            yield (
                line,
                f"only days up to the 12th became dates, so {cell} may have its month and day "
                "swapped: correct the column or, if it is right, pass --date-order day-first",
            )

    def _note_clues_to_order(self, row: Row, cell: str, moment: datetime) -> None:
        reads_either_way = moment.day <= 12 and moment.day != moment.month
        if isinstance(cell, DateCell):
            self._date_cell_has_day_over_12 |= moment.day > 12
            if reads_either_way and not self._first_ambiguous_date_cell:
                self._first_ambiguous_date_cell = row.line, cell
        elif (written := _split_date(cell)) and written.is_swappable:
            self._text_has_day_over_12 |= moment.day > 12
            self._has_twelve_hour_clock |= written.time.endswith(("am", "pm"))
            self._is_brazilian = self._is_brazilian or _is_brazilian(row)
            if reads_either_way and not self._first_ambiguous_text:
                self._first_ambiguous_text = row.line, cell


def _is_brazilian(row: Row) -> bool:
    amounts = " ".join(row.cells.get(name, "") for name in ("amount", "debit", "credit"))
    has_dots = "." in cells.bare_date(row.cells["date"])[:3]
    return row.delimiter == ";" or has_dots or _DECIMAL_COMMA.search(amounts) is not None
