"""A boleto's three spellings: the barcode, a bank's typed line, and a utility's."""

import re
from collections.abc import Callable, Iterable
from datetime import date
from itertools import cycle
from operator import mul

from msgspec import Struct

from lastro_rails import pasted
from lastro_rails.boleto import calendar
from lastro_rails.errors import Malformed

MAX_LENGTH = 200

_BARCODE_DIGITS, _BANK_LINE_DIGITS, _UTILITY_LINE_DIGITS = 44, 47, 48
_UTILITY, _REAL, _OTHER_CURRENCY = "8", "9", "0"
_FIELD_5, _AMOUNT = 33, 37
"""Where a bank's line has its last field and, after the due factor, its amount."""
_SEPARATORS = re.compile("[ .-]")
_PRINTED_LINE = re.compile(r"[0-9]{5}\.[0-9]{5} ?[0-9]{5}\.")
# A slip prints the bank's code and its check digit just before the line, which repeats the code.
_BANK_HEADING = re.compile(r"^\|? ?([0-9]{3})-[0-9Xx][ |]+(?=\1[0-9]{2}\.)")
# Each digit, to the sum of the digits of its double.
_DOUBLED = str.maketrans("0123456789", "0246813579")
_SEGMENTS = {
    "1": "city",
    "2": "water",
    "3": "power and gas",
    "4": "telecommunications",
    "5": "government",
    "6": "other companies",
    "7": "traffic fines",
    "9": "a bank's own use",
}


class Boleto(Struct, frozen=True):
    """What the code itself says. Only the clearing house knows what is owed today."""

    barcode: str

    @property
    def utility(self) -> bool:
        return self.barcode[0] == _UTILITY

    @property
    def bank_code(self) -> str:
        return "" if self.utility else self.barcode[:3]

    @property
    def segment(self) -> str:
        return _SEGMENTS[self.barcode[1]] if self.utility else ""

    @property
    def amount_cents(self) -> int:
        """Zero if it states none in reais."""
        code = self.barcode
        if self.utility:
            return int(code[4:15]) if code[2] in "68" else 0
        if code[3] != _REAL:
            return 0
        # With no due factor, an amount too large for ten digits takes the factor's place.
        return int(code[9:19] if self._factor else code[5:19])

    @property
    def card_bill(self) -> bool:
        """With neither an amount nor a due date, the same line serves month after month."""
        return not self.utility and not int(self.barcode[5:19])

    def due_date(self, today: date) -> date | None:
        return calendar.due_date(self._factor, today) if self._factor else None

    @property
    def line(self) -> str:
        """As it is printed."""
        code = self.barcode
        if self.utility:
            check = _utility_check(code)
            return " ".join(f"{block}-{check(block)}" for block in _cut(code, 11))
        fields = code[:4] + code[19:24], code[24:34], code[34:]
        checked = (field + _modulo_10(field) for field in fields)
        dotted = (f"{field[:5]}.{field[5:]}" for field in checked)
        return " ".join((*dotted, code[4], code[5:19]))

    @property
    def _factor(self) -> int:
        return 0 if self.utility or self.barcode[5] == "0" else int(self.barcode[5:9])


def decode(text: str) -> Boleto:
    """Takes any of the three, with or without its dots, dashes and spaces."""
    if len(text) > MAX_LENGTH:
        raise Malformed(f"a boleto's line has at most {MAX_LENGTH} characters")
    text = _BANK_HEADING.sub("", pasted.plain(text))
    digits = _SEPARATORS.sub("", text)
    if re.fullmatch("[0-9][0-9,]*[Ee][+]4[3-7]", digits):
        raise Malformed("a spreadsheet has rounded this line to a number: type it again, as text")
    if stray := re.search("[^0-9]", digits):
        raise Malformed(f"a boleto's line has only digits, dots and spaces, not {stray[0]!r}")
    if digits[:1] == _UTILITY:
        return Boleto(_utility_barcode(digits))
    is_barcode = len(digits) == _BARCODE_DIGITS and not _PRINTED_LINE.match(text)
    return Boleto(_bank_barcode(digits if is_barcode else _whole_line(digits)))


