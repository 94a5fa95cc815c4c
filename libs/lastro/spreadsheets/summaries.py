"""The rows that a statement has besides its movements: balances, totals and notes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lastro.errors import InvalidRequest
from lastro.money import format_reais
from lastro.spreadsheets import cells
from lastro.spreadsheets.amounts import Amounts
from lastro.spreadsheets.headers import normalized
from lastro.spreadsheets.rows import Row

# Only these words may follow, since `Saldo de salário` is a payment and `Total Gás` a customer.
_BALANCE = re.compile(
    "(saldo|sdo)(anterior|ant|inicial|dia|final|atual|total|parcial|disponivel|bloqueado"
    "|conta|corrente|cc|periodo|mes|[0-9])*|(opening|previous|closing)balance"
)
_OPENING = re.compile("ant|inicial|opening|previous")
_OPENING_POSTINGS = ("saldoinicial", "openingbalance")
_TOTAL = re.compile(
    "(total|totais|totals|subtotal|grandtotal|soma)(geral|dia|mes|periodo|conta|dos|das"
    "|creditos?|debitos?|entradas|saidas|lancamentos|credits|debits|[0-9])*"
)
_SENTENCE = re.compile(r"[^\W\d_]{2,}:? \S")
_LIKE_A_ROW = re.compile(r"[0-9][.,][0-9]|[;\t|]|,\S")


class StatedBalance(NamedTuple):
    row: Row
    cents: int
    is_opening: bool
    is_daily: bool


@dataclass
class Sums:
    """Of the rows so far, both as positive cents."""

    credits_cents: int = 0
    debits_cents: int = 0

    def add(self, cents: int) -> None:
        self.credits_cents += max(cents, 0)
        self.debits_cents += max(-cents, 0)

    def match(self, row: Row, column: str) -> bool:
        credits, debits = self.credits_cents, self.debits_cents
        for name, totals in (
            (column, (credits - debits, credits, debits, -debits, credits + debits)),
            ("credit", (credits,)),
            ("debit", (debits, -debits)),
        ):
            if (cell := row.cells.get(name)) and cells.amount(cell) not in totals:
                return False
        return True


class Totals:
    """Checks the totals that a file states for one column: of all rows, or since the last total."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._all, self._section = Sums(), Sums()
        self._has_section_ended = False

    def add(self, cents: int) -> None:
        if self._has_section_ended:
            self._section, self._has_section_ended = Sums(), False
        self._all.add(cents)
        self._section.add(cents)

    def check(self, row: Row) -> None:
        self._has_section_ended = True
        if not any(sums.match(row, self._column) for sums in (self._all, self._section)):
            raise InvalidRequest(
                "this total is not that of the rows above, which have "
                f"{format_reais(self._all.credits_cents)} of credits and "
                f"{format_reais(self._all.debits_cents)} of debits: look for a missing row or "
                "sign or, if it is a total of something else, remove it"
            )


def is_total(line: Sequence[str], required: Sequence[str], *, has_movements: bool) -> bool:
    """`required` has the cells that a row needs besides its amount, and its id comes first."""
    if all(required):  # Some statements fill in the account and the date of every row.
        labels = line if _is_no_id(required[0]) else required[:1]
        return has_movements and any(map(_is_total_label, labels))
    filled = [cell for cell in line if cell]
    labels = filled if _is_no_id(required[0]) else (required[0], filled[0])
    return any(map(_is_total_label, labels))


def _is_total_label(cell: str) -> bool:
    return cell[:1] in "tTsSgG" and _TOTAL.fullmatch(normalized(cell)) is not None


def _is_no_id(cell: str) -> bool:
    return not cell.strip("0-")


def balance_label(line: Sequence[str], row_id: str, description: str) -> str:
    """Empty for a movement, whose other columns may well say `Saldo`, as a means of payment."""
    has_id = not _is_no_id(row_id)
    for cell in (row_id, description) if has_id else line:
        if cell and cell[0] in "sSoOpPcC" and _BALANCE.fullmatch(label := normalized(cell)):
            # With an id of its own, it is the posting with which some ledgers open an account.
            is_posting = has_id and cell is description and label in _OPENING_POSTINGS
            return "" if is_posting else label
    return ""


def stated_balance(row: Row, label: str) -> StatedBalance | None:
    """Some banks put it in the column of balances, and others in that of amounts."""
    cents = Amounts().read(row)
    if balance := row.cells.get("balance"):
        if cents and abs(cents) != abs(cells.amount(balance)):
            raise InvalidRequest("it is described as a balance, but has an amount besides")
        if not cents:
            alone = {"amount": balance, "direction": row.cells.get("direction", "")}
            cents = Amounts().read(row._replace(cells=alone))
    if cents is None:
        return None
    return StatedBalance(row, cents, bool(_OPENING.search(label)), is_daily="dia" in label)


def is_note(line: Sequence[str]) -> bool:
    """Words alone in the first cell, such as `Gerado em 07/04/2025`."""
    return not any(line[1:]) and bool(_SENTENCE.search(line[0])) and not _LIKE_A_ROW.search(line[0])
