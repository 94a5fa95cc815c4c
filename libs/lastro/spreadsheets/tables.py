"""What a CSV file and a workbook's sheet have in common."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

MAX_LINES_TO_HEADER = 50

Lines = Iterator[tuple[int, list[str]]]
"""Each line's number, and its cells as text."""

MissingColumns = Callable[[Sequence[str]], list[str]]
"""The required columns that a line does not name. A header lacks none."""


class Table(NamedTuple):
    header_line: int
    """Zero if the file is empty. If no line is a header, the one that comes closest."""
    header: list[str]
    lines: Lines
    delimiter: str = ""


class DateCell(str):
    """A workbook's date, which was stored as a date and not as text."""


class UnreadableCell(str):
    """A workbook's cell that has no value to rely on. The text is the cause."""


def trimmed(cell: str) -> str:
    return cell.strip(" \t\r\n\0\N{NO-BREAK SPACE}")


def find_header(lines: Lines, lacking: MissingColumns) -> tuple[int, list[str]]:
    """Takes from `lines` up to the header, and no further."""
    closest: tuple[int, list[str]] = (0, [])
    fewest = None
    for number, cells in lines:
        if number > MAX_LINES_TO_HEADER:
            break
        if not (count := len(lacking(cells))):
            return number, cells
        if any(cells) and (fewest is None or count < fewest):
            closest, fewest = (number, cells), count
    return closest
