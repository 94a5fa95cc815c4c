"""The columns of the two files."""

import re
from datetime import datetime

from lastro.accounts.numbers import is_reserved_number
from lastro.accounts.v1 import resources_pb2 as resources
from lastro.dates import DateOrder
from lastro.errors import InvalidRequest
from lastro.pasted import as_typed
from lastro.spreadsheets import cells
from lastro.spreadsheets.amounts import AMOUNT_ALIASES, DIRECTION_ALIASES, Amounts
from lastro.spreadsheets.dates import DATE_ALIASES, Dates
from lastro.spreadsheets.headers import normalized, words
from lastro.spreadsheets.reading import Columns
from lastro.spreadsheets.rows import Row, RowReader
from lastro_cli.arguments import account_number

OPTIONAL_COLUMNS = {
    "kind",
    "branch",
    "number",
    "limit",
    "opening_balance",
    "description",
    "balance",
}

_EXTERNAL_ID_ALIASES = (
    *("id externo", "código externo", "identificador externo", "id conta", "código conta"),
    *("cód conta", "account id", "id cliente", "código cliente", "cód cliente", "customer id"),
)
_ACCOUNT_ALIASES = ("conta", "conta corrente", "número conta", "nº conta", "n° conta", "num conta")
ACCOUNT_ALIASES = {
    "external_id": (*_EXTERNAL_ID_ALIASES, "id", "código", "cód", "identificador"),
    "name": (
        *("nome", "nome completo", "nome titular", "nome cliente", "nome/razão social"),
        *("titular", "razão social", "cliente", "correntista", "holder"),
    ),
    "tax_id": (
        *("cpf/cnpj", "cnpj/cpf", "cpf ou cnpj", "cpf/cnpj titular", "cpf/cnpj cliente"),
        "documento",
    ),
    "cpf": ("cpf titular", "cpf cliente"),
    "cnpj": ("cnpj titular", "cnpj cliente"),
    "person_type": ("tipo pessoa", "pessoa", "pf/pj", "tipo cliente"),
    "kind": ("tipo conta", "modalidade", "account type"),
    "category": ("tipo", "type"),  # The kind of account in some files, and of person in others.
    "branch": ("agência", "ag", "número agência", "nº agência", "cód agência"),
    "number": ("número", "account number"),
    "account": _ACCOUNT_ALIASES,
    "check_digit": ("dígito conta", "dv conta", "conta dv", "dígito", "dígito verificador", "dv"),
    "limit": ("limite", "limite crédito", "limite cheque especial", "cheque especial"),
    "opening_balance": ("saldo inicial", "saldo anterior", "saldo abertura", "initial balance"),
    "balance": ("saldo", "saldo atual", "saldo final", "closing balance", "current balance"),
    "direction": (*DIRECTION_ALIASES, "natureza", "natureza saldo"),
}
HISTORY_ALIASES = {
    **AMOUNT_ALIASES,
    "id": (
        *("id lançamento", "id transação", "id movimento", "transaction id", "identificador"),
        *("código lançamento", "código transação", "nº lançamento", "número lançamento", "nsu"),
        *("nº documento", "n° documento", "número documento", "documento", "nº doc", "docto"),
        *("nr doc", "nr documento", "nro documento", "num doc", "doc", "número", "código"),
    ),
    "external_id": (*_EXTERNAL_ID_ALIASES, "código", *_ACCOUNT_ALIASES, "account"),
    "date": DATE_ALIASES,
    "description": (
        *("descrição", "histórico", "descrição lançamento", "ds histórico"),
        *("lançamento", "memo"),
    ),
}

_KINDS = {
    name: kind
    for kind, names in {
        resources.ACCOUNT_KIND_CHECKING: ("checking", "corrente", "cc", "cacc"),
        resources.ACCOUNT_KIND_SAVINGS: ("savings", "poupanca", "svgs"),
        resources.ACCOUNT_KIND_PAYMENT: ("payment", "pagamento", "pagamentos", "tran"),
        resources.ACCOUNT_KIND_SALARY: ("salary", "salario", "slry"),
        resources.ACCOUNT_KIND_CREDIT: ("credit", "credito"),
    }.items()
    for name in names
}
_IS_COMPANY = {
    **dict.fromkeys(("pf", "f", "fisica", "pessoafisica"), False),
    **dict.fromkeys(("pj", "j", "juridica", "pessoajuridica"), True),
}
# Not a bare `SA`, which is also a surname without its accent.
_COMPANY_NAME = re.compile(r"\b(ltda|limitada|eireli|epp|cia)\b| (s a|me|mei)$")

