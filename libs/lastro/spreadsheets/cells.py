"""Readers of one cell. Each gives the value that was meant, or says why it cannot tell."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

from lastro.brasilia import BRASILIA, accounting_date
from lastro.dates import DateOrder, read_time_of_day, split_date
from lastro.errors import InvalidRequest
from lastro.money import parse_reais
from lastro.pasted import as_typed
from lastro.spreadsheets.tables import DateCell
from lastro.tax_ids import clean_tax_id, is_tax_id

_PLAIN_AMOUNT = re.compile(r"(-?[0-9]{1,10})[.,]([0-9]{2})")
_EXPONENT = re.compile(r"[+-]?[0-9]{1,30}([.,][0-9]{1,30})?[eE][+-][0-9]{1,3}")
_FORMULA_ERROR = re.compile(r"#(N/[AD]|(REF|VALUE|VALOR|DIV/0|NUM|NÚM)!|(NAME|NOME)\?|#+)")
_ACCOUNTANTS_ZERO = re.compile(r"(R\$)? ?-{1,2}|- ?R\$", re.IGNORECASE)
_ACCOUNTANTS_MINUS = re.compile(r"(R\$ ?)?\((?P<inside>.*)\)|(?P<before>.*)-", re.IGNORECASE)
_DEBIT_OR_CREDIT = re.compile(
    r"(?<![a-z])\(?(?:(?P<debit>d|db|dr|d[eé]b|d[eé]bito|debit)|c|cr|cr[eé]d|cr[eé]dito|credit)"
    r"\.?\)?(?=$|[ 0-9])",
    re.IGNORECASE,
)
_THREE_DECIMALS = re.compile(r"[+-]?[1-9][0-9]{3,}[.,][0-9]{2}0")
_BINARY_ROUNDING = re.compile(r"[+-]?[0-9]{1,11}[.,][0-9]{2}(0{5}|9{5})[0-9]{1,20}")
_FIXED_WIDTH = re.compile(r"[+-]?(?=[0-9]{8})00+[1-9][0-9]*")
_DAY_COUNT = re.compile(r"[0-9]{5}([.,][0-9]{1,15})?")
_KEPT_AS_TEXT = re.compile(r"""'(.+)|="(.+)\"""")
_SIGN_APART = re.compile(r"\(([+-])\) ?(.+)|(.+?) ?(?:\(([+-])\)|(\+))")
_WEEKDAY = re.compile(
    r"(seg(unda)?|ter(ça)?|qua(rta)?|qui(nta)?|sex(ta)?|s[aá]b(ado)?|dom(ingo)?"
    r"|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?)([ -]feira)?\.?,? ",
    re.IGNORECASE,
)
_SHORT_CPF = re.compile(r"([0-9]{1,3}(\.[0-9]{3}){0,2}|[0-9]{1,9})-[0-9]{2}")
_SHORT_CNPJ = re.compile(r"[0-9][0-9.]{0,9}/[0-9]{4}-[0-9]{2}")
# Digits 9 to 12 of a CNPJ number the company's establishments, from its head office on.
_HEAD_OFFICE = 1
_MANY_ESTABLISHMENTS = 100


def means_empty(cell: str) -> bool:
    """What reports and databases write where there is nothing."""
    return cell.lower() in ("-", "--", "n/a", "null", "\\n")


def _unwrapped(cell: str) -> str:
    """Exports write `'-1,50` or `="-1,50"`, so that a spreadsheet leaves it as it is."""
    typed = as_typed(cell)
    kept = _KEPT_AS_TEXT.fullmatch(typed)
    return kept[1] or kept[2] if kept else typed


def text(max_length: int) -> Callable[[str], str]:
    def read(cell: str) -> str:
        cell = unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ")
        if len(cell) > max_length:
            raise InvalidRequest(f"it has {len(cell)} characters, and the limit is {max_length}")
        if "\0" in cell:
            raise InvalidRequest("it contains the NUL character")
        return cell

    return read


def identifier(max_length: int) -> Callable[[str], str]:
    read_text = text(max_length)

    def read(cell: str) -> str:
        require_all_digits(cell)
        if re.fullmatch("'[0-9]+", cell):  # It keeps a spreadsheet from dropping the zeros.
            cell = cell[1:]
        # As another id, `9001.0` would have the posting `9001` imported a second time.
        if cell.endswith((".0", ",0", ".00", ",00")) and cell.rstrip("0")[:-1].isdigit():
            raise InvalidRequest(
                f"{cell[:40]!r} was saved as a decimal number: "
                "format the column as text, and save the file again"
            )
        if isinstance(cell, DateCell):
            raise InvalidRequest(
                f"it was turned into the date {cell}: "
                "format the column as text, and fill it in again"
            )
        if _FORMULA_ERROR.fullmatch(cell):
            raise InvalidRequest(f"{cell[:40]!r} is a spreadsheet's error, and not a value")
        if not cell.isprintable():
            raise InvalidRequest(f"{cell[:40]!r} has a character that cannot be printed")
        return read_text(cell)

    return read


def amount(cell: str) -> int:
    """Signed cents. Besides what people type, it takes `R$ (10,50)`, `10,50-` and `10,50 D`."""
    return amount_and_mark(cell)[0]