def for_bank(bank_code: str, amount_cents: int, due: date | None, free_field: str) -> Boleto:
    factor = calendar.due_factor(due) if due else 0
    rest = f"{bank_code}{_REAL}{factor:04}{amount_cents:010}{free_field:0>25}"
    return decode(rest[:4] + _bank_check(rest) + rest[4:])


def for_utility(segment: int, amount_cents: int, free_field: str) -> Boleto:
    rest = f"{_UTILITY}{segment}8{amount_cents:011}{free_field:0>29}"
    return decode(rest[:3] + _modulo_11(rest) + rest[3:])


def _whole_line(digits: str) -> str:
    """A line that states no amount is often printed without some or all of its last zeros."""
    if not _FIELD_5 <= len(digits) < _BANK_LINE_DIGITS:
        return digits
    # Zeros after part of an amount or of a factor would make another, which may pass the check.
    unfinished = digits[_AMOUNT:] if len(digits) > _AMOUNT else digits[_FIELD_5:]
    if unfinished.strip("0"):
        raise Malformed(
            f"a boleto's line has {_BANK_LINE_DIGITS} digits, and its barcode {_BARCODE_DIGITS}; "
            f"this has {len(digits)}, and only a line with no amount may be short"
        )
    return digits.ljust(_BANK_LINE_DIGITS, "0")


def _bank_barcode(digits: str) -> str:
    _require_length(digits, _BANK_LINE_DIGITS, "a boleto's line")
    code = digits
    if len(digits) == _BANK_LINE_DIGITS:
        _require_parts("field", (digits[:10], digits[10:21], digits[21:32]), _modulo_10)
        code = digits[:4] + digits[32:] + digits[4:9] + digits[10:20] + digits[21:31]
    if code[4] != _bank_check(code[:4] + code[5:]):
        if code == digits:
            raise Malformed("the barcode's general check digit, its 5th, is wrong")
        raise Malformed("the general check digit, field 4, is wrong: check it and field 5")
    if code[3] not in (_REAL, _OTHER_CURRENCY):
        raise Malformed("the 4th digit of a boleto names its currency, and is 9 or 0")
    return code


def _utility_barcode(digits: str) -> str:
    _require_length(digits, _UTILITY_LINE_DIGITS, "a utility's line, which starts with 8,")
    if digits[1] not in _SEGMENTS or digits[2] not in "6789":
        raise Malformed("no utility's line starts like this: check its 2nd and 3rd digits")
    code, check = digits, _utility_check(digits)
    if len(digits) == _UTILITY_LINE_DIGITS:
        _require_parts("block", blocks := _cut(digits, 12), check)
        code = "".join(block[:-1] for block in blocks)
    if code[3] != check(code[:3] + code[4:]):
        raise Malformed("the general check digit, the 4th, is wrong")
    return code


def _require_length(digits: str, expected: int, name: str) -> None:
    if len(digits) not in (_BARCODE_DIGITS, expected):
        raise Malformed(
            f"{name} has {expected} digits, and its barcode {_BARCODE_DIGITS}; "
            f"this has {len(digits)}"
        )


def _require_parts(name: str, parts: Iterable[str], check: Callable[[str], str]) -> None:
    """The right digit is never named: the mistake is more likely in one of the others."""
    if wrong := [f"{name} {n}" for n, part in enumerate(parts, 1) if part[-1] != check(part[:-1])]:
        raise Malformed(f"the check digit of {' and of '.join(wrong)} is wrong")


def _cut(digits: str, size: int) -> list[str]:
    return [digits[start : start + size] for start in range(0, len(digits), size)]


def _utility_check(digits: str) -> Callable[[str], str]:
    return _modulo_10 if digits[2] in "67" else _modulo_11


def _bank_check(digits: str) -> str:
    return _modulo_11(digits).replace("0", "1")


def _modulo_10(digits: str) -> str:
    """Luhn's check digit: from the right, every other digit is doubled."""
    doubled, others = digits[::-2].translate(_DOUBLED), digits[-2::-2]
    return str(-sum(map(int, doubled + others)) % 10)


def _modulo_11(digits: str) -> str:
    """From the right, the weights run from 2 to 9 and start again. A result of 10 is written 0."""
    total = sum(map(mul, map(int, reversed(digits)), cycle(range(2, 10))))
    return str(-total % 11 % 10)
