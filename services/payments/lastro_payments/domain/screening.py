"""The checks on a customer's account. For incoming money, they all run before we accept it."""

import re
from datetime import datetime
from typing import NamedTuple

from lastro.accounts.errors import AccountBlocked, AccountClosed, WrongAccountKind
from lastro.accounts.v1 import resources_pb2 as accounts
from lastro.payments.v1 import resources_pb2 as pb
from lastro.type.v1.party_pb2 import Party
from lastro_payments.domain.rules import PaymentRules
from lastro_runtime.domain import Access

_ACCOUNT_TYPES = {
    accounts.ACCOUNT_KIND_CHECKING: pb.ACCOUNT_TYPE_CHECKING,
    accounts.ACCOUNT_KIND_SAVINGS: pb.ACCOUNT_TYPE_SAVINGS,
    accounts.ACCOUNT_KIND_PAYMENT: pb.ACCOUNT_TYPE_PAYMENT,
    accounts.ACCOUNT_KIND_SALARY: pb.ACCOUNT_TYPE_SALARY,
}

# The scheme's codes for refusing an incoming Pix.
_NO_SUCH_ACCOUNT = "AC03"
_ACCOUNT_CLOSED = "AC07"
_ACCOUNT_BLOCKED = "AC06"
_TAKES_NO_PIX = "AG03"
_WRONG_ACCOUNT_TYPE = "AC14"
_WRONG_TAX_ID = "BE01"
_AMOUNT_NOT_ALLOWED = "AM02"
_RESTRICTED_PAYER = {pb.RESTRICTION_SANCTIONED: "RR04", pb.RESTRICTION_FRAUD: "FRAD"}


class Customer(NamedTuple):
    """Payments' own copy of an account, so that the SPI is answered while the ledger is down."""

    account_id: str
    branch: str
    number: str
    kind: accounts.AccountKind.ValueType
    name: str
    tax_id: str
    open_time: datetime
    closed: bool
    blocks: list[str]
    grants: list[str]
    """Other people's permissions on it, each as `grant_name` writes it."""

    @property
    def access(self) -> Access:
        return Access.of(self.tax_id, [read_grant(each) for each in self.grants])

    @property
    def takes_part_in_pix(self) -> bool:
        return self.kind in _ACCOUNT_TYPES and self.kind != accounts.ACCOUNT_KIND_SALARY

    def address(self, ispb: str) -> pb.BankAccount:
        if self.kind not in _ACCOUNT_TYPES:
            raise WrongAccountKind("a credit account takes no part in Pix")
        return pb.BankAccount(
            ispb=ispb,
            branch=self.branch,
            number=self.number,
            type=_ACCOUNT_TYPES[self.kind],
            holder=Party(name=self.name, tax_id=self.tax_id),
        )

    def require_open(self) -> None:
        if self.closed:
            raise AccountClosed(account_id=self.account_id)
        if self.blocks:
            raise AccountBlocked(account_id=self.account_id)

    def require_pix(self) -> None:
        """The scheme lets a salary account neither send a Pix nor take a customer's."""
        if not self.takes_part_in_pix:
            kind = accounts.AccountKind.Name(self.kind).removeprefix("ACCOUNT_KIND_").lower()
            raise WrongAccountKind(f"a {kind} account takes no part in Pix")

    def require_pays_boletos(self) -> None:
        if self.kind == accounts.ACCOUNT_KIND_CREDIT:
            raise WrongAccountKind("a credit account cannot pay a boleto")


class ScreeningResult(NamedTuple):
    reject_code: str = ""
    """The code to reject with. Empty accepts."""
    precautionary: bool = False
    """Whether to credit it under a precautionary block."""


def grant_name(person: str, permission: accounts.Permission.ValueType) -> str:
    return f"{permission}:{person}"


def read_grant(name: str) -> tuple[str, int]:
    """The person, as the ledger's fact spelt them, and the permission."""
    permission, _, person = name.partition(":")
    return person, int(permission)


def number_of(account: pb.BankAccount | Customer) -> tuple[str, str]:
    """Other banks pad a branch and a number with zeros, or strip them. A check digit X is a 0."""
    return account.branch.lstrip("0"), re.sub("[A-Z]$", "0", account.number).lstrip("0")


def screen_account(customer: Customer | None) -> str:
    """The code to refuse money for this account with, or empty if it may take it."""
    if customer is None:
        return _NO_SUCH_ACCOUNT
    if customer.closed:
        return _ACCOUNT_CLOSED
    return _ACCOUNT_BLOCKED if customer.blocks else ""


def screen(
    customer: Customer | None,
    pix: pb.PixDetails,
    amount_cents: int,
    restriction: pb.Restriction.ValueType,
    rules: PaymentRules,
) -> ScreeningResult:
    if customer is None or pix.payee.ispb != rules.ispb:
        return ScreeningResult(_NO_SUCH_ACCOUNT)
    if reject_code := screen_account(customer):
        return ScreeningResult(reject_code)
    if not customer.takes_part_in_pix:
        return ScreeningResult(_TAKES_NO_PIX)
    if pix.payee.type != _ACCOUNT_TYPES[customer.kind]:
        return ScreeningResult(_WRONG_ACCOUNT_TYPE)
    if pix.payee.holder.tax_id != customer.tax_id:
        return ScreeningResult(_WRONG_TAX_ID)
    if not 0 < amount_cents <= rules.max_incoming_cents:
        return ScreeningResult(_AMOUNT_NOT_ALLOWED)
    return ScreeningResult(
        reject_code=_RESTRICTED_PAYER.get(restriction, ""),
        precautionary=restriction == pb.RESTRICTION_SUSPECTED,
    )