_external_id = cells.identifier(128)


def account_columns() -> Columns:
    return {
        "external_id": _ExternalId(),
        "name": cells.text(140),
        "tax_id": _TaxId(),
        "kind": _Kind(),
        "branch": _branch,
        "number": _Number(),
        "limit": _limit,
        "opening_balance": Amounts("opening_balance"),
        "balance": _ClosingBalance("balance"),
    }


def history_columns(date_order: DateOrder | None) -> Columns:
    return {
        "id": cells.identifier(120),
        "external_id": _external_id,
        "date": Dates(date_order, _microseconds),
        "amount": Amounts(),
        "description": cells.text(140),
        "balance": cells.amount,
    }


def account_of(row: Row) -> str | None:
    cell = row.cells["external_id"]
    return _external_id(cell) if cell else None


class _ExternalId(RowReader):
    """A file with no other id for an account has its number as that id."""

    alternatives = (("account",),)

    def read(self, row: Row) -> str | None:
        cell = row.cells["external_id" if "external_id" in row.cells else "account"]
        return _external_id(cell) if cell else None


class _TaxId(RowReader):
    alternatives = (("cpf",), ("cnpj",))

    def read(self, row: Row) -> str | None:
        column = next((name for name in ("tax_id", "cpf", "cnpj") if row.cells.get(name)), None)
        if column is None:
            return None
        cell = row.cells[column]
        if column == "cpf" and row.cells.get("cnpj") not in (None, "", cell):
            raise InvalidRequest("it has both a CPF and a CNPJ: keep only the holder's")
        return cells.tax_id(cell, is_company=self._is_company(row, column))

    def _is_company(self, row: Row, column: str) -> bool | None:
        for name in ("person_type", "category"):
            if (stated := _IS_COMPANY.get(normalized(row.cells.get(name, "")))) is not None:
                return stated
        if column == "cnpj" or _COMPANY_NAME.search(" ".join(words(row.cells["name"]))):
            return True
        return False if column == "cpf" and "cnpj" in row.cells else None


class _Kind(RowReader):
    def read(self, row: Row) -> int | None:
        cell = row.cells.get("kind", row.cells.get("category", ""))
        if not cell or ("kind" not in row.cells and normalized(cell) in _IS_COMPANY):
            return None
        if (
            kind := _KINDS.get(normalized(cell).removeprefix("conta").removesuffix("account"))
        ) is None:
            raise InvalidRequest(
                f"{cell[:40]!r} is not checking, savings, payment, salary or credit"
            )
        return kind


class _Number(RowReader):
    def read(self, row: Row) -> str | None:
        is_only_an_id = "external_id" not in row.cells and "branch" not in row.cells
        cell = row.cells.get("number", "" if is_only_an_id else row.cells.get("account", ""))
        if not cell:
            return None
        cells.require_all_digits(cell)
        if "-" not in cell and (check_digit := row.cells.get("check_digit")):
            cell += f"-{check_digit}"
        digits = account_number(re.sub("[Pp]$", "X", cell))  # Some banks write that digit as P.
        if len(digits) > 20 or is_reserved_number(digits):
            raise InvalidRequest("it takes up to 20 digits, and not 16 that start with 9")
        return digits


class _ClosingBalance(Amounts):
    def read(self, row: Row) -> int | None:
        if "opening_balance" in row.cells and "direction" in row.cells and row.cells.get("balance"):
            raise InvalidRequest("the D/C column may be this balance's or the opening one's")
        return super().read(row)


def _branch(cell: str) -> str:
    if not (parts := re.fullmatch("0*([0-9]{1,4})(?: ?- ?[0-9xXpP]|[.,]00?)?", as_typed(cell))):
        raise InvalidRequest(f"{cell[:40]!r} is not up to four digits, such as 1234 or 1234-5")
    return parts[1].zfill(4)


def _limit(cell: str) -> int:
    if (cents := cells.amount(cell)) < 0:
        raise InvalidRequest("it must not be negative")
    return cents


def _microseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1_000_000)
