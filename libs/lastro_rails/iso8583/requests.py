"""What the network asks or advises. PIN blocks, track data and chip data are dropped on reading."""

import re
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from lastro_rails.errors import Malformed
from lastro_rails.iso8583.elements import REAL, DataElements, pack, padded
from lastro_rails.iso8583.responses import (
    Balances,
    Code,
    Response,
    is_response,
    response_type,
    trace_number,
)

_ECHO_TEST = "301"
_SIGN_ON = "001"
# Element 70 by its first digit: signing on or off, cutover, and tests. Keys (1) are not exchanged.
_MANAGEMENT_CLASSES = "023"
_APPROVALS = frozenset(("00", "08", "10", "11", "85"))
_ADMINISTRATIVE_ADVICE = "0620"
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\xa0\xad]")


class Kind(StrEnum):
    AUTHORIZATION = "authorization"
    AUTHORIZATION_ADVICE = "authorization_advice"
    """The network answered an authorization in the issuer's place."""
    VERIFICATION = "verification"
    """An authorization of nothing, which asks only whether the card is good."""
    BALANCE_INQUIRY = "balance_inquiry"
    CAPTURE = "capture"
    REFUND = "refund"
    REVERSAL = "reversal"
    ECHO = "echo"
    NETWORK_MANAGEMENT = "network_management"


# The message type without its repeat digit, and the transaction type of the processing code.
_TYPE_OF_KIND = {
    Kind.AUTHORIZATION: ("010", "00"),
    Kind.AUTHORIZATION_ADVICE: ("012", "00"),
    Kind.VERIFICATION: ("010", "00"),
    Kind.BALANCE_INQUIRY: ("010", "30"),
    Kind.CAPTURE: ("022", "00"),
    Kind.REFUND: ("022", "20"),
    Kind.REVERSAL: ("042", "00"),
    Kind.ECHO: ("080", ""),
    Kind.NETWORK_MANAGEMENT: ("080", ""),
}
_KIND_OF_TYPE = {
    ("010", "00"): Kind.AUTHORIZATION,
    ("010", "30"): Kind.BALANCE_INQUIRY,
    ("010", "31"): Kind.BALANCE_INQUIRY,
    ("012", "00"): Kind.AUTHORIZATION_ADVICE,
    ("022", "00"): Kind.CAPTURE,
    ("022", "20"): Kind.REFUND,
    ("040", "00"): Kind.REVERSAL,
    ("042", "00"): Kind.REVERSAL,
}


class Unacceptable(Malformed):
    """A message that can be answered, though only to turn it down."""

    def __init__(self, reason: str, response: Response) -> None:
        super().__init__(reason)
        self.response = response


class Request(Struct, frozen=True, kw_only=True):
    kind: Kind
    trace_number: str
    retrieval_reference: str = ""
    """The same in every message of one purchase."""
    number: str = ""
    expiry: str = ""
    """YYMM."""
    security_code: str = ""
    amount_cents: int = 0
    foreign_amount: int = 0
    """Of a purchase abroad: its amount in its own currency's smallest unit."""
    merchant_name: str = ""
    merchant_category: str = ""
    final: bool = True
    """Of a capture: whether no other will follow."""
    original_trace_number: str = ""
    """Of a reversal, or of an advice that names it: its authorization's."""
    remaining_cents: int = 0
    """Of a reversal: what its authorization stands at afterwards."""
    remaining_transaction_amount: int = 0
    """In place of that, when it is given only in the purchase's currency, whichever that is."""
    declined: bool = False
    """Of an authorization advice: whether the network turned the purchase down."""
    type: str = ""
    """As it arrived. To send, leave it empty."""

    def __repr__(self) -> str:
        return f"<{self.kind} {self.reference}>"

    @property
    def reference(self) -> str:
        return f"{self.retrieval_reference}-{self.trace_number}"

    @property
    def original_reference(self) -> str:
        return f"{self.retrieval_reference}-{self.original_trace_number or self.trace_number}"

    @property
    def match_key(self) -> tuple[str, str, str]:
        """The `match_key` of its response."""
        answer_type = response_type(self.type or _TYPE_OF_KIND[self.kind][0])
        return answer_type, self.retrieval_reference, self.trace_number

    def answer(
        self, code: Code, approval_code: str = "", balances: Balances | None = None
    ) -> Response:
        return Response(*self.match_key, code, approval_code, balances)

    def encode(self, now: datetime, *, repeat: bool = False) -> bytes:
        stem, transaction = _TYPE_OF_KIND[self.kind]
        values = {
            "t": f"{stem}{repeat:d}",
            "7": _transmission_time(int(now.timestamp())),
            "11": self.trace_number,
        }
        if self.kind is Kind.ECHO:
            return pack(values | {"70": _ECHO_TEST})
        if self.kind is Kind.NETWORK_MANAGEMENT:
            return pack(values | {"70": _SIGN_ON})
        name = self.merchant_name.encode("latin-1", "replace").decode("latin-1")
        values |= {
            "2": self.number,
            "3": f"{transaction}0000",
            "4": f"{self.amount_cents:012}",
            "14": self.expiry,
            "18": self.merchant_category,
            "37": padded(self.retrieval_reference, 12),
            "43": padded(name[:40], 40),
            "48": self.security_code,
            "49": REAL,
            "63": "" if self.final else "P",
        }
        if self.kind is Kind.AUTHORIZATION_ADVICE:
            values["39"] = Code.ISSUER_UNAVAILABLE if self.declined else Code.APPROVED
        if self.kind is Kind.REVERSAL or self.original_trace_number:
            values["90"] = f"0100{self.original_trace_number}".ljust(42, "0")
        if self.remaining_cents:
            values["95"] = f"{self.remaining_cents:012}" * 2 + "C00000000" * 2
        return pack(values)

    @classmethod
    def decode(cls, message: bytes) -> "Request":
        return cls.read(DataElements(message))

    @classmethod
    def read(cls, elements: DataElements) -> "Request":
        """Raises `Unacceptable` with an answer, or `Malformed` for a response, which gets none."""
        message_type = elements.get_if_valid("t")
        if message_type and is_response(message_type):
            raise Malformed("a response arrived where a request was expected")
        try:
            elements.require_decoded()
            elements.require("11")
            return _read(elements, elements.require("t"))
        except Malformed as error:
            code = error.code if isinstance(error, _NotInProfile) else Code.FORMAT_ERROR
            answer_type = response_type(message_type) if message_type else _ADMINISTRATIVE_ADVICE
            response = Response(
                answer_type, elements.get_if_valid("37"), trace_number(elements), code
            )
            raise Unacceptable(str(error), response) from None


