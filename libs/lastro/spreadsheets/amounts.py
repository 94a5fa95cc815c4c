"""An amount whose sign may be in the cell, in a D/C column, or in which of two columns has it."""

import re
from collections.abc import Iterator

from lastro.errors import InvalidRequest
from lastro.spreadsheets import cells
from lastro.spreadsheets.headers import normalized
from lastro.spreadsheets.rows import Row, RowReader

DIRECTION_ALIASES = (
    *("d/c", "c/d", "dr/cr", "cr/dr", "db/cr", "déb/créd", "créd/déb", "débito/crédito"),
    *("crédito/débito", "débito ou crédito", "crédito ou débito", "debit/credit", "credit/debit"),
    *("indicador d/c", "ind d/c", "tipo d/c", "natureza d/c", "tipo c/d", "CdtDbtInd"),
    *("entrada/saída", "e/s", "sinal", "sign", "+/-", "sentido", "direção"),
)
AMOUNT_ALIASES = {
    "amount": (
        *("valor", "valor lançamento", "valor transação", "valor movimento", "valor operação"),
        *("vlr", "vl", "vlr lançamento", "vl lançamento", "montante", "quantia"),
        *("valor lancto", "vlr lancto", "vl lancto", "transaction amount"),
    ),
    "debit": (
        *("débito", "débitos", "valor débito", "vlr débito", "saída", "saídas", "valor saída"),
        *("debits", "debit amount", "withdrawal", "withdrawals", "money out", "paid out"),
    ),
    "credit": (
        *("crédito", "créditos", "valor crédito", "vlr crédito", "entrada", "entradas"),
        *("valor entrada", "credits", "credit amount", "deposit", "deposits", "money in"),
        "paid in",
    ),
    "direction": DIRECTION_ALIASES,
    # These hold debit or credit in some banks' files, and Pix, TED or boleto in others'.
    "type": (
        *(
            "tipo",
            "tp lançamento",
            "tp lancto",
            "tipo lançamento",
            "tipo movimento",
            "tipo movimentação",
        ),
        *("tipo transação", "tipo operação", "operação", "movimento", "movimentação"),
        *("indicador", "transaction type", "entry type", "side", "fluxo", "mov"),
    ),
    "nature": ("natureza", "nat"),
    "balance": ("saldo", "saldo após", "saldo atual", "saldo final", "running balance"),
}

# Without spaces or punctuation, so `D - Débito` is `ddebito`.
_DEBIT = re.compile("d|db|dr|deb|d?debito?|dbit|saida|devedora?|despesa")
_CREDIT = re.compile("c|cr|cred|c?credito?|crdt|entrada|credora?|receita")
_DIRECTION_SIGNS = {"-": -1, "+": 1, "s": -1, "e": 1, "out": -1, "in": 1}
_MONEY_IN = re.compile("deposito?|salario|rendimentos?|(pix|ted|doc|transferencia)recebid[oa]")


