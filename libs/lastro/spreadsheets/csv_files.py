"""The lines of a CSV file, in constant memory."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from lastro.spreadsheets.problems import Problems
from lastro.spreadsheets.tables import Lines, MissingColumns, Table, find_header, trimmed

MAX_LINE_CHARACTERS = 65_536

_DELIMITERS = ",;\t|"
# How exports keep Excel from dropping leading zeros.
_DIGITS_AS_FORMULA = re.compile(r'="([0-9]+)"')


def open_table(
    file: TextIO, path: Path, lacking: MissingColumns, problems: Problems, encoding_option: str
) -> Table:
    """The header also shows which delimiter is in use."""
    texts = _texts(file, path, problems, encoding_option)
    delimiter = ""

    def split_every_way() -> Lines:
        nonlocal delimiter
        for number, text in enumerate(texts, start=1):
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
                yield number, [trimmed(cell) for cell in cells]

    line, header = find_header(split_every_way(), lacking)
    return Table(line, header, _lines(texts, path, line, delimiter, problems), delimiter)


def _texts(file: TextIO, path: Path, problems: Problems, encoding_option: str) -> Iterator[str]:
    number = 1
    try:
        while text := file.readline(MAX_LINE_CHARACTERS + 1):
            if len(text) > MAX_LINE_CHARACTERS:
                problems.add(path, number, f"longer than {MAX_LINE_CHARACTERS} characters")
                break
            yield text.removeprefix("\N{BYTE ORDER MARK}") if number == 1 else text
            number += 1
        else:
            return
    except UnicodeDecodeError as error:
        usual = "cp1252 for Excel's plain CSV, or utf-16 for its Unicode text"
        problems.add(
            path,
            number + error.object.count(b"\n", 0, error.start),
            f"this is not {file.encoding} text: name this file's encoding, such as "
            f"{encoding_option} {usual if error.encoding == 'utf-8' else 'utf-8'}",
        )
    problems.require_none()


def _lines(
    texts: Iterator[str], path: Path, header_line: int, delimiter: str, problems: Problems
) -> Lines:
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            yield line, [_value(trimmed(cell)) for cell in cells]
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        problems.add(path, line, f"a quote is out of place or never closed ({error})")


def _value(cell: str) -> str:
    digits = cell.startswith("=") and _DIGITS_AS_FORMULA.fullmatch(cell)
    return digits[1] if digits else cell