def amount_and_mark(cell: str) -> tuple[int, bool]:
    """Signed cents, and whether the cell itself says debit or credit."""
    if parts := _PLAIN_AMOUNT.fullmatch(cell):  # Most of a file's millions of lines.
        return int(parts[1] + parts[2]), False
    typed = _unwrapped(cell)
    if apart := _SIGN_APART.fullmatch(typed):
        typed = (apart[1] or apart[4] or apart[5]) + (apart[2] or apart[3])
    if not (mark := _DEBIT_OR_CREDIT.search(typed)):
        return _signed_amount(typed), False
    try:
        cents = _signed_amount((typed[: mark.start()] + typed[mark.end() :]).strip())
    except InvalidRequest as error:
        raise InvalidRequest(f"in {cell[:40]!r}, {error.message}") from None
    if cents < 0 and not mark["debit"]:
        raise InvalidRequest(f"{cell[:40]!r} is negative, and marked as a credit")
    return -abs(cents) if mark["debit"] else cents, True


def _signed_amount(cell: str) -> int:
    if _ACCOUNTANTS_ZERO.fullmatch(cell):
        return 0
    if negative := _ACCOUNTANTS_MINUS.fullmatch(cell):
        cell = "-" + (negative["inside"] or negative["before"] or "")
    if _FIXED_WIDTH.fullmatch(cell):
        raise InvalidRequest(f"{cell[:40]!r} may be in cents: write it in reais, with two decimals")
    if _EXPONENT.fullmatch(cell):
        number = Decimal(cell.replace(",", "."))
        # Only digits that reach the cents prove that none is lost.
        if int(number.as_tuple().exponent) > -2:
            require_all_digits(cell)
        cell = f"{number:f}00"
    elif _THREE_DECIMALS.fullmatch(cell):  # A program that groups thousands groups them all.
        cell += "0"
    if _BINARY_ROUNDING.fullmatch(cell):
        cell = f"{Decimal(cell.replace(',', '.')):.2f}"
    return parse_reais(cell)


@lru_cache(maxsize=8192)
def moment(cell: str, order: DateOrder = DateOrder.DAY_FIRST) -> datetime:
    """A date, with or without a time. Without a zone it is in Brasília."""
    if _DAY_COUNT.fullmatch(cell):
        raise InvalidRequest(
            f"{cell!r} looks like a spreadsheet's count of days: "
            "format the column as dates, and save the file again"
        )
    not_a_date = f"{cell[:40]!r} is not a date, such as 2026-12-25 or 25/12/2026"
    if not (written := split_date(bare_date(cell))) or not 1901 <= written.year < 9998:
        raise InvalidRequest(not_a_date)
    month, day_of_month = written.month, written.day
    if written.is_swappable and order is DateOrder.MONTH_FIRST:
        month, day_of_month = day_of_month, month
    if written.is_swappable and 1 <= day_of_month <= 12 < month <= 31:
        # Correcting only the lines that fail would leave the others with the wrong date.
        other = next(each for each in DateOrder if each is not order)
        raise InvalidRequest(
            f"{cell[:40]!r} has its month and day swapped, and other lines may too: "
            f"if the whole column is like it, pass --date-order {other}"
        )
    try:
        found = date(written.year, month, day_of_month)
    except ValueError:
        raise InvalidRequest(not_a_date) from None
    try:
        time = read_time_of_day(written.time)
    except ValueError:
        raise InvalidRequest(f"{cell[:40]!r} has no valid time, such as 9:05 or 21:05:30") from None
    return datetime.combine(found, time, time.tzinfo or BRASILIA)


def bare_date(cell: str) -> str:
    """Without the day of the week, which a spreadsheet's long date starts with."""
    typed = _unwrapped(cell)
    weekday = _WEEKDAY.match(typed)
    return typed[weekday.end() :] if weekday else typed


def day(cell: str) -> date:
    return accounting_date(moment(cell))


def tax_id(cell: str, *, is_company: bool | None = None) -> str:
    """A spreadsheet drops leading zeros, and the check digits confirm the ones put back.

    They cannot always tell a CPF from a CNPJ: up to nine digits, both have the same ones.
    """
    require_all_digits(cell)
    cell = _unwrapped(cell)
    for layout, length in ((_SHORT_CPF, 11), (_SHORT_CNPJ, 14)):
        if layout.fullmatch(cell):
            return clean_tax_id(re.sub("[./-]", "", cell).zfill(length))
    digits = re.sub(r"[.,]0+$", "", cell) if cell.count(".") < 2 else cell
    if not re.fullmatch("[0-9]{3,14}", digits):
        return clean_tax_id(cell)
    cpf, cnpj = digits.zfill(11), digits.zfill(14)
    may_be_person = is_company is False or (is_company is None and not is_tax_id(cnpj))
    if len(digits) == 14 and may_be_person and cnpj.startswith("000"):
        cpf = cnpj[3:]  # A column for both, padded to the longer.
    if len(cpf) > 11:
        return clean_tax_id(cnpj)
    establishment = int(cnpj[8:12])
    # One mistyped CPF in a hundred has a CNPJ's check digits, but seldom its establishment.
    is_plausible = is_company or 0 < establishment < _MANY_ESTABLISHMENTS or len(digits) == 14
    if not (is_plausible and is_tax_id(cnpj)):
        return clean_tax_id(cpf)
    if is_company or not is_tax_id(cpf):
        return cnpj
    if is_company is None and establishment == _HEAD_OFFICE:
        raise InvalidRequest(
            "it may be a CPF, or a CNPJ that lost its leading zeros: write it with its punctuation"
        )
    return cpf


def require_all_digits(cell: str) -> None:
    if _EXPONENT.fullmatch(cell):
        raise InvalidRequest(
            f"{cell[:40]!r} is in scientific notation, which drops digits: "
            "format the column as text, and save the file again"
        )