@lru_cache(maxsize=1)
def _transmission_time(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%m%d%H%M%S}"


class _NotInProfile(Malformed):
    """Well formed, but not in the profile."""

    def __init__(self, reason: str, code: Code = Code.INVALID_TRANSACTION) -> None:
        super().__init__(reason)
        self.code = code


def _read(elements: DataElements, message_type: str) -> Request:
    stem, is_from_acquirer = message_type[:3], message_type[3] in "01"
    if stem in ("080", "082"):
        return _read_management(elements, message_type)
    kind = _KIND_OF_TYPE.get((stem, elements.get("3")[:2]))
    if kind is None or not is_from_acquirer:
        raise _NotInProfile("this message type and processing code are not in the profile")
    if kind is Kind.AUTHORIZATION and not int(elements.require("4")):
        kind = Kind.VERIFICATION

    # An odd name or code is no reason to turn down what has already happened.
    read_detail = elements.get if stem == "010" else elements.get_if_valid
    name = _UNPRINTABLE.sub(" ", elements.get("43"))
    number = elements.require("2")
    request = Request(
        kind=kind,
        type=message_type,
        trace_number=trace_number(elements),
        retrieval_reference=elements.require("37"),
        number=number,
        expiry=read_detail("14"),
        security_code=read_detail("48"),
        merchant_name=" ".join(name.replace(number, " ").split()),
        merchant_category=read_detail("18"),
        final=elements.get_if_valid("63").upper() != "P",
    )
    match kind:
        case Kind.VERIFICATION | Kind.BALANCE_INQUIRY:
            return request
        case Kind.REVERSAL:
            return _with_reversal(request, elements)
        case Kind.AUTHORIZATION_ADVICE:
            return _with_advice(request, elements)
    return _with_amount(request, elements)


def _read_management(elements: DataElements, message_type: str) -> Request:
    function = elements.require("70")
    if function[0] not in _MANAGEMENT_CLASSES:
        raise _NotInProfile("this network management code is not in the profile")
    return Request(
        kind=Kind.ECHO if function == _ECHO_TEST else Kind.NETWORK_MANAGEMENT,
        type=message_type,
        trace_number=trace_number(elements),
        retrieval_reference=elements.get_if_valid("37"),
    )


def _with_amount(request: Request, elements: DataElements) -> Request:
    """For a purchase abroad, the network converts."""
    if elements.require("49") == REAL:
        amount_cents, foreign_amount = int(elements.require("4")), 0
    elif elements.get("51") == REAL:
        amount_cents, foreign_amount = (
            int(elements.require("6")),
            int(elements.get_if_valid("4") or 0),
        )
    else:
        raise Malformed("neither element 49 nor element 51 says reais")
    if not amount_cents:
        raise _NotInProfile("the amount is zero", Code.INVALID_AMOUNT)
    return replace(request, amount_cents=amount_cents, foreign_amount=foreign_amount)


def _with_advice(request: Request, elements: DataElements) -> Request:
    """One that does not say how it was answered is taken as approved: a capture may follow."""
    request = replace(
        request,
        declined=(elements.get("39") or Code.APPROVED) not in _APPROVALS,
        original_trace_number=elements.get_if_valid("90")[4:10],
    )
    return _with_amount(request, elements) if int(elements.require("4")) else request


def _with_reversal(request: Request, elements: DataElements) -> Request:
    original, replacements = elements.require("90"), elements.get("95")
    if not original.startswith(("010", "012")):
        raise _NotInProfile("only an authorization is reversed; a capture is refunded")
    request = replace(request, original_trace_number=original[4:10])
    # Element 95 starts with the purchase's own currency, and goes on with reais.
    transaction_amount = int(replacements[:12] or 0)
    if elements.get("49") == REAL:
        return replace(request, remaining_cents=transaction_amount)
    if settlement_cents := int(replacements[12:24].strip() or 0):
        return replace(request, remaining_cents=settlement_cents)
    return replace(request, remaining_transaction_amount=transaction_amount)
