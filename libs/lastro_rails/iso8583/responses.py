"""What the issuer answers."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from lastro_rails.iso8583.elements import REAL, DataElements, pack, padded

MAX_CENTS = 10**12 - 1
_ECHOED = (
    *("2", "3", "4", "5", "6", "7", "9", "10", "11", "12", "13", "15", "16", "19", "23", "25"),
    *("32", "33", "37", "41", "42", "49", "50", "51", "70", "90", "95"),
)
"""What a network matches and routes an answer by. Never expiry, track, PIN, chip data or code."""


class Code(StrEnum):
    APPROVED = "00"
    INVALID_TRANSACTION = "12"
    INVALID_AMOUNT = "13"
    UNKNOWN_CARD = "14"
    FORMAT_ERROR = "30"
    CLOSED = "46"
    INSUFFICIENT_FUNDS = "51"
    EXPIRED_CARD = "54"
    NOT_PERMITTED = "57"
    LIMIT_EXCEEDED = "61"
    RESTRICTED_CARD = "62"
    WRONG_SECURITY_CODE = "82"
    ISSUER_UNAVAILABLE = "91"
    DUPLICATE = "94"


class Balances(NamedTuple):
    posted_cents: int
    available_cents: int


class Response(Struct, frozen=True):
    """It holds no card number."""

    type: str
    retrieval_reference: str
    trace_number: str
    code: str
    approval_code: str = ""
    balances: Balances | None = None

    @property
    def match_key(self) -> tuple[str, str, str]:
        """What pairs it with its request, among the many in flight on a connection."""
        return self.type, self.retrieval_reference, self.trace_number

    def encode(self, request: DataElements | None = None) -> bytes:
        """With the elements of `request` that its sender expects back."""
        amounts = enumerate(self.balances or (), start=1)
        return pack(
            {
                "t": self.type,
                "11": self.trace_number,
                "37": padded(self.retrieval_reference, 12),
                "38": self.approval_code,
                "39": self.code,
                "54": "".join(_additional_amount(*amount) for amount in amounts),
            }
            | (request.as_sent(_ECHOED) if request else {})
        )

    @classmethod
    def decode(cls, message: bytes) -> "Response":
        elements, balances = DataElements(message), None
        if amounts := elements.get("54").replace("C", "+").replace("D", "-"):
            # Each amount takes 20 characters, of which the last 13 are its sign and its cents.
            balances = Balances(int(amounts[7:20]), int(amounts[27:40]))
        elements.require_decoded()
        return cls(
            type=elements.require("t"),
            retrieval_reference=elements.get_if_valid("37"),
            trace_number=trace_number(elements),
            code=elements.require("39"),
            approval_code=elements.get("38"),
            balances=balances,
        )


def trace_number(elements: DataElements) -> str:
    """Six digits, or empty if the message has none that can be read."""
    digits = elements.get_if_valid("11")
    return digits.zfill(6) if digits else ""


def is_response(message_type: str) -> bool:
    """A type's third digit is even in a request, and the next odd one in its response."""
    return int(message_type[2]) % 2 == 1


def response_type(request_type: str) -> str:
    """0110 for 0100, and for its repeat, 0101."""
    return f"{request_type[:2]}{int(request_type[2]) | 1}0"


def _additional_amount(amount_type: int, cents: int) -> str:
    return f"00{amount_type:02}{REAL}{'D' if cents < 0 else 'C'}{min(abs(cents), MAX_CENTS):012}"
