"""The scheme's names for what the contracts name otherwise."""

from lastro.errors import InvalidRequest
from lastro.payments.v1 import resources_pb2 as pb
from lastro.type.v1.party_pb2 import Party
from lastro_rails import spi
from lastro_rails.errors import Malformed
from lastro_rails.spi import accounts

_TYPE_CODES = {
    pb.ACCOUNT_TYPE_CHECKING: "CACC",
    pb.ACCOUNT_TYPE_SAVINGS: "SVGS",
    pb.ACCOUNT_TYPE_PAYMENT: "TRAN",
    pb.ACCOUNT_TYPE_SALARY: "SLRY",
    pb.ACCOUNT_TYPE_OTHER: "OTHR",
}
_TYPES = {code: kind for kind, code in _TYPE_CODES.items()}

RETURN_CODES = {
    pb.RETURN_REASON_REQUESTED: "MD06",
    pb.RETURN_REASON_BANK_ERROR: "BE08",
    pb.RETURN_REASON_FRAUD: "FR01",
    pb.RETURN_REASON_CASH_DISPUTE: "SL02",
}
RETURN_REASONS = {code: reason for reason, code in RETURN_CODES.items()}


def clean_account(account: pb.BankAccount) -> None:
    """Takes the punctuation out of what a payer typed."""
    try:
        account.branch = accounts.clean_branch(account.branch)
        account.number = accounts.clean_number(account.number)
    except Malformed as problem:
        raise InvalidRequest(str(problem)) from None


def payable_number(account: pb.BankAccount) -> str:
    """The number as Pix carries it, where a check digit that is a letter becomes 0.

    A letter anywhere else is a typing error, and making it a 0 could pay another account.
    """
    number = accounts.scheme_number(account.number, _TYPE_CODES[account.type])
    if number[:-1] != account.number[:-1]:
        raise InvalidRequest("in an account number, only the check digit can be a letter")
    return number


def to_party(account: pb.BankAccount) -> spi.Party:
    holder, kind = account.holder, _TYPE_CODES[account.type]
    number = accounts.scheme_number(account.number, kind)
    return spi.Party(account.ispb, account.branch, number, kind, holder.tax_id, holder.name)


def from_party(party: spi.Party) -> pb.BankAccount:
    return pb.BankAccount(
        ispb=party.ispb,
        branch=party.branch,
        number=party.number,
        type=_TYPES.get(party.account_type, pb.ACCOUNT_TYPE_OTHER),
        holder=Party(name=party.name, tax_id=party.tax_id),
    )