class Amounts(RowReader):
    """Signed cents, negative for a debit. A mark is a `D` or `C` in the amount's own cell."""

    alternatives = (("debit", "credit"),)

    def __init__(self, name: str = "amount") -> None:
        self._name = name
        self._has_negatives = False
        self._first_negative_debit_line: int | None = None
        self._first_unsigned_debit_line: int | None = None
        self._first_without_direction: tuple[int, str] | None = None
        self._marks_credits = False
        self._first_unmarked: tuple[int, str] | None = None

    def read(self, row: Row) -> int | None:
        cell = row.cells.get(self._name, "")
        from_two_columns = self._from_two_columns(row)
        if not cell:
            return from_two_columns
        cents, is_marked = cells.amount_and_mark(cell)
        if from_two_columns is None:
            return self._with_sign(row, cents, is_marked)
        if from_two_columns not in (cents, -abs(cents)):
            raise InvalidRequest("it differs from the debit and credit columns")
        return from_two_columns

    def ambiguities(self) -> Iterator[tuple[int, str]]:
        negative_line = self._first_negative_debit_line
        unsigned_line = self._first_unsigned_debit_line
        if negative_line and unsigned_line:
            yield (
                negative_line,
                f"this debit is negative, and that of line {unsigned_line} is not, so "
                "one may be a reversal: write all debits alike, and a reversal as a credit",
            )
        debits_have_signs = self._has_negatives and not unsigned_line
        if self._first_without_direction and not debits_have_signs:
            line, cell = self._first_without_direction
            yield (
                line,
                f"{cell[:40]!r} does not say debit or credit, and no minus sign does: write D or "
                "C there or, if every amount has its sign, name that column in --ignore-column",
            )
        elif self._first_unmarked and self._marks_credits and not debits_have_signs:
            line, cell = self._first_unmarked  # A card's statement marks only its credits.
            yield (
                line,
                f"{cell[:40]!r} has no mark, and other credits have one, so it may be a debit: "
                "mark it with D or C",
            )

    def _note_debit(self, row: Row, written_cents: int) -> None:
        if written_cents < 0:
            self._first_negative_debit_line = self._first_negative_debit_line or row.line
        else:
            self._first_unsigned_debit_line = self._first_unsigned_debit_line or row.line

    def _from_two_columns(self, row: Row) -> int | None:
        debit_cell, credit_cell = _filled(row, "debit"), _filled(row, "credit")
        if not (debit_cell or credit_cell):
            return None
        debit, is_marked = cells.amount_and_mark(debit_cell or "0")
        credit = cells.amount(credit_cell or "0")
        if debit and credit:
            raise InvalidRequest("it has both a debit and a credit: give each a row of its own")
        if credit < 0 or (debit > 0 and is_marked):
            raise InvalidRequest("its sign contradicts its column: move it to the other one")
        if debit and not is_marked:
            self._note_debit(row, debit)
        cents = credit - abs(debit)
        if (cell := row.cells.get("direction")) and _direction(cell) * cents < 0:
            raise InvalidRequest(f"its column contradicts {cell[:40]!r}")
        return cents

    def _with_sign(self, row: Row, cents: int, is_marked: bool) -> int:
        if not cents:
            return 0
        self._has_negatives |= cents < 0
        if cell := row.cells.get("direction", ""):
            sign = _direction(cell)
        else:
            cell = _type(row)
            sign = _sign_of_word(cell)
        self._marks_credits |= cents > 0 and (is_marked or sign > 0)
        if (sign > 0 > cents) or (is_marked and sign * cents < 0):
            raise InvalidRequest(f"{row.cells[self._name][:40]!r} contradicts {cell[:40]!r}")
        if is_marked:
            return cents
        if sign < 0:
            self._note_debit(row, cents)
            return -abs(cents)
        if cents < 0:
            self._note_debit(row, cents)
        elif not (sign or cell or self._first_unmarked):
            self._first_unmarked = row.line, row.cells[self._name]
        description = row.cells.get("description", "")
        if not cell and len(description) <= len("devedora") and _sign_of_word(description) < 0:
            cell = description  # `Lançamento` has D or C in some files, and a text in others.
        is_expected = bool(cell) or "direction" in row.cells
        if cents > 0 and is_expected and not sign and not _MONEY_IN.fullmatch(normalized(cell)):
            self._first_without_direction = self._first_without_direction or (row.line, cell)
        return cents


def _filled(row: Row, name: str) -> str:
    cell = row.cells.get(name, "")
    is_accountants_zero = cell.startswith("-")
    return "" if cells.means_empty(cell) and not is_accountants_zero else cell


def _type(row: Row) -> str:
    """Of `Tipo` and `Natureza`, either may hold debit or credit, and the other a category."""
    kind, nature = row.cells.get("type", ""), row.cells.get("nature", "")
    if _sign_of_word(kind) * _sign_of_word(nature) < 0:
        raise InvalidRequest(f"{kind[:40]!r} contradicts {nature[:40]!r}")
    return kind if _sign_of_word(kind) else nature or kind


def _direction(cell: str) -> int:
    if not (sign := _DIRECTION_SIGNS.get(cell.casefold()) or _sign_of_word(cell)):
        raise InvalidRequest(f"{cell[:40]!r} is neither D for a debit nor C for a credit")
    return sign


def _sign_of_word(cell: str) -> int:
    word = normalized(cell)
    if _DEBIT.fullmatch(word):
        return -1
    return 1 if _CREDIT.fullmatch(word) else 0
