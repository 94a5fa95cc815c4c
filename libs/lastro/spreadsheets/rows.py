"""Readers of a value, which may take more than one cell of its row."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple


class Row(NamedTuple):
    line: int
    cells: Mapping[str, str]
    """By name, for each known column that the file has."""
    delimiter: str


class RowReader(ABC):
    """Reads one value from each row of one file, and may remember what earlier rows showed."""

    alternatives: Sequence[Collection[str]] = ()
    """Groups of columns, any of which a file may have in place of this one."""

    @abstractmethod
    def read(self, row: Row) -> Any:
        """None if it was left empty. Raises `InvalidRequest`."""

    def ambiguities(self) -> Iterator[tuple[int, str]]:
        """After the last row: each line whose meaning the file never settled, and why."""
        return iter(())


class OneCell(RowReader):
    def __init__(self, name: str, read_cell: Callable[[str], Any]) -> None:
        self._name = name
        self._read_cell = read_cell

    def read(self, row: Row) -> Any:
        cell = row.cells.get(self._name)
        return self._read_cell(cell) if cell else None
